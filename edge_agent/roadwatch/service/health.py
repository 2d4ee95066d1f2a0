"""Assesses the agent's statistics: problems make it unhealthy, and notes are limits worth knowing."""

import errno
import os
from collections.abc import Collection

from roadwatch.events import Health, Stats

LOSS_MEMORY_SECONDS = 300
STRAY_SHARE = 0.01  # a switch floods a few packets for other hosts to every port
NO_NETWORK = os.strerror(errno.ENETUNREACH), "Temporary failure in name resolution"


class RecentLosses:
    """Remembers which counts of lost things have risen lately."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._risen_at: dict[str, float] = {}

    def note(self, what: str, count: int, now: float) -> None:
        if count > self._counts.get(what, 0):
            self._counts[what], self._risen_at[what] = count, now

    def recent(self, now: float) -> list[str]:
        return [
            f"{what} in the last {LOSS_MEMORY_SECONDS // 60} minutes ({self._counts[what]:,} since the start)"
            for what, when in self._risen_at.items()
            if now - when < LOSS_MEMORY_SECONDS
        ]


def assess_health(stats: Stats, problems: list[str], notes: list[str], *, expected: Collection[str]) -> Health:
    """Adds what the statistics show to the problems and notes that are already known."""
    interfaces = stats["interfaces"]
    optional = [one for one in interfaces if one.get("optional")]
    all_down = not optional and not any(one["up"] for one in interfaces)
    # A spare port with no cable is ordinary, but not one that was asked for by name or has been in use.
    lost = [one for one in interfaces if not one["up"] and (all_down or one["name"] in expected)]
    missing = [f"interface {one['name']} is {one['state']}" for one in lost]
    if all_down:
        missing.append("no interface is being watched")
    failing = [f"{one['name']} output: {one['error']}" for one in stats["outputs"] if one["error"]]
    if any(not one["up"] for one in optional):  # as in a tunnel
        notes = [*notes, *(text for text in failing if text.endswith(NO_NETWORK))]
        failing = [text for text in failing if not text.endswith(NO_NETWORK)]
    unjudged = [f"blind: {reason}" for reason in stats["blindness"]["reasons"]]
    problems, notes = [*unjudged, *missing, *problems, *failing], list(notes)

    own, others = sum(one["for_unit"] for one in interfaces), sum(one["for_others"] for one in interfaces)
    own_traffic_only = stats["decoder"]["pkts"] > 0 and others <= STRAY_SHARE * own
    if own_traffic_only:
        notes.append("it sees only this unit's own traffic and broadcasts; to cover other hosts, use a mirror port")
    elif not stats["decoder"]["pkts"]:
        notes.append("it has seen no packets yet")
    if not stats["memory"]["cap_bytes"]:
        notes.append("the kernel does not enforce a memory cap on it")
    return {"healthy": not problems, "own_traffic_only": own_traffic_only, "problems": problems, "notes": notes}
