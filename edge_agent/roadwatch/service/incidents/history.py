"""The latest alert of each recent incident, kept across restarts. docs/reference/formats.md describes the file."""

import json
import logging
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from roadwatch.base.atomic import make_folder, write_durably
from roadwatch.base.system_clock import boot_id
from roadwatch.errors import InputError
from roadwatch.events import Alert
from roadwatch.install.paths import Layout
from roadwatch.outputs.text.terminal import eve_line, headline

FILE_NAME = "incidents.jsonl"
HEADER = '{"format": 1}'
KEPT = 100  # incidents that have ended. Open ones are bounded by their trackers.
UPDATE_SECONDS = 300  # an update reaches the disk at most this often, to spare the flash
# More than an incident's updates in that time. A collector would drop a closing event whose sequence it already had.
UNRECORDED_UPDATES = 100
MOST_APPENDED = 3 * KEPT  # lines, before the file is written anew
MAX_BYTES = 16 << 20
CLOSING_SECONDS = 3

log = logging.getLogger(__name__)


def read_history(path: Path) -> dict[str, Alert]:
    """By incident, with the latest to open last. A line that a power cut has spoilt is left out."""
    alerts: dict[str, Alert] = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file.read(MAX_BYTES).splitlines():
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                _put(alerts, checked_alert(json.loads(line)))
    return alerts


def find_incident(alerts: list[Alert], start: str, noun: str = "recent incident") -> Alert:
    """By its id, or the start of that."""
    found = [alert for alert in alerts if start and alert["roadwatch"]["incident"].startswith(start.lower())]
    if len(found) != 1:
        count = f"{len(found)} ids start with" if found else f"no {noun} has the id"
        raise InputError(f"{count} {start!r}; see `roadwatch incidents`")
    return found[0]


def incident_report(alerts: list[Alert], incident: str | None, layout: Layout) -> dict[str, Any]:
    """All of the alerts, or one with the path of its evidence."""
    if incident is None:
        return {"alerts": alerts}
    alert = find_incident(alerts, incident)
    evidence = layout.evidence / f"{alert['roadwatch']['incident']}.pcapng"
    return {"alerts": [alert], "evidence": str(evidence) if evidence.exists() else None}


def checked_alert(alert: Any) -> Alert:
    details = alert["roadwatch"]
    texts = alert["timestamp"], *(details[name] for name in ("incident", "state", "first_seen", "last_seen"))
    if not (all(isinstance(text, str) for text in texts) and isinstance(details["sequence"], int) and headline(alert)):
        raise ValueError("not an alert")
    return cast(Alert, alert)


def _put(alerts: dict[str, Alert], alert: Alert) -> None:
    incident, state = alert["roadwatch"]["incident"], alert["roadwatch"]["state"]
    if state == "open":  # it may have come back
        alerts.pop(incident, None)
    alerts[incident] = alert
    if state == "close":
        for ended in [name for name, one in alerts.items() if one["roadwatch"]["state"] == "close"][:-KEPT]:
            del alerts[ended]


class History:
    """Only its own thread writes to the disk. With no folder, nothing is kept there."""

    def __init__(self, folder: Path | None) -> None:
        self.problem: str | None = None
        self._path = folder and folder / FILE_NAME
        self._alerts: dict[str, Alert] = {}
        self._stored_at: dict[str, float] = {}  # of the open incidents
        self._unwritten: dict[str, Alert] = {}
        self._appended = MOST_APPENDED  # so the first write leaves no spoilt line behind
        self._changed = threading.Condition()
        self._is_closing = False
        self._writer = threading.Thread(target=self._write_all, name="incidents", daemon=True)
        if self._path:
            try:
                self._alerts = read_history(self._path)
            except OSError as error:
                self._fail(error)
            self._writer.start()

    def alerts(self) -> list[Alert]:
        with self._changed:
            return list(self._alerts.values())

    def left_open(self) -> list[Alert]:
        """At the start: an alert that closes each incident that the last run did not. Its times are of that run."""
        closing = []
        for alert in self.alerts():
            if (details := alert["roadwatch"].copy())["state"] != "close":
                details["state"], details["sequence"] = "close", details["sequence"] + UNRECORDED_UPDATES
                details["closed_by"] = "crash" if alert.get("boot_id") == boot_id() else "power cut"
                closing.append(alert | {"roadwatch": details})
        return closing

    def note(self, alert: Alert) -> None:
        incident, state, now = alert["roadwatch"]["incident"], alert["roadwatch"]["state"], time.monotonic()
        with self._changed:
            former = self._alerts.get(incident)
            _put(self._alerts, alert)
            is_news = state != "update" or not former or former["roadwatch"]["class"] != alert["roadwatch"]["class"]
            if self._path and (is_news or now - self._stored_at.get(incident, 0) >= UPDATE_SECONDS):
                self._stored_at[incident], self._unwritten[incident] = now, alert
                if len(self._unwritten) > MOST_APPENDED:  # the disk hangs; all is written anew once it answers
                    self._unwritten, self._appended = {incident: alert}, MOST_APPENDED
                self._changed.notify()
            if state == "close":
                self._stored_at.pop(incident, None)

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        if self._writer.is_alive():
            self._writer.join(CLOSING_SECONDS)

    def _write_all(self) -> None:
        while self._path:
            with self._changed:
                self._changed.wait_for(lambda: self._unwritten or self._is_closing)
                if not self._unwritten:
                    return
                is_anew = self._appended >= MOST_APPENDED
                alerts, self._unwritten = list((self._alerts if is_anew else self._unwritten).values()), {}
                self._appended = 0 if is_anew else self._appended + len(alerts)
            try:
                _write(self._path, alerts, is_anew=is_anew)
                self.problem = None
            except (OSError, InputError) as error:
                self._appended = MOST_APPENDED
                self._fail(error)

    def _fail(self, error: Exception) -> None:
        problem = f"cannot keep the recent incidents in {self._path}: {getattr(error, 'strerror', error)}"
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem


def _write(path: Path, alerts: list[Alert], *, is_anew: bool) -> None:
    lines = "".join(f"{eve_line(alert)}\n" for alert in alerts)
    if is_anew:
        write_state(path, f"{HEADER}\n{lines}")
        return
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(lines)
        file.flush()
        os.fdatasync(file.fileno())


def write_state(path: Path, text: str) -> None:
    make_folder(path.parent, 0o700)
    for draft in path.parent.glob(f".{path.name}.*.part"):  # left by a power cut
        draft.unlink()
    write_durably(path, text.encode(), 0o600)
