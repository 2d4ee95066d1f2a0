"""The simulated units. They stand in for the broker too, so nothing that the hub tells them leaves the process."""

import json
from collections import deque
from dataclasses import dataclass
from typing import Any, cast

from roadwatch import __version__, wire
from roadwatch.events import Stats, presence_event, stats_event, time_text
from roadwatch_hub.demo.town import BUSES, SITES
from roadwatch_hub.demo.traffic import Traffic
from roadwatch_hub.fleet.models import UnitFilter
from roadwatch_hub.fleet.units import list_units
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.intake import Intake
from roadwatch_hub.rollouts.actions import get_rollout
from roadwatch_hub.store.tables import units

HEARTBEAT_SECONDS = 60
FIRST_BUNDLE = "0a1b2c3d4e5f"  # made up, for the time before the first rollout
_SITES = {site.name: site for site in SITES}
_ANSWERS = {"try": "trial", "keep": "kept", "undo": "undone"}


@dataclass
class Condition:
    is_online: bool = True
    is_blind: bool = False
    problems: tuple[str, ...] = ()
    bundle: str = FIRST_BUNDLE
    former_bundle: str = FIRST_BUNDLE


class SimulatedUnits:
    problem = None

    def __init__(self, hub: Hub, traffic: Traffic) -> None:
        self._hub, self._traffic, self._intake = hub, traffic, Intake(hub)
        self._told: deque[tuple[str, dict[str, Any]]] = deque()
        self._stats = {
            is_blind: traffic.play(scene, 0, SITES[0].name, hub.now()).stats
            for is_blind, scene in ((False, "cabinet-quiet"), (True, "one-way-route"))
        }
        self.conditions = {name: Condition() for name in _SITES}

    def resume(self) -> None:
        """Takes up each unit's condition where an earlier run of the demo left it."""
        for unit in list_units(self._hub, UnitFilter()).items:
            is_blind, bundle = unit.state == "blind", unit.bundle or FIRST_BUNDLE
            problems = () if is_blind else tuple(unit.problems)
            self.conditions[unit.name] = Condition(
                unit.state not in ("silent", "off"), is_blind, problems, bundle, bundle
            )

    def publish(self, topic: str, payload: bytes, *, retain: bool) -> None:
        """The hub may be inside a transaction, so the answer waits for `answer`."""
        if payload:
            self._told.append((topic.split("/")[1], json.loads(payload)))

    def answer(self) -> None:
        for _ in range(len(self._told)):
            unit, told = self._told.popleft()
            if not self.conditions[unit].is_online:
                self._told.append((unit, told))
            elif "request" in told:
                self._send_evidence(unit, told["request"]["evidence"])
            elif "order" in told:
                self._obey(unit, told["order"])

    def beat(self, *names: str) -> None:
        """Those that are named, or all."""
        online = [name for name in names or self.conditions if self.conditions[name].is_online]
        self._send([(name, self._heartbeat(name)) for name in online])

    def change(self, unit: str, **changes: Any) -> None:
        vars(self.conditions[unit]).update(changes)
        self.beat(unit)

    def leave(self, unit: str, *, in_good_order: bool) -> None:
        self.beat(unit)
        self.conditions[unit].is_online = False
        self._send([(unit, presence_event("stopped" if in_good_order else "lost", self._stamp, unit))])

    def see(self, unit: str, scene: str, *, to_its_end: bool = True) -> None:
        seen = self._traffic.play(scene, list(_SITES).index(unit), unit, self._hub.now())
        self._send([(unit, one) for one in seen.alerts if to_its_end or one["roadwatch"]["state"] != "close"])
        self._send([(unit, digest) for digest in seen.sightings])
        if seen.inventory:
            self._send([(unit, self._inventory_event(seen.inventory))])

    def learn_sites(self) -> None:
        """The cabinets are all alike, so one learns for all."""
        inventory = self._traffic.play("cabinet-days", 0, SITES[0].name, self._hub.now()).inventory
        self._send([(site.name, self._inventory_event(inventory)) for site in SITES if site.group != BUSES])

    def _inventory_event(self, inventory: Any) -> dict[str, Any]:
        return {"timestamp": time_text(self._stamp), **wire.message("inventory", inventory)}

    @property
    def _stamp(self) -> int:
        return round(self._hub.now() * 1e6)

    def _send(self, events: list[tuple[str, Any]]) -> None:
        """No message can mark its unit as simulated, so that is done here."""
        now = self._hub.now()
        self._intake.take([Message(unit, one["event_type"], json.dumps(one).encode(), now) for unit, one in events])
        with self._hub.write() as db:
            db.execute(units.update().where(~units.c.simulated).values(simulated=True))

    def _heartbeat(self, name: str) -> Any:
        site, condition = _SITES[name], self.conditions[name]
        stats = self._stats[condition.is_blind]
        problems = [*(f"blind: {reason}" for reason in stats["blindness"]["reasons"]), *condition.problems]
        settings = {"heartbeat_seconds": HEARTBEAT_SECONDS, "metered": False, "hub": True, "rollouts": True}
        live = {
            "version": __version__,
            "bundle": {"id": condition.bundle, "source": "current", "fallback": False},
            "unit": settings | {"position": {"latitude": site.latitude, "longitude": site.longitude}},
            "health": {"healthy": not problems, "problems": problems, "notes": []},
        }
        return stats_event(cast(Stats, stats | live), self._stamp, name)

    def _send_evidence(self, unit: str, incident: str) -> None:
        file = self._traffic.evidence / unit / f"{incident}.pcapng"
        pieces = [{"piece": piece} for piece in wire.pieces_of(file.read_bytes())] if file.exists() else []
        replies: list[dict[str, Any]] = pieces or [{"error": "the unit has no evidence of this incident"}]
        self._send([(unit, wire.message("evidence", {"incident": incident, **reply})) for reply in replies])

    def _obey(self, unit: str, order: wire.Order) -> None:
        """It installs nothing, and so checks no signature."""
        rollout, condition = get_rollout(self._hub, order["rollout"]), self.conditions[unit]
        if rollout.kind == "bundle" and order["step"] == "undo":
            self.change(unit, bundle=condition.former_bundle)
        elif rollout.kind == "bundle":
            self.change(unit, bundle=rollout.name, former_bundle=condition.bundle)
        self._send([(unit, wire.message("rollout", {"rollout": rollout.id, "state": _ANSWERS[order["step"]]}))])
