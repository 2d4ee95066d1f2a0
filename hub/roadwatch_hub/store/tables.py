"""The core's tables. A feature declares its own on the same `metadata`. Times are seconds since 1970."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "fk": "%(table_name)s_%(column_0_name)s_link",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_by_%(column_0_name)s",
    }
)
ID = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers rows only by an INTEGER
NAME = Text().with_variant(Text(collation="C"), "postgresql")  # so that both databases sort text alike


def required(name: str, kind: Any, *more: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *more, nullable=False, **options)


def unit_column(**options: Any) -> Column[Any]:
    """A row with this column goes when its unit is forgotten. It must lead a key or an index."""
    return required("unit", NAME, ForeignKey("units.name", ondelete="CASCADE"), **options)


def incident_column(**options: Any) -> Column[Any]:
    """A row with this column goes when its incident passes retention. It must lead a key or an index."""
    return required("incident", ID, ForeignKey("incidents.id", ondelete="CASCADE"), **options)


counters = Table("counters", metadata, required("name", NAME, primary_key=True), required("value", BigInteger))

units = Table(
    "units",
    metadata,
    required("name", NAME, primary_key=True),
    required("group", NAME, default="", index=True),
    required("note", Text, default=""),
    required("simulated", Boolean, default=False),
    required("state", NAME),  # see fleet.models.UnitState
    required("state_since", Double),
    required("period_began", Double),  # its present row in unit_periods
    required("first_heard", Double),
    required("last_heard", Double),
    required("silent_after", Integer, default=0),  # seconds of not being heard
    required("presence", NAME, default="online"),
    Column("heartbeat_at", Double),  # by its own clock
    Column("uptime", BigInteger),
    Column("health", NAME),  # healthy, unhealthy or blind, by its latest heartbeat
    required("problems", JSON, default=[]),
    Column("version", NAME),
    Column("bundle", NAME),
    Column("latitude", Double),
    Column("longitude", Double),
    required("skipped", BigInteger, default=0),  # messages
    Column("skipped_why", Text),
)

# The broker's retained messages must not bring these units back.
forgotten_units = Table("forgotten_units", metadata, required("name", NAME, primary_key=True))

heartbeats = Table("heartbeats", metadata, unit_column(primary_key=True), required("event", Text))  # the latest
inventories = Table(
    "inventories", metadata, unit_column(primary_key=True), required("at", Double), required("inventory", JSON)
)

unit_periods = Table(  # one row for each stretch in which a unit's state, version and bundle stayed the same
    "unit_periods",
    metadata,
    required("id", ID, primary_key=True),
    unit_column(),
    required("began", Double),
    Column("ended", Double, index=True),  # NULL for the present one
    required("state", NAME),
    required("problems", JSON),
    Column("version", NAME),
    Column("bundle", NAME),
    Index(None, "unit", "began"),
)

boots = Table(  # when each start of a unit really was, by which its events from before its clock was set are placed
    "boots",
    metadata,
    required("boot", NAME, primary_key=True),
    unit_column(primary_key=True, index=True),
    required("began", Double),
    required("received", Double),
)

incidents = Table(
    "incidents",
    metadata,
    required("id", ID, primary_key=True, autoincrement=False),  # rises in the order of arrival
    unit_column(),
    required("key", NAME),  # the unit's own id for it
    required("sequence", BigInteger),  # of its latest event, from which the next columns come
    required("class_name", NAME),
    required("severity", Integer),
    required("confidence", Double),
    required("ongoing", Boolean),
    required("first_seen", Double),
    required("last_seen", Double),
    Column("attacker", NAME),  # an address, a MAC or a prefix
    Column("victim", NAME),
    required("test", Boolean),
    required("clock", NAME),  # set, unset or placed
    Column("boot", NAME),
    Column("boot_began", Double),  # by the same clock as first_seen
    required("received", Double),
    required("event_bytes", BigInteger),  # of all its events, for retention
    required("status", NAME),  # new, acknowledged, muted, real or false
    Column("acknowledged_at", Double),
    Column("closed_at", Double),
    UniqueConstraint("key", "unit"),
    # fleet/search.py says how these are used.
    Index(None, "first_seen", "status", "severity", "class_name", "unit", "attacker", "victim"),
    Index(None, "status", "first_seen", "severity"),
    Index(None, "class_name", "status", "first_seen", "severity"),
    Index(None, "unit", "status", "first_seen", "severity", "class_name"),
    Index(None, "attacker", "status", "first_seen", "severity", "class_name"),
    Index(None, "victim", "status", "first_seen", "severity", "class_name", "attacker"),
    Index("incidents_by_ongoing", "first_seen", sqlite_where=text("ongoing = 1"), postgresql_where=text("ongoing")),
    Index(None, "boot", sqlite_where=text("clock = 'unset'"), postgresql_where=text("clock = 'unset'")),
)

events = Table(
    "events",
    metadata,
    incident_column(primary_key=True),
    required("sequence", BigInteger, primary_key=True),
    required("event", Text),  # as the unit sent it
)

notes = Table(  # what people did and said about an incident
    "notes",
    metadata,
    required("id", ID, primary_key=True),
    incident_column(index=True),
    required("at", Double),
    required("user", NAME),
    required("action", NAME),
    required("text", Text),
)

mutes = Table(
    "mutes",
    metadata,
    required("id", ID, primary_key=True),
    Column("unit", NAME),
    Column("group", NAME),
    Column("class_name", NAME),
    Column("attacker", NAME),
    required("created", Double),
    required("expires", Double),
    required("user", NAME),
    required("reason", Text),
)

users = Table(
    "users",
    metadata,
    required("name", NAME, primary_key=True),
    required("role", NAME),
    Column("password_hash", Text),
    required("created", Double),
)

tokens = Table(
    "tokens",
    metadata,
    required("id", ID, primary_key=True),
    required("hash", NAME, unique=True),
    required("kind", NAME),  # see accounts.tokens.Kind
    required("user", NAME, ForeignKey("users.name", ondelete="CASCADE"), index=True),
    required("label", Text),
    required("created", Double),
    Column("expires", Double),
    sqlite_autoincrement=True,  # a revoked token's id is never another's
)

audit_log = Table(
    "audit_log",
    metadata,
    required("id", ID, primary_key=True),
    required("at", Double, index=True),
    required("user", NAME),
    required("action", NAME),
    required("subject", Text),
    required("detail", Text),
)
