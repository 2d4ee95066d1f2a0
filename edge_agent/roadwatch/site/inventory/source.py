"""The inventory, as the detector sees it: a source of incidents, and a learner whose state can be kept."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from roadwatch.decode.packet import Packets
from roadwatch.events import Alert, Counts, Reason
from roadwatch.incidents.classes import NEW_CONNECTION, NEW_DEVICE, OF_THE_INVENTORY, ROGUE_SERVER
from roadwatch.incidents.source import Batch, EvidenceSource, Report
from roadwatch.incidents.tracking.candidates import OpeningRule
from roadwatch.incidents.tracking.incident import Incident
from roadwatch.meter.batch import Subject
from roadwatch.models.bundle import Bundle
from roadwatch.site.inventory import stored
from roadwatch.site.inventory.clock import LEARNING, SiteClock
from roadwatch.site.inventory.findings import Findings
from roadwatch.site.inventory.judges import Judges
from roadwatch.site.inventory.listing import listing
from roadwatch.site.state import Part

BELONGING = OF_THE_INVENTORY  # to dismiss one says "this belongs here"


def belongs(alert: Alert) -> str:
    """What a dismissal of an alert of those classes says."""
    name, mac = alert["roadwatch"]["class"], alert.get("ether", {}).get("src_mac")
    if name == NEW_CONNECTION:
        port = f" port {alert['dest_port']}" if "dest_port" in alert else ""
        return f"{alert.get('src_ip')} may use {alert.get('proto')}{port} on {alert.get('dest_ip')}"
    deeds = {NEW_DEVICE: "belongs on this link", ROGUE_SERVER: "may serve DHCP and advertise routes"}
    return f"{mac} {deeds.get(name, 'may be silent')}"


class Inventory(EvidenceSource):
    """It does nothing, and has no tables, until it is first restored. Its incidents come from packets, not rows."""

    def __init__(
        self, report: Report, bundle: Callable[[], Bundle], suppresses: Callable[[Subject, str], bool]
    ) -> None:
        super().__init__(OpeningRule(lambda candidate: 0), report)
        self.bridges_gaps = False
        self._suppresses = suppresses
        self._findings = Findings(SiteClock(), bundle, partial(report, self))
        self._judges: Judges | None = None
        self._stamp = 0

    def feed(self, packets: Packets, clock_state: object) -> None:
        """After the meter, so that the attacks among them are known. `clock_state` is the meter's from before."""
        if self._judges:
            self._judges.listener.feed(packets, clock_state)

    def wait(self, stamp: int, clock_state: object) -> None:
        if self._judges:
            self._judges.listener.advance(stamp, clock_state)

    def observe(self, batch: Batch) -> None:
        if self._judges and batch.attack_hosts:
            self._judges.context.attacked.note(batch.attack_hosts)
            self._judges.attacked_until = max(self._judges.attacked_until, batch.attack_hosts[-1][1])

    def advance(self, now: int) -> None:
        if (clock := self._findings.clock).now:
            clock.move_to(now, clock.offset)
            self._stamp = now - clock.offset

    def finish(self, now: int) -> None:
        self.advance(now)
        if self._judges:  # the next run will not know of this one's last attacks
            self._judges.mark_attackers()
        self._findings.close_all()

    def reasons(self, incident: Incident) -> list[Reason]:
        reasons = self._findings.reasons(incident)
        return [one | {"weight": round(1 / len(reasons), 3)} for one in reasons]

    def counters(self) -> dict[str, Counts]:
        return {"incidents": {"total": self._findings.total, "open": len(self._findings)}}

    def sizes(self) -> Counts:
        if not self._judges:
            return {}
        return {
            "devices": len(self._judges.devices.entries.worth_keeping()),
            "connections": len(self._judges.connections.entries.worth_keeping()),
            "held_back": self._findings.held_back,
            "put_off": self._judges.listener.put_off,
        }

    def dismiss(self, alerts: Sequence[Alert]) -> None:
        """All the dismissals of the classes in BELONGING that hold now. What stays dismissed for days is learnt."""
        self._findings.dismiss(alerts)

    def is_visitor(self, row: Subject) -> bool:
        devices = self._judges and self._judges.devices
        return bool(devices and devices.is_link_open and any(map(devices.is_visitor, (row.src, row.dst))))

    def answers_for(self, row: Subject) -> bool:
        """Whether the learnt ranges should leave the row to the inventory."""
        return self.is_visitor(row) or bool(self._judges and self._judges.connections.may_be_maintenance(row))

    def listing(self, max_devices: int | None = None, max_connections: int | None = None) -> dict[str, Any]:
        return listing(self._judges, max_devices, max_connections) if self._judges else {}

    def stop(self) -> None:
        self._findings.close_all()
        self._judges, self._findings.clock = None, SiteClock()

    def saved(self) -> Part:
        return stored.saved(self._judges, self._stamp) if self._judges else {}

    def restore(self, part: Part) -> None:
        self.stop()
        self._judges = Judges(self._findings, self._suppresses)
        self._stamp = stored.restore(self._judges, part) if part else 0
        self._judges.resumes_from = self._stamp if part and self.bridges_gaps else None

    def progress(self) -> dict[str, Any]:
        clock = self._findings.clock
        return {
            "judging": clock.is_judging,
            "learnt_seconds": clock.age,
            "judges_in_seconds": max(0, LEARNING - clock.age),
        }
