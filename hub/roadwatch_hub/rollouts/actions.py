"""Looking rollouts up, and what a person may do with them."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from roadwatch import wire
from roadwatch.install.dates import dates_of
from roadwatch.install.declarations import has_signed_ending, parse_declarations
from roadwatch.install.signatures import is_signed
from roadwatch.models.bundle import parse_bundle
from roadwatch.outputs.text.summary import counted
from roadwatch_hub.accounts import audit
from roadwatch_hub.errors import ConflictError, NotFoundError, RequestError, TooLargeError
from roadwatch_hub.fleet.unit_settings import has_setting_on
from roadwatch_hub.hub import Hub
from roadwatch_hub.rollouts import stages
from roadwatch_hub.rollouts.models import MEMBER_STATES, UNDER_WAY, Member, MemberFilter, NewRollout, Rollout
from roadwatch_hub.rollouts.tables import rollout_pieces, rollout_units, rollouts
from roadwatch_hub.rollouts.trouble import AWAY
from roadwatch_hub.store.database import page_of
from roadwatch_hub.store.rows import AnyRow
from roadwatch_hub.store.tables import heartbeats, incidents, units
from roadwatch_hub.values import Page, Paging

LARGEST_FILE = max(wire.MAX_ROLLOUT_BYTES.values())


def start_rollout(hub: Hub, by: str, content: bytes, new: NewRollout) -> Rollout:
    """`content` is a signed bundle or signed declarations. Only the units can check whose signature it is."""
    kind, name = _identify(content)
    scope = select(units.c.name, units.c.state, units.c.bundle, heartbeats.c.event).outerjoin(heartbeats)
    with hub.read() as db:
        known = db.execute(scope if new.group is None else scope.where(units.c.group == new.group)).all()
    if not (members := [unit for unit in known if has_setting_on(unit.event, "rollouts")]):
        where = "" if new.group is None else f" of the group {new.group!r}"
        raise RequestError(f"no unit{where} takes rollouts; set `hub = true` and `rollouts = true` under its [mqtt]")
    first, now = _first_units(members, name, new), hub.now()
    with hub.write() as db:
        _require_free(db, kind, {unit.name for unit in members})
        row = new.model_dump(exclude={"first", "first_units"}) | {
            "kind": kind,
            "name": name,
            "sha256": hashlib.sha256(content).hexdigest(),
            "size": len(content),
            "left_out": len(known) - len(members),
            "last_incident": db.scalar(select(func.max(incidents.c.id))) or 0,
        }
        adding = rollouts.insert().values(**row, state="trial", user=by, created=now, changed=now)
        number = db.execute(adding.returning(rollouts.c.id)).scalar_one()
        pieces = [{"offset": piece["offset"], "data": piece["data"]} for piece in wire.pieces_of(content)]
        db.execute(rollout_pieces.insert().values(rollout=number), pieces)
        listed = [{"unit": unit.name, "first": unit.name in first} for unit in members]
        db.execute(rollout_units.insert().values(rollout=number, state="waiting", changed=now), listed)
        stages.order_trial(db, number, first, now)
        audit.record(hub, db, by, "start rollout", f"rollout {number}", f"{kind}: {name}, {row['sha256']}")
    return get_rollout(hub, number)


def roll_back(hub: Hub, by: str, number: int) -> None:
    with hub.write() as db:
        stages.roll_back(hub, db, _under_way(db, number), by, f"{by} rolled it back")


def proceed(hub: Hub, by: str, number: int) -> None:
    """Ends the present stage without waiting."""
    with hub.write() as db:
        stages.proceed(hub, db, _under_way(db, number), by)


def list_rollouts(hub: Hub, paging: Paging) -> Page[Rollout]:
    """The latest first."""
    with hub.read() as db:
        page = page_of(db, select(rollouts).order_by(rollouts.c.id.desc()), paging, Rollout)
        return Page(total=page.total, items=[_with_counts(db, rollout) for rollout in page.items])


def get_rollout(hub: Hub, number: int) -> Rollout:
    with hub.read() as db:
        return _with_counts(db, Rollout(**_row_of(db, number)._mapping))


def list_members(hub: Hub, number: int, wanted: MemberFilter) -> Page[Member]:
    """Those with something to tell come first, and then the first units."""
    column = rollout_units.c
    query = select(rollout_units, units.c.state.label("unit_state")).join(units).where(column.rollout == number)
    query = query.where(column.state == wanted.state) if wanted.state else query
    with hub.read() as db:
        _row_of(db, number)
        return page_of(db, query.order_by(column.reason == "", column.first.desc(), column.unit), wanted, Member)


def _identify(content: bytes) -> tuple[wire.Kind, str]:
    kind: wire.Kind = "bundle" if content.startswith(b"PK") else "declarations"
    if len(content) > wire.MAX_ROLLOUT_BYTES[kind]:
        raise TooLargeError(f"a rollout's {kind} may be at most {wire.MAX_ROLLOUT_BYTES[kind] // 1024:,} KiB")
    if not (is_signed(content) if kind == "bundle" else has_signed_ending(content)):
        raise RequestError("the file is not signed, or was changed since; sign it with `roadwatch sign`")
    if kind == "declarations":
        return kind, counted(len(parse_declarations(content, "the file").expected), "declaration")
    name = parse_bundle(content, "the file").id
    if not any(dates_of(content, "the file") or ()):
        raise RequestError("the bundle is undated, so no unit would take it; sign it again with --renew")
    return kind, name


def _first_units(members: Sequence[AnyRow], name: str, new: NewRollout) -> set[str]:
    if strangers := set(new.first_units) - {unit.name for unit in members}:
        raise RequestError(f"{min(strangers)!r} is not one of the units that take this rollout")
    if new.first_units:
        return set(new.first_units)
    if not (awake := [unit for unit in members if unit.state not in AWAY]):
        raise RequestError("none of its units can be heard now, so name those that are to try it first")
    # One that has the bundle already would show nothing. The hash spreads the choice, and the risk, over the fleet.
    awake.sort(key=lambda one: (one.bundle == name, one.state != "healthy", hash((name, one.name))))
    return {unit.name for unit in awake[: min(new.first, max(1, len(members) // 2))]}


def _require_free(db: Connection, kind: wire.Kind, names: set[str]) -> None:
    busy = select(rollouts.c.id, rollout_units.c.unit).join(rollout_units)
    for number, unit in db.execute(busy.where(rollouts.c.kind == kind, rollouts.c.state.in_(UNDER_WAY))).all():
        if unit in names:
            raise ConflictError(f"rollout {number} is still under way on {unit!r}; let it end, or roll it back")


def _row_of(db: Connection, number: int) -> AnyRow:
    if not 0 <= number < 2**63 or not (row := db.execute(select(rollouts).where(rollouts.c.id == number)).first()):
        raise NotFoundError(f"there is no rollout {number}")
    return row


def _under_way(db: Connection, number: int) -> AnyRow:
    if (row := _row_of(db, number)).state not in UNDER_WAY:
        advice = "; to go back, sign the earlier file with --renew and roll that out" * (row.state == "done")
        raise ConflictError(f"rollout {number} is {row.state}{advice}")
    return row


def _with_counts(db: Connection, rollout: Rollout) -> Rollout:
    state = rollout_units.c.state
    counts = db.execute(select(state, func.count()).where(rollout_units.c.rollout == rollout.id).group_by(state))
    return rollout.model_copy(update={"units": dict.fromkeys(MEMBER_STATES, 0) | dict(counts.all())})
