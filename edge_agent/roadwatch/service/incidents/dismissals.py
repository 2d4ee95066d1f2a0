"""Dismissals, and when they end. docs/reference/formats.md describes their file.

A unit's clock may be wrong at boot, or for good. So a dismissal counts down the time that the agent runs, which needs
no clock, and also ends at its date. A clock that has not been set can suspend a dismissal, but never removes or
prolongs one.
"""

import json
import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path

from roadwatch.base.system_clock import EARLIEST
from roadwatch.config.covering import Table, declaration_of
from roadwatch.errors import CheckError, InputError
from roadwatch.events import Alert
from roadwatch.service.incidents.history import checked_alert, write_state

FILE_NAME = "dismissals.json"
FORMAT = 1
MAX_DISMISSALS = 64
SAVE_SECONDS = 900  # so a power cut gives a dismissal at most this much more running time

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Dismissal:
    alert: Alert
    table: Table | None  # its declaration; none for what the inventory is to accept
    seconds_left: float
    until: float | None = None  # epoch seconds
    is_dated: bool = False  # `until` is by a clock that was set
    is_suspended: bool = False

    @property
    def incident(self) -> str:
        return self.alert["roadwatch"]["incident"]

    def pass_time(self, seconds: float, now: float, is_clock_set: bool) -> None:
        self.seconds_left -= seconds
        if is_clock_set and self.is_dated and self.until:
            self.seconds_left = min(self.seconds_left, self.until - now)
        elif is_clock_set or (self.until is None and now >= EARLIEST):
            self.until, self.is_dated = now + self.seconds_left, is_clock_set
        self.is_suspended = self.until is not None and now >= self.until

    def ends_in(self, now: float) -> float:
        return min(self.seconds_left, self.until - now) if self.until else self.seconds_left


class DismissalFile:
    """With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.problem: str | None = None
        self._path = folder and folder / FILE_NAME

    def read(self) -> list[Dismissal]:
        """A file that cannot be read gives none, so its incidents are reported again."""
        if not self._path:
            return []
        try:
            return _parse(self._path.read_bytes())
        except FileNotFoundError:
            return []
        except OSError as error:
            self.problem = f"no dismissal is in force, since {self._path} cannot be read: {error.strerror}"
        except (InputError, LookupError, TypeError, ValueError, RecursionError) as error:
            self.problem = f"no dismissal is in force, since {self._path} cannot be used ({error}); dismiss them again"
        log.error("%s", self.problem)
        return []

    def write(self, dismissals: list[Dismissal]) -> None:
        """Raises CheckError."""
        if not self._path:
            return
        try:
            write_state(self._path, json.dumps({"format": FORMAT, "dismissals": list(map(asdict, dismissals))}))
            self.problem = None
        except (OSError, InputError) as error:
            self.problem = f"cannot keep the dismissals in {self._path}: {getattr(error, 'strerror', error)}"
            raise CheckError(self.problem) from error


def _parse(content: bytes) -> list[Dismissal]:
    fields = json.loads(content)
    if fields["format"] != FORMAT:
        raise ValueError(f"its format is {fields['format']!r}, and this roadwatch reads {FORMAT}")
    dismissals = [Dismissal(**one) for one in fields["dismissals"][:MAX_DISMISSALS]]
    for one in dismissals:
        checked_alert(one.alert)
        if one.table is not None:
            declaration_of(one.table)
        if not math.isfinite(one.seconds_left + (one.until or 0)):
            raise ValueError("a time is out of range")
    return dismissals
