"""The agent's side of `roadwatch incidents` and `roadwatch dismiss`."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from roadwatch.config.covering import Table, covering_table, declaration_of, joined, overlap
from roadwatch.detector import Detector
from roadwatch.errors import CheckError, InputError
from roadwatch.events import Alert
from roadwatch.install.paths import Layout
from roadwatch.service.incidents.dismissals import MAX_DISMISSALS, SAVE_SECONDS, Dismissal, DismissalFile
from roadwatch.service.incidents.history import History, find_incident, incident_report
from roadwatch.service.loop_calls import LoopCalls
from roadwatch.service.steady_clock import SECOND, SteadyClock, boot_clock, wall_clock
from roadwatch.site.declaration import MAX_DECLARATIONS, Declaration
from roadwatch.site.inventory import BELONGING, belongs

IN_STATUS = 10  # incidents
TICK_SECONDS = 1

log = logging.getLogger(__name__)


class Capturing(NamedTuple):
    """The capturing thread, and what only it may use."""

    calls: LoopCalls
    detector: Detector
    publish: Callable[[list[Alert]], None]
    redeclare: Callable[[], None]  # gives the detector `declarations`, along with the others


class IncidentRequests:
    """The list of dismissals is replaced and never changed, so the capturing thread reads it with no lock."""

    def __init__(self, layout: Layout, clock: SteadyClock, *, keeps: bool) -> None:
        """Unless it `keeps` them, incidents and dismissals are neither read from the disk nor written to it."""
        self.history = History(layout.state if keeps else None)
        self.handlers: dict[str, Callable[..., Any]] = {
            "incidents": self.incidents,
            "dismiss": self.dismiss,
            "undo": self.undo,
        }
        self._layout, self._clock = layout, clock
        self._file = DismissalFile(layout.state if keeps else None)
        self._dismissals = self._file.read()
        self._changing = threading.Lock()
        self._closing = threading.Event()
        self._counted_until = self._saved_at = boot_clock()
        self._applied: list[Dismissal] = []
        self._pass_time()

    def start(self, capturing: Capturing) -> None:
        """On the capturing thread, once the outputs are on."""
        self._capturing = capturing
        capturing.publish(self.history.left_open())
        self._apply()
        threading.Thread(target=self._follow_time, name="dismissals", daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        self.history.close()
        if self._dismissals:
            with self._changing, suppress(CheckError):
                self._pass_time()
                self._save()

    @property
    def declarations(self) -> list[Declaration]:
        return [declaration_of(one.table) for one in self._applied if one.table]

    def problems(self) -> list[str]:
        return [problem for problem in (self.history.problem, self._file.problem) if problem]

    def status(self) -> dict[str, Any]:
        return {"recent": self.history.alerts()[-IN_STATUS:], "dismissals": list(map(_described, self._applied))}

    # Requests, which run on other threads

    def incidents(self, incident: str | None = None) -> dict[str, Any]:
        report = incident_report(self._alerts(), incident, self._layout)
        return report | {"dismissals": list(map(_described, self._applied))}

    def dismiss(self, incident: str, duration: float) -> dict[str, Any]:
        """`duration` is in seconds."""
        with self._changing:
            alert = find_incident(self._alerts(), incident)
            self._pass_time()
            dismissal, replaced = self._capturing.calls.ask(lambda: self._dismiss(alert, duration))
            log.info("incident %s was dismissed for %d s", dismissal.incident, duration)
            self._save_change()
            return _described(dismissal) | {"replaces": [one.incident for one in replaced]}

    def undo(self, incident: str) -> dict[str, Any]:
        with self._changing:
            alert = find_incident([one.alert for one in self._dismissals], incident, "dismissed incident")
            self._dismissals = [one for one in self._dismissals if one.alert is not alert]
            self._capturing.calls.ask(self._apply)
            log.info("the dismissal of incident %s was undone", alert["roadwatch"]["incident"])
            self._save_change()
            return {"alert": alert}

    def _alerts(self) -> list[Alert]:
        """A dismissed incident stays known, so that its dismissal can be renewed."""
        recent = self.history.alerts()
        known = {alert["roadwatch"]["incident"] for alert in recent}
        return [*(one.alert for one in self._dismissals if one.incident not in known), *recent]

    def keep_time(self) -> None:
        with self._changing, suppress(CheckError):  # it is tried again
            has_expired = self._pass_time()
            if self._in_force() != self._applied:
                self._capturing.calls.ask(self._apply)
            if has_expired or (self._dismissals and boot_clock() - self._saved_at >= SAVE_SECONDS * SECOND):
                self._save()

    def _follow_time(self) -> None:
        while not self._closing.wait(TICK_SECONDS):
            self.keep_time()

    def _pass_time(self) -> bool:
        """Whether a dismissal has expired."""
        former, self._counted_until = self._counted_until, boot_clock()
        is_set = self._clock.is_set  # first, so that the time is never from before the setting
        for one in self._dismissals:
            one.pass_time((self._counted_until - former) / SECOND, wall_clock() / SECOND, is_set)
        expired = [one for one in self._dismissals if one.seconds_left <= 0]
        for one in expired:
            log.info("the dismissal of incident %s has expired", one.incident)
        self._dismissals = [one for one in self._dismissals if one not in expired]
        return bool(expired)

    def _in_force(self) -> list[Dismissal]:
        return [one for one in self._dismissals if not one.is_suspended]

    def _save(self) -> None:
        self._saved_at = boot_clock()
        self._file.write(self._dismissals)

    def _save_change(self) -> None:
        try:
            self._save()
        except CheckError as error:
            raise CheckError(f"that holds only until the agent stops: {error}") from error

    # The capturing thread

    def _apply(self) -> None:
        former, self._applied = self._applied, self._in_force()
        self._capturing.detector.inventory.dismiss([one.alert for one in self._applied if one.table is None])
        if any(one.table for one in (*former, *self._applied)):
            self._capturing.redeclare()

    def _dismiss(self, alert: Alert, seconds: float) -> tuple[Dismissal, list[Dismissal]]:
        incident = alert["roadwatch"]["incident"]
        self._plan(alert)  # so that a refusal leaves the incident open
        self._close(incident)  # which gives its facts up to now. Those of its last update may be a minute old.
        alert = find_incident(self._alerts(), incident)
        table, replaced = self._plan(alert)
        self._dismissals = [one for one in self._dismissals if one not in replaced]
        self._apply()  # or one of the same name would hand on a ceiling that has been passed
        dismissal = Dismissal(alert, table, seconds)
        dismissal.pass_time(0, wall_clock() / SECOND, self._clock.is_set)
        self._dismissals = [*self._dismissals, dismissal]
        self._apply()
        self._close(incident)  # the inventory closes its own once it knows of the dismissal
        return dismissal, replaced

    def _close(self, incident: str) -> None:
        alerts = self._capturing.detector.close_incident(incident)
        for details in (alert["roadwatch"] for alert in alerts):
            if (details["incident"], details["state"]) == (incident, "close"):
                details["closed_by"] = "dismissal"
        self._capturing.publish(alerts)

    def _plan(self, alert: Alert) -> tuple[Table | None, list[Dismissal]]:
        """Its declaration, and the dismissals that it replaces. Beside it, their ceilings would still be passed."""
        incident, table = alert["roadwatch"]["incident"], None
        replaced = [one for one in self._dismissals if one.incident == incident]
        peaks = {one["name"]: one["peak"] for one in self._capturing.detector.counters()["expected"]}
        if alert["roadwatch"]["class"] not in BELONGING:
            name = f"dismissed {incident}"
            table = self._passed_table(alert, name) or covering_table(alert, name)
            for one in self._dismissals:
                if one.table and overlap(table, one.table):
                    table = joined(table, one.table, peaks.get(one.table["name"], 0))
                    replaced += [one] * (one not in replaced)
            declaration_of(table)
            if len(peaks) - len(replaced) >= MAX_DECLARATIONS:
                raise InputError(f"there may be at most {MAX_DECLARATIONS} declarations and dismissals; undo one first")
        if len(self._dismissals) - len(replaced) >= MAX_DISMISSALS:
            raise InputError(f"there may be at most {MAX_DISMISSALS} dismissals; undo one first")
        return table, replaced

    def _passed_table(self, alert: Alert, name: str) -> Table | None:
        """If the incident is that a dismissal's ceiling was passed, that dismissal's table."""
        texts = [reason["text"] for reason in alert["roadwatch"]["reasons"] if reason["feature"] == "expected"]
        for one in self._dismissals if texts else []:
            if one.table and (one.incident == alert["roadwatch"]["incident"] or f'"{one.table["name"]}"' in texts[0]):
                return one.table | {"name": name}
        if texts:
            raise InputError(f"{texts[0]}; to allow that, raise its ceiling where it is declared")
        return None


def _described(dismissal: Dismissal) -> dict[str, Any]:
    return {
        "incident": dismissal.incident,
        "alert": dismissal.alert,
        "declaration": dismissal.table,
        "accepts": None if dismissal.table else belongs(dismissal.alert),
        "seconds_left": round(dismissal.ends_in(wall_clock() / SECOND)),
    }
