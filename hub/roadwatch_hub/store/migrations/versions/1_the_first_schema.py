"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "audit_log",
        sa.Column("id", ID, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("action", NAME, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="audit_log_key"),
    )
    op.create_index("audit_log_by_at", "audit_log", ["at"])

    op.create_table(
        "campaigns",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("key", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("reach", sa.Double(), nullable=False),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.Column("classes", sa.JSON(), nullable=False),
        sa.Column("services", sa.JSON(), nullable=False),
        sa.Column("unit_count", sa.Integer(), nullable=False),
        sa.Column("incident_count", sa.Integer(), nullable=False),
        sa.Column("sighting_count", sa.Integer(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("notify_at", sa.Double(), nullable=True),
        sa.Column("notified_at", sa.Double(), nullable=True),
        sa.Column("notify_tries", sa.Integer(), nullable=False),
        sa.Column("notify_error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="campaigns_key"),
    )
    op.create_index("campaigns_by_changed_at", "campaigns", ["changed_at"])
    op.create_index("campaigns_by_key", "campaigns", ["key", "reach"])
    op.create_index("campaigns_by_last_seen", "campaigns", ["last_seen"])
    op.create_index("campaigns_by_notify_at", "campaigns", ["notify_at"])

    op.create_table(
        "counters",
        sa.Column("name", NAME, nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="counters_key"),
    )
    op.create_table(
        "forgotten_units",
        sa.Column("name", NAME, nullable=False),
        sa.PrimaryKeyConstraint("name", name="forgotten_units_key"),
    )
    op.create_table(
        "mutes",
        sa.Column("id", ID, nullable=False),
        sa.Column("unit", NAME, nullable=True),
        sa.Column("group", NAME, nullable=True),
        sa.Column("class_name", NAME, nullable=True),
        sa.Column("attacker", NAME, nullable=True),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="mutes_key"),
    )
    op.create_table(
        "rollouts",
        sa.Column("id", ID, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("sha256", NAME, nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("group", NAME, nullable=True),
        sa.Column("left_out", sa.Integer(), nullable=False),
        sa.Column("trial_seconds", sa.Integer(), nullable=False),
        sa.Column("extra_incidents", sa.Integer(), nullable=False),
        sa.Column("last_incident", sa.BigInteger(), nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("changed", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="rollouts_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "units",
        sa.Column("name", NAME, nullable=False),
        sa.Column("group", NAME, nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("state_since", sa.Double(), nullable=False),
        sa.Column("period_began", sa.Double(), nullable=False),
        sa.Column("first_heard", sa.Double(), nullable=False),
        sa.Column("last_heard", sa.Double(), nullable=False),
        sa.Column("silent_after", sa.Integer(), nullable=False),
        sa.Column("presence", NAME, nullable=False),
        sa.Column("heartbeat_at", sa.Double(), nullable=True),
        sa.Column("uptime", sa.BigInteger(), nullable=True),
        sa.Column("health", NAME, nullable=True),
        sa.Column("problems", sa.JSON(), nullable=False),
        sa.Column("version", NAME, nullable=True),
        sa.Column("bundle", NAME, nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("skipped", sa.BigInteger(), nullable=False),
        sa.Column("skipped_why", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="units_key"),
    )
    op.create_index("units_by_group", "units", ["group"])

    op.create_table(
        "users",
        sa.Column("name", NAME, nullable=False),
        sa.Column("role", NAME, nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("created", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="users_key"),
    )
    op.create_table(
        "boots",
        sa.Column("boot", NAME, nullable=False),
        sa.Column("unit", NAME, nullable=False),
        sa.Column("began", sa.Double(), nullable=False),
        sa.Column("received", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="boots_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("boot", "unit", name="boots_key"),
    )
    op.create_index("boots_by_unit", "boots", ["unit"])

    op.create_table(
        "campaign_units",
        sa.Column("campaign", ID, nullable=False),
        sa.Column("unit", NAME, nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("incidents", sa.Integer(), nullable=False),
        sa.Column("sightings", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["campaign"], ["campaigns.id"], name="campaign_units_campaign_link", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="campaign_units_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("campaign", "unit", name="campaign_units_key"),
    )
    op.create_index("campaign_units_by_unit", "campaign_units", ["unit"])

    op.create_table(
        "digests",
        sa.Column("unit", NAME, nullable=False),
        sa.Column("sent", sa.Double(), nullable=False),
        sa.Column("received", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="digests_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("unit", "sent", name="digests_key"),
    )
    op.create_index("digests_by_received", "digests", ["received"])

    op.create_table(
        "heartbeats",
        sa.Column("unit", NAME, nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="heartbeats_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("unit", name="heartbeats_key"),
    )
    op.create_table(
        "incidents",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("unit", NAME, nullable=False),
        sa.Column("key", NAME, nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("class_name", NAME, nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("ongoing", sa.Boolean(), nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("attacker", NAME, nullable=True),
        sa.Column("victim", NAME, nullable=True),
        sa.Column("test", sa.Boolean(), nullable=False),
        sa.Column("clock", NAME, nullable=False),
        sa.Column("boot", NAME, nullable=True),
        sa.Column("boot_began", sa.Double(), nullable=True),
        sa.Column("received", sa.Double(), nullable=False),
        sa.Column("event_bytes", sa.BigInteger(), nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("acknowledged_at", sa.Double(), nullable=True),
        sa.Column("closed_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="incidents_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="incidents_key"),
        sa.UniqueConstraint("key", "unit", name="incidents_key_unit_unique"),
    )
    op.create_index(
        "incidents_by_attacker", "incidents", ["attacker", "status", "first_seen", "severity", "class_name"]
    )
    op.create_index(
        "incidents_by_boot",
        "incidents",
        ["boot"],
        sqlite_where=sa.text("clock = 'unset'"),
        postgresql_where=sa.text("clock = 'unset'"),
    )
    op.create_index("incidents_by_class_name", "incidents", ["class_name", "status", "first_seen", "severity"])
    op.create_index(
        "incidents_by_first_seen",
        "incidents",
        ["first_seen", "status", "severity", "class_name", "unit", "attacker", "victim"],
    )
    op.create_index(
        "incidents_by_ongoing",
        "incidents",
        ["first_seen"],
        sqlite_where=sa.text("ongoing = 1"),
        postgresql_where=sa.text("ongoing"),
    )
    op.create_index("incidents_by_status", "incidents", ["status", "first_seen", "severity"])
    op.create_index("incidents_by_unit", "incidents", ["unit", "status", "first_seen", "severity", "class_name"])
    op.create_index(
        "incidents_by_victim", "incidents", ["victim", "status", "first_seen", "severity", "class_name", "attacker"]
    )

    op.create_table(
        "inventories",
        sa.Column("unit", NAME, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("inventory", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="inventories_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("unit", name="inventories_key"),
    )
    op.create_table(
        "rollout_orders",
        sa.Column("unit", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("rollout", ID, nullable=False),
        sa.Column("step", NAME, nullable=False),
        sa.Column("sent", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="rollout_orders_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("unit", "kind", name="rollout_orders_key"),
    )
    op.create_table(
        "rollout_pieces",
        sa.Column("rollout", ID, nullable=False),
        sa.Column("offset", sa.Integer(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["rollout"], ["rollouts.id"], name="rollout_pieces_rollout_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("rollout", "offset", name="rollout_pieces_key"),
    )
    op.create_table(
        "rollout_units",
        sa.Column("rollout", ID, nullable=False),
        sa.Column("unit", NAME, nullable=False),
        sa.Column("first", sa.Boolean(), nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("step", NAME, nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("problems_before", sa.JSON(), nullable=False),
        sa.Column("requests", sa.Integer(), nullable=False),
        sa.Column("installed", sa.Double(), nullable=True),
        sa.Column("changed", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["rollout"], ["rollouts.id"], name="rollout_units_rollout_link", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="rollout_units_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("rollout", "unit", name="rollout_units_key"),
    )
    op.create_index("rollout_units_by_step", "rollout_units", ["step"])
    op.create_index("rollout_units_by_unit", "rollout_units", ["unit"])

    op.create_table(
        "sightings",
        sa.Column("id", ID, nullable=False),
        sa.Column("unit", NAME, nullable=False),
        sa.Column("key", NAME, nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("target", NAME, nullable=False),
        sa.Column("services", sa.JSON(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("received", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="sightings_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="sightings_key"),
    )
    op.create_index("sightings_by_key", "sightings", ["key"])
    op.create_index("sightings_by_received", "sightings", ["received"])
    op.create_index("sightings_by_unit", "sightings", ["unit"])

    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("hash", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["user"], ["users.name"], name="tokens_user_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="tokens_key"),
        sa.UniqueConstraint("hash", name="tokens_hash_unique"),
        sqlite_autoincrement=True,
    )
    op.create_index("tokens_by_user", "tokens", ["user"])

    op.create_table(
        "unit_periods",
        sa.Column("id", ID, nullable=False),
        sa.Column("unit", NAME, nullable=False),
        sa.Column("began", sa.Double(), nullable=False),
        sa.Column("ended", sa.Double(), nullable=True),
        sa.Column("state", NAME, nullable=False),
        sa.Column("problems", sa.JSON(), nullable=False),
        sa.Column("version", NAME, nullable=True),
        sa.Column("bundle", NAME, nullable=True),
        sa.ForeignKeyConstraint(["unit"], ["units.name"], name="unit_periods_unit_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="unit_periods_key"),
    )
    op.create_index("unit_periods_by_ended", "unit_periods", ["ended"])
    op.create_index("unit_periods_by_unit", "unit_periods", ["unit", "began"])

    op.create_table(
        "events",
        sa.Column("incident", ID, nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["incident"], ["incidents.id"], name="events_incident_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("incident", "sequence", name="events_key"),
    )
    op.create_table(
        "evidence",
        sa.Column("incident", ID, nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("requested", sa.Double(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("next_try", sa.Double(), nullable=False),
        sa.Column("partial", sa.LargeBinary(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=True),
        sa.Column("fetched", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["incident"], ["incidents.id"], name="evidence_incident_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("incident", name="evidence_key"),
    )
    op.create_index("evidence_by_state", "evidence", ["state"])

    op.create_table(
        "incident_traces",
        sa.Column("incident", ID, autoincrement=False, nullable=False),
        sa.Column("campaign", ID, nullable=True),
        sa.Column("key", NAME, nullable=True),
        sa.Column("moment", NAME, nullable=True),
        sa.Column("unit", NAME, nullable=False),
        sa.Column("source", NAME, nullable=True),
        sa.Column("target", NAME, nullable=True),
        sa.Column("class_name", NAME, nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["campaign"], ["campaigns.id"], name="incident_traces_campaign_link", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["incident"], ["incidents.id"], name="incident_traces_incident_link", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("incident", name="incident_traces_key"),
    )
    op.create_index(
        "incident_traces_by_campaign",
        "incident_traces",
        ["campaign", "first_seen"],
        sqlite_where=sa.text("campaign IS NOT NULL"),
        postgresql_where=sa.text("campaign IS NOT NULL"),
    )
    op.create_index(
        "incident_traces_by_key",
        "incident_traces",
        ["key"],
        sqlite_where=sa.text("campaign IS NULL"),
        postgresql_where=sa.text("campaign IS NULL"),
    )
    op.create_index(
        "incident_traces_by_moment",
        "incident_traces",
        ["moment"],
        sqlite_where=sa.text("campaign IS NULL"),
        postgresql_where=sa.text("campaign IS NULL"),
    )

    op.create_table(
        "notes",
        sa.Column("id", ID, nullable=False),
        sa.Column("incident", ID, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("action", NAME, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["incident"], ["incidents.id"], name="notes_incident_link", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="notes_key"),
    )
    op.create_index("notes_by_incident", "notes", ["incident"])
