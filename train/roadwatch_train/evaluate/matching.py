"""Compares a capture's incidents with its labels. docs/train/evaluate.md defines the terms."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from ipaddress import ip_address

from roadwatch.events import Alert
from roadwatch_train.data.captures.labels import Attack, Capture, Prefix

EARLY, LATE = 1.0, 30.0
CLASSES_REMEMBERED = 3


@dataclass(frozen=True)
class Reported:
    """An incident, as its events leave it."""

    classes: tuple[str, ...]  # the last few, oldest first
    opened: float
    last: float
    source: str | None
    target: str | None
    mac: str | None
    confidences: tuple[float, ...]  # of each of its alerts

    def __str__(self) -> str:
        return f"{self.classes[-1]} {self.source or self.mac or '*'} -> {self.target or '*'}"


@dataclass(frozen=True)
class Finding:
    attack: Attack
    incidents: tuple[Reported, ...]
    ends_wrong: bool  # found, but each incident closes under the class of no attack that it matches

    @property
    def named(self) -> bool:
        return any(_names(incident, self.attack) for incident in self.incidents)

    @property
    def delay(self) -> float:
        return max(0.0, min(incident.opened for incident in self.incidents) - self.attack.start)


@dataclass(frozen=True)
class Observed:
    """How much traffic a capture held."""

    seconds: float
    packets: int = 0
    flows: int = 0


@dataclass(frozen=True)
class Outcome:
    capture: Capture
    observed: Observed
    findings: tuple[Finding, ...]  # one for each required attack
    doubtful: tuple[Finding, ...]  # and for each other
    matched: tuple[Reported, ...]  # on required attacks
    unmatched: tuple[Reported, ...]  # false on a benign capture, stray on another
    blamed: tuple[Reported, ...]  # of those


def match_incidents(capture: Capture, alerts: Iterable[Alert], observed: Observed) -> Outcome:
    return outcome_of(capture, incidents_of(alerts), observed)


def outcome_of(capture: Capture, incidents: list[Reported], observed: Observed) -> Outcome:
    attacks = capture.attacks
    required = [attack for attack in attacks if attack.required]
    findings = tuple(_finding(attack, incidents, attacks) for attack in required)
    doubtful = tuple(_finding(attack, incidents, attacks) for attack in attacks if not attack.required)
    matched = tuple(one for one in incidents if any(_matches(one, attack) for attack in required))
    unmatched = tuple(one for one in incidents if not any(_matches(one, attack) for attack in attacks))
    blamed = tuple(one for one in unmatched if _blames_victim(one, attacks))
    return Outcome(capture, observed, findings, doubtful, matched, unmatched, blamed)


def _finding(attack: Attack, incidents: list[Reported], attacks: tuple[Attack, ...]) -> Finding:
    hits = tuple(one for one in incidents if _matches(one, attack))
    ends_right = any(
        _matches(hit, other) and _names(replace(hit, classes=hit.classes[-1:]), other)
        for hit in hits
        for other in attacks
    )
    return Finding(attack, hits, ends_wrong=bool(hits) and not ends_right)


def incidents_of(alerts: Iterable[Alert]) -> list[Reported]:
    incidents: dict[str, Reported] = {}
    for alert in alerts:
        key, name = alert["roadwatch"]["incident"], alert["roadwatch"]["class"]
        when = datetime.fromisoformat(alert["timestamp"]).timestamp()
        classes, opened = (incidents[key].classes, incidents[key].opened) if key in incidents else ((), when)
        classes = (*(other for other in classes if other != name), name)[-CLASSES_REMEMBERED:]
        parties = alert.get("src_ip"), alert.get("dest_ip"), alert.get("ether", {}).get("src_mac")
        confidences = (*(incidents[key].confidences if key in incidents else ()), alert["roadwatch"]["confidence"])
        incidents[key] = Reported(classes, opened, when, *parties, confidences)
    return list(incidents.values())


def _names(incident: Reported, attack: Attack) -> bool:
    return not {attack.name, *attack.also}.isdisjoint(incident.classes)


def _among(address: str | None, prefixes: Iterable[Prefix]) -> bool:
    return address is not None and any(ip_address(address) in prefix for prefix in prefixes)


def _has_range(prefixes: Iterable[Prefix]) -> bool:
    return any(prefix.num_addresses > 1 for prefix in prefixes)


def _matches(incident: Reported, attack: Attack) -> bool:
    start = attack.start - EARLY
    if incident.opened > attack.end + LATE or incident.last < start:
        return False
    if incident.opened < start and not _names(incident, attack):
        return False
    if attack.macs:
        return incident.mac is not None and int(incident.mac.replace(":", ""), 16) in attack.macs
    on_victim = not attack.victims or _among(incident.target, attack.victims)
    many_attackers = len(attack.attackers) > 1 or _has_range(attack.attackers)
    if not attack.attackers or (incident.source is None and many_attackers):
        return on_victim or (incident.target is None and _has_range(attack.victims))
    return _among(incident.source, attack.attackers) and (on_victim or incident.target is None)


def _blames_victim(incident: Reported, attacks: tuple[Attack, ...]) -> bool:
    if any(_among(incident.source, attack.attackers) for attack in attacks):
        return False
    return any(_among(incident.source, attack.victims) for attack in attacks if not _has_range(attack.victims))
