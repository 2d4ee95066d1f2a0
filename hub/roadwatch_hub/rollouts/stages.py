"""Moves a rollout from its trial on the first units to the rest, and from there to its end or back."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from roadwatch_hub.accounts import audit
from roadwatch_hub.hub import Hub
from roadwatch_hub.rollouts.models import UNDER_WAY, RolloutState
from roadwatch_hub.rollouts.tables import rollout_pieces, rollout_units, rollouts
from roadwatch_hub.rollouts.trouble import AWAY, seconds_heard, troubles
from roadwatch_hub.store.rows import AnyRow
from roadwatch_hub.store.tables import units
from roadwatch_hub.values import DAY

FETCHING_AT_ONCE = 100  # units, which bounds what waits in the hub and the broker
STALLED_SECONDS = 60  # after which a unit that fetches nothing holds up no other
TROUBLED_SHARE = 0.1  # of the units on trial, at which a spreading rollout goes back

member = rollout_units.c


def advance(hub: Hub) -> None:
    if hub.broker_problem:  # nothing is known of the units
        return
    under_way = select(rollouts).where(rollouts.c.state.in_(UNDER_WAY))
    with hub.read() as db:
        if not db.execute(under_way).first():
            return
    with hub.write() as db:
        for rollout in db.execute(under_way).all():
            (_watch_first_units if rollout.state == "trial" else _spread)(hub, db, rollout)


def order_trial(db: Connection, number: int, names: Collection[str], now: float) -> None:
    problems = select(units.c.problems).where(units.c.name == member.unit).scalar_subquery()
    ordering = rollout_units.update().where(member.rollout == number, member.unit.in_(names))
    db.execute(ordering.values(state="ordered", step="try", problems_before=problems, changed=now))


def proceed(hub: Hub, db: Connection, rollout: AnyRow, by: str) -> None:
    if rollout.state == "trial":
        _enter(hub, db, rollout, "spreading", by)
        return
    members = rollout_units.update().where(member.rollout == rollout.id)
    db.execute(members.where(member.step == "try").values(step="keep"))
    db.execute(members.where(member.state == "waiting").values(state="ordered", step="keep"))
    _enter(hub, db, rollout, "done", by)


def roll_back(hub: Hub, db: Connection, rollout: AnyRow, by: str, reason: str) -> None:
    db.execute(rollout_units.update().where(member.rollout == rollout.id, member.step == "try").values(step="undo"))
    _enter(hub, db, rollout, "rolled back", by, reason)


def forget_old(hub: Hub) -> None:
    wanted = select(member.rollout).where(member.step.in_(("try", "keep")))
    ended = select(rollouts.c.id).where(rollouts.c.state.not_in(UNDER_WAY), rollouts.c.id.not_in(wanted))
    is_old = rollouts.c.changed < hub.now() - hub.settings.retention.days * DAY
    with hub.write() as db:
        db.execute(rollout_pieces.delete().where(rollout_pieces.c.rollout.in_(ended)))
        db.execute(rollouts.delete().where(is_old, rollouts.c.state.not_in(UNDER_WAY)))


def _watch_first_units(hub: Hub, db: Connection, rollout: AnyRow) -> None:
    now = hub.now()
    first = db.execute(select(rollout_units).where(member.rollout == rollout.id, member.first)).all()
    refusals = {one.unit: f"refused it: {one.reason}" for one in first if one.state == "refused"}

    def has_passed(one: AnyRow) -> bool:
        if one.state != "trial":
            return bool(one.state == "kept")  # it had the file already
        return bool(seconds_heard(db, one.unit, one.installed, now) >= rollout.trial_seconds)

    if found := troubles(db, rollout, now):
        _give_up(hub, db, rollout, found)
    elif refusals:
        roll_back(hub, db, rollout, audit.HUB, " ".join(min(refusals.items())))
    elif not first:
        roll_back(hub, db, rollout, audit.HUB, "its first units were all forgotten")
    elif all(map(has_passed, first)) and _has_heard_for(hub, rollout):
        proceed(hub, db, rollout, audit.HUB)


def _spread(hub: Hub, db: Connection, rollout: AnyRow) -> None:
    now, ours = hub.now(), member.rollout == rollout.id
    on_trial = db.execute(select(func.count()).where(ours, member.state == "trial")).scalar_one()
    found = troubles(db, rollout, now)
    if found and len(found) >= max(min(2, on_trial), TROUBLED_SHARE * on_trial):
        _give_up(hub, db, rollout, found)
        return
    names, is_awake = select(member.unit).join(units).where(ours), units.c.state.not_in(AWAY)
    is_busy = member.state.in_(("ordered", "fetching")) & (member.changed > now - STALLED_SECONDS)
    room = FETCHING_AT_ONCE - len(db.scalars(names.where(is_awake, is_busy)).all())
    waiting = names.where(member.state == "waiting")
    # A unit that is away finds its order at the broker when it comes back.
    due = [*db.scalars(waiting.where(is_awake).limit(max(0, room))), *db.scalars(waiting.where(~is_awake).limit(1000))]
    order_trial(db, rollout.id, due, now)
    latest = max(rollout.changed, db.scalar(select(func.max(member.changed)).where(ours)) or 0)
    if not db.scalar(waiting) and now >= latest + rollout.trial_seconds and _has_heard_for(hub, rollout):
        proceed(hub, db, rollout, audit.HUB)


def _has_heard_for(hub: Hub, rollout: AnyRow) -> bool:
    """After an outage, the alerts that waited at the broker must come in before a stage counts as passed."""
    return bool(hub.now() - hub.listening_since >= min(rollout.trial_seconds, 300))


def _give_up(hub: Hub, db: Connection, rollout: AnyRow, found: dict[str, str]) -> None:
    for unit, trouble in found.items():
        db.execute(
            rollout_units.update().where(member.rollout == rollout.id, member.unit == unit).values(reason=trouble)
        )
    others = f" ({len(found) - 1:,} more fared badly)" * (len(found) > 1)
    roll_back(hub, db, rollout, audit.HUB, " ".join(min(found.items())) + others)


def _enter(hub: Hub, db: Connection, rollout: AnyRow, state: RolloutState, by: str, reason: str = "") -> None:
    db.execute(
        rollouts.update().where(rollouts.c.id == rollout.id).values(state=state, reason=reason, changed=hub.now())
    )
    audit.record(hub, db, by, f"rollout {state}", f"rollout {rollout.id}", reason)
