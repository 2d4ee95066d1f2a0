"""Deletes what is past retention. An incident's age counts from its arrival, so an old file can still be imported."""

from sqlalchemy import ColumnElement, Connection, Table, func, select

from roadwatch_hub.evidence.tables import evidence
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.tables import audit_log, boots, incidents, mutes, tokens, unit_periods
from roadwatch_hub.values import DAY

ROWS_AT_ONCE = 500  # so that alerts are stored in between
MAX_HISTORY_ROWS = 5_000_000  # of units' periods, and of the audit log


def apply_retention(hub: Hub) -> None:
    now = hub.now()
    cutoff = now - hub.settings.retention.days * DAY
    with hub.read() as db:
        first_kept = _first_incident_to_keep(hub, db, cutoff)
        old_periods, old_entries = (
            (db.scalar(select(func.max(table.c.id))) or 0) - MAX_HISTORY_ROWS for table in (unit_periods, audit_log)
        )
    _delete(hub, incidents, incidents.c.id < first_kept)
    _delete(hub, unit_periods, unit_periods.c.ended < cutoff)
    _delete(hub, unit_periods, (unit_periods.c.id <= old_periods) & unit_periods.c.ended.is_not(None))
    _delete(hub, audit_log, audit_log.c.at < cutoff)
    _delete(hub, audit_log, audit_log.c.id <= old_entries)
    _delete(hub, mutes, mutes.c.expires < cutoff)
    _delete(hub, tokens, tokens.c.expires < now)
    with hub.write() as db:
        db.execute(boots.delete().where(boots.c.received < cutoff))


def _first_incident_to_keep(hub: Hub, db: Connection, cutoff: float) -> int:
    limits, number = hub.settings.retention, incidents.c.id
    count, size, last = db.execute(select(func.count(), func.sum(incidents.c.event_bytes), func.max(number))).one()
    fetched = func.coalesce(func.length(evidence.c.content), 0)
    size = (size or 0) + (db.scalar(select(func.sum(fetched))) or 0)
    spare_count, spare_bytes = count - limits.incidents, size - (limits.gib << 30)
    sizes = select(number, incidents.c.received, incidents.c.event_bytes + fetched)
    oldest_first = sizes.select_from(incidents.outerjoin(evidence)).order_by(number)
    with db.execute(oldest_first.execution_options(yield_per=ROWS_AT_ONCE)) as rows:
        for incident, received, its_bytes in rows:
            if spare_count <= 0 and spare_bytes <= 0 and received >= cutoff:
                return int(incident)
            spare_count, spare_bytes = spare_count - 1, spare_bytes - its_bytes
    return (last or 0) + 1


def _delete(hub: Hub, table: Table, condition: ColumnElement[bool]) -> None:
    while True:
        with hub.read() as db:
            ids = db.scalars(select(table.c.id).where(condition).limit(ROWS_AT_ONCE)).all()
        if not ids:
            return
        with hub.write() as db:
            db.execute(table.delete().where(table.c.id.in_(ids)))
