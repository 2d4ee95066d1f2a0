"""What a batch does to campaigns, gathered so that it can be written at once."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, case

from roadwatch_hub.campaigns.rules import PAUSE
from roadwatch_hub.campaigns.tables import campaign_units, campaigns, incident_traces, sightings
from roadwatch_hub.campaigns.traces import MOMENT, Trace
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import count_up, insert, upsert
from roadwatch_hub.values import DAY

LISTED = 16  # sources, classes and services
NEWS = 7 * DAY  # an older campaign, as from an imported file, gets no notification
DELETED_AT_ONCE = 10_000

Row = dict[str, Any]


class Changes:
    def __init__(self, hub: Hub, db: Connection) -> None:
        self.db = db
        self._now, self._notifies = hub.now(), bool(hub.settings.webhook.url)
        self._known: dict[int, Row] = {}
        self._changed: dict[int, Row] = {}
        self._founded: list[Row] = []
        self._last_id: int | None = None
        self._units: dict[tuple[int, str], Row] = {}
        self._joined: list[Trace] = []

    def known(self, stored: Mapping[Any, Any]) -> Row:
        """The one copy of a stored campaign."""
        if stored["id"] not in self._known:
            self._known[stored["id"]] = {column.name: stored[column.name] for column in campaigns.c}
        return self._known[stored["id"]]

    def found(self, key: str, kind: str, first: Trace) -> Row:
        self._last_id = (count_up(self.db, "campaigns", 0) if self._last_id is None else self._last_id) + 1
        campaign: Row = dict.fromkeys(campaigns.c.keys())
        campaign |= {"id": self._last_id, "key": key, "kind": kind, "sources": [], "classes": [], "services": []}
        campaign |= dict.fromkeys(("first_seen", "last_seen", "reach"), first.first_seen)
        campaign |= dict.fromkeys(("unit_count", "incident_count", "sighting_count", "notify_tries"), 0)
        self._founded.append(campaign)
        return campaign

    def add(self, campaign: Row, traces: Iterable[Trace]) -> None:
        for trace in traces:
            trace.campaign = campaign["id"]
            self._joined.append(trace)
            is_incident = trace.incident is not None
            campaign["incident_count" if is_incident else "sighting_count"] += 1
            self.extend(campaign, trace)["incidents" if is_incident else "sightings"] += 1

    def extend(self, campaign: Row, trace: Trace) -> Row:
        """Returns what the batch adds to the trace's unit."""
        self._changed[campaign["id"]] = campaign
        is_moment = campaign["kind"] == "moment"
        campaign["changed_at"] = self._now
        campaign["reach"] = max(campaign["reach"], trace.first_seen + MOMENT if is_moment else trace.last_seen + PAUSE)
        for name, values in (
            ("sources", [trace.source]),
            ("classes", [trace.class_name]),
            ("services", trace.services),
        ):
            listed = campaign[name]
            listed += [one for one in values if one and one not in listed][: LISTED - len(listed)]
        if not is_moment and (len(campaign["sources"]) > 1 or "/" in campaign["sources"][0]):
            campaign["kind"] = "prefix"
        unit = self._units.setdefault(
            (campaign["id"], trace.unit),
            {"campaign": campaign["id"], "unit": trace.unit, "incidents": 0, "sightings": 0}
            | {"first_seen": trace.first_seen, "last_seen": trace.last_seen},
        )
        for row in (campaign, unit):
            row["first_seen"] = min(row["first_seen"], trace.first_seen)
            row["last_seen"] = max(row["last_seen"], trace.last_seen)
        return unit

    def save(self, new: list[Trace]) -> None:
        if self._founded:
            count_up(self.db, "campaigns", len(self._founded))
            for campaign in self._founded:
                if self._notifies and campaign["last_seen"] > self._now - NEWS:
                    campaign["notify_at"] = self._now
            self.db.execute(campaigns.insert(), self._founded)
        for number, count in self._save_units().items():
            self._changed[number]["unit_count"] += count
        upsert(self.db, campaigns, list(self._changed.values()))
        traces = dict.fromkeys([*new, *self._joined])
        names = incident_traces.c.keys()
        incidents = [{name: getattr(one, name) for name in names} for one in traces if one.incident is not None]
        upsert(self.db, incident_traces, incidents)
        self._save_sightings([trace for trace in traces if trace.incident is None])

    def _save_units(self) -> Counter[int]:
        """Returns how many each campaign has gained."""
        if not self._units:
            return Counter()
        column, adding = campaign_units.c, insert(self.db, campaign_units)
        new = adding.excluded
        sums = {
            "first_seen": case((new.first_seen < column.first_seen, new.first_seen), else_=column.first_seen),
            "last_seen": case((new.last_seen > column.last_seen, new.last_seen), else_=column.last_seen),
            "incidents": column.incidents + new.incidents,
            "sightings": column.sightings + new.sightings,
        }
        adding = adding.on_conflict_do_update(index_elements=["campaign", "unit"], set_=sums)
        totals = adding.returning(column.campaign, column.unit, column.incidents + column.sightings)
        added = {key: row["incidents"] + row["sightings"] for key, row in self._units.items()}
        rows = self.db.execute(totals, list(self._units.values()))
        return Counter(campaign for campaign, unit, total in rows if total == added[campaign, unit])

    def _save_sightings(self, traces: list[Trace]) -> None:
        counted = [trace.sighting for trace in traces if trace.sighting is not None]
        for start in range(0, len(counted), DELETED_AT_ONCE):
            self.db.execute(sightings.delete().where(sightings.c.id.in_(counted[start : start + DELETED_AT_ONCE])))
        loose = [
            {name: getattr(trace, name) for name in ("unit", "key", "source", "target", "services")}
            | {"at": trace.first_seen, "received": self._now}
            for trace in traces
            if not trace.campaign
        ]
        if loose:
            self.db.execute(sightings.insert(), loose)
