"""Joins a batch of new traces to campaigns, and founds new ones. It takes a few statements a batch, none a trace."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import Column, Connection, func, select

from roadwatch_hub.campaigns import rules
from roadwatch_hub.campaigns.changes import Changes, Row
from roadwatch_hub.campaigns.tables import campaigns, incident_traces, sightings
from roadwatch_hub.campaigns.traces import MOMENT, Trace, trace_of
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.tables import units

KEYS_AT_ONCE = 10_000  # SQLite takes 32,766 parameters
_START = attrgetter("first_seen")


def join_incidents(hub: Hub, db: Connection, incidents: list[Row]) -> None:
    now = hub.now()
    traces = {trace.incident: trace for row in incidents if (trace := trace_of(row, now))}
    column = incident_traces.c
    query = select(column.incident, campaigns).join(campaigns).where(column.incident.in_(traces))
    changes = Changes(hub, db)
    for row in db.execute(query).mappings() if traces else ():  # an incident stays in the campaign that it has joined
        changes.extend(changes.known(row), traces.pop(row["incident"]))
    join(changes, list(traces.values()))


def join(changes: Changes, new: list[Trace]) -> None:
    """None of them is in a campaign yet."""
    if new:
        joiner = _Joiner(changes, new)
        joiner.join_by_key()
        joiner.join_by_moment()
    changes.save(new)


class _Joiner:
    def __init__(self, changes: Changes, new: list[Trace]) -> None:
        self._changes, self._db, self._new = changes, changes.db, new
        self._since = min(trace.first_seen for trace in new) - rules.PAUSE
        self._until = max(trace.last_seen for trace in new) + rules.PAUSE
        self._fleet = self._db.execute(select(func.count()).select_from(units)).scalar_one()
        # Each incident has one object, whichever query finds it.
        self._incidents = {trace.incident: trace for trace in new if trace.incident is not None}

    def join_by_key(self) -> None:
        by_key = _grouped([trace for trace in self._new if trace.key], "key")
        found = self._campaigns(by_key)
        stored = _grouped([*self._stored_incidents(incident_traces.c.key, by_key), *self._sightings(by_key)], "key")
        for key, traces in by_key.items():
            if len(traces) == 1 and key not in stored and key not in found:
                continue
            for run in rules.runs(sorted([*traces, *stored.get(key, ())], key=_START)):
                campaign = _within_reach(found.get(key, ()), run, rules.PAUSE)
                if campaign or rules.is_campaign(key, run, self._fleet):
                    self._changes.add(campaign or self._changes.found(key, "attacker", run[0]), run)

    def join_by_moment(self) -> None:
        new = [trace for trace in self._new if trace.moment and not trace.campaign]
        keys = {key for trace in new for key in trace.moment_keys()}
        stored = [trace for trace in self._stored_incidents(incident_traces.c.moment, keys) if not trace.campaign]
        by_class = _grouped(sorted([*new, *stored], key=_START), "class_name")
        found = self._campaigns([f"moment {name}" for name in by_class])
        for name, traces in by_class.items():
            key = f"moment {name}"
            for run in _moments(traces):
                campaign = _within_reach(found.get(key, ()), run, MOMENT)
                if campaign:
                    self._changes.add(campaign, run)
                elif (first := rules.first_of_moment(run, self._fleet)) is not None:
                    self._changes.add(self._changes.found(key, "moment", run[first]), run[first:])

    def _campaigns(self, keys: Collection[str]) -> dict[str, list[Row]]:
        column, found = campaigns.c, defaultdict(list)
        query = select(campaigns).where(column.reach >= self._since, column.first_seen <= self._until)
        for row in self._rows(query, column.key, keys):
            found[row.key].append(self._changes.known(row._mapping))
        return found

    def _stored_incidents(self, key: Column[Any], keys: Collection[str]) -> list[Trace]:
        column = incident_traces.c
        query = select(incident_traces).where(column.campaign.is_(None), column.last_seen >= self._since)
        new = {trace.incident for trace in self._new}
        rows = self._rows(query.where(column.first_seen <= self._until), key, keys)
        return [
            self._incidents.setdefault(one.incident, Trace(**one._mapping)) for one in rows if one.incident not in new
        ]

    def _sightings(self, keys: Collection[str]) -> list[Trace]:
        query = select(sightings).where(sightings.c.at.between(self._since, self._until))
        return [
            Trace(row.key, row.unit, row.source, row.target, row.at, row.at, sighting=row.id, services=row.services)
            for row in self._rows(query, sightings.c.key, keys)
        ]

    def _rows(self, query: Any, column: Column[Any], keys: Collection[str]) -> list[Any]:
        listed = list(keys)
        parts = (listed[start : start + KEYS_AT_ONCE] for start in range(0, len(listed), KEYS_AT_ONCE))
        return [row for part in parts for row in self._db.execute(query.where(column.in_(part))).all()]


def _grouped(traces: Sequence[Trace], field: str) -> dict[str, list[Trace]]:
    groups = defaultdict(list)
    for trace in traces:
        groups[getattr(trace, field)].append(trace)
    return groups


def _moments(traces: Sequence[Trace]) -> list[list[Trace]]:
    found: list[list[Trace]] = []
    for trace in traces:
        if not found or trace.first_seen - found[-1][-1].first_seen > MOMENT:
            found.append([])
        found[-1].append(trace)
    return found


def _within_reach(known: Sequence[Row], run: Sequence[Trace], pause: float) -> Row | None:
    if not known:
        return None
    end = run[-1].first_seen if pause == MOMENT else max(trace.last_seen for trace in run)
    return next((one for one in known if run[0].first_seen <= one["reach"] and one["first_seen"] <= end + pause), None)
