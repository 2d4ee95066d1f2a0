from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from roadwatch_hub.store.tables import ID, NAME, metadata, required, unit_column

rollouts = Table(
    "rollouts",
    metadata,
    required("id", ID, primary_key=True),
    required("kind", NAME),
    required("name", NAME),
    required("sha256", NAME),
    required("size", Integer),
    Column("group", NAME),
    required("left_out", Integer),
    required("trial_seconds", Integer),
    required("extra_incidents", Integer),
    required("last_incident", BigInteger),  # the highest id when it began
    required("state", NAME),  # see models.RolloutState
    required("reason", Text, default=""),
    required("user", NAME),
    required("created", Double),
    required("changed", Double),
    sqlite_autoincrement=True,  # a unit's late report about a deleted one must not pass for another's
)

rollout_pieces = Table(  # the file, for as long as a unit may ask for it
    "rollout_pieces",
    metadata,
    required("rollout", ID, ForeignKey("rollouts.id", ondelete="CASCADE"), primary_key=True),
    required("offset", Integer, primary_key=True),
    required("data", Text),  # base64
)

rollout_units = Table(
    "rollout_units",
    metadata,
    required("rollout", ID, ForeignKey("rollouts.id", ondelete="CASCADE"), primary_key=True),
    unit_column(primary_key=True, index=True),
    required("first", Boolean),
    required("state", NAME),  # see models.MemberState
    Column("step", NAME),  # what it is to do, until it has answered for good
    required("reason", Text, default=""),
    required("problems_before", JSON, default=[]),
    required("requests", Integer, default=0),  # for pieces
    Column("installed", Double),
    required("changed", Double),
    Index(None, "step"),
)

rollout_orders = Table(  # what the broker retains for each unit
    "rollout_orders",
    metadata,
    unit_column(primary_key=True),
    required("kind", NAME, primary_key=True),
    required("rollout", ID),
    required("step", NAME),
    required("sent", Double),
)
