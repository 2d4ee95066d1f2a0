"""Whether units fare worse with a file on trial than they did before it."""

from sqlalchemy import ColumnElement, Connection, func, select

from roadwatch.base.text import duration_text
from roadwatch.wire import kind_of_problem
from roadwatch_hub.rollouts.tables import rollout_units
from roadwatch_hub.store.rows import AnyRow
from roadwatch_hub.store.tables import incidents, unit_periods, units

AWAY = ("silent", "off", "unknown")
NOT_THE_FILES_FAULT = ("mqtt output: ", "syslog output: ")  # as after any gap in the uplink


def troubles(db: Connection, rollout: AnyRow, now: float) -> dict[str, str]:
    """By unit, what is wrong with it now."""
    on_trial = (rollout_units.c.rollout == rollout.id) & (rollout_units.c.state == "trial")
    return _silent(db, on_trial, rollout, now) | _noisy(db, on_trial, rollout, now) | _unhealthy(db, on_trial)


def seconds_heard(db: Connection, unit: str, since: float, now: float) -> float:
    """A unit that is parked or out of reach shows nothing of the file."""
    column = unit_periods.c
    ended = func.coalesce(column.ended, now)
    periods = select(column.began, ended).where(column.unit == unit, column.state.not_in(AWAY), ended > since)
    return float(sum(end - max(began, since) for began, end in db.execute(periods)))


def _unhealthy(db: Connection, on_trial: ColumnElement[bool]) -> dict[str, str]:
    query = select(units.c.name, units.c.problems, rollout_units.c.problems_before).join(rollout_units)
    found = {}
    for unit, problems, before in db.execute(query.where(on_trial, units.c.health != "healthy")):
        known = set(map(kind_of_problem, before))
        new = [one for one in problems if kind_of_problem(one) not in known and not one.startswith(NOT_THE_FILES_FAULT)]
        if new:
            found[unit] = f"turned unhealthy: {new[0]}"
    return found


def _noisy(db: Connection, on_trial: ColumnElement[bool], rollout: AnyRow, now: float) -> dict[str, str]:
    member, incident = rollout_units.c, incidents.c
    since = (
        select(member.unit, member.installed, func.count())
        .join_from(incidents, rollout_units, incident.unit == member.unit)
        .where(incident.id > rollout.last_incident, on_trial, ~incident.test, incident.received >= member.installed)
        .group_by(member.unit, member.installed)
        .having(func.count() > rollout.extra_incidents)
    )
    found = {}
    for unit, installed, count in db.execute(since).all():
        span = max(rollout.trial_seconds, now - installed)
        earlier = (incident.received < installed) & (incident.received >= installed - span)
        usual = db.execute(select(func.count()).where(incident.unit == unit, ~incident.test, earlier)).scalar_one()
        if count > rollout.extra_incidents + 2 * usual:
            found[unit] = f"turned noisy: {count:,} incidents, against {usual:,} in the {duration_text(span)} before"
    return found


def _silent(db: Connection, on_trial: ColumnElement[bool], rollout: AnyRow, now: float) -> dict[str, str]:
    """Of the first units alone, since in a large fleet some are always parked."""
    query = select(units.c.name).join(rollout_units).where(on_trial, rollout_units.c.first, units.c.state == "silent")
    names = db.scalars(query.where(units.c.state_since < now - rollout.trial_seconds))
    return dict.fromkeys(names, f"has been silent for over {duration_text(rollout.trial_seconds)}")
