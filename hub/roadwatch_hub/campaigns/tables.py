"""Campaigns, and the traces that they are joined from."""

from typing import Any

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, Table, Text, text

from roadwatch_hub.store.tables import ID, NAME, incident_column, metadata, required, unit_column

_LOOSE: dict[str, Any] = {f"{database}_where": text("campaign IS NULL") for database in ("sqlite", "postgresql")}
_JOINED: dict[str, Any] = {f"{database}_where": text("campaign IS NOT NULL") for database in ("sqlite", "postgresql")}

campaigns = Table(
    "campaigns",
    metadata,
    required("id", ID, primary_key=True, autoincrement=False),
    required("key", NAME),  # that its traces share; for a moment, their class
    required("kind", NAME),
    required("first_seen", Double),
    required("last_seen", Double, index=True),
    required("reach", Double),  # a trace that begins after this is not part of it
    required("sources", JSON),  # the first few, like the classes and the services
    required("classes", JSON),
    required("services", JSON),
    required("unit_count", Integer),
    required("incident_count", Integer),
    required("sighting_count", Integer),
    required("changed_at", Double, index=True),  # by the hub's clock, like the next two
    Column("notify_at", Double, index=True),  # NULL unless a notification is waiting
    Column("notified_at", Double),
    required("notify_tries", Integer),
    Column("notify_error", Text),
    Index(None, "key", "reach"),
)

campaign_units = Table(
    "campaign_units",
    metadata,
    required("campaign", ID, ForeignKey("campaigns.id", ondelete="CASCADE"), primary_key=True),
    unit_column(primary_key=True, index=True),
    required("first_seen", Double),
    required("last_seen", Double),
    required("incidents", Integer),
    required("sightings", Integer),
)

incident_traces = Table(  # one for each incident that could be part of a campaign
    "incident_traces",
    metadata,
    incident_column(primary_key=True, autoincrement=False),
    Column("campaign", ID, ForeignKey("campaigns.id", ondelete="CASCADE")),
    Column("key", NAME),
    Column("moment", NAME),  # its class, and the minute in which it began
    required("unit", NAME),
    Column("source", NAME),
    Column("target", NAME),
    required("class_name", NAME),
    required("first_seen", Double),
    required("last_seen", Double),
    Index(None, "key", **_LOOSE),
    Index(None, "moment", **_LOOSE),
    Index(None, "campaign", "first_seen", **_JOINED),
)

sightings = Table(  # until they are counted in a campaign, or are too old to join one
    "sightings",
    metadata,
    required("id", ID, primary_key=True),
    unit_column(index=True),
    required("key", NAME, index=True),
    required("source", NAME),
    required("target", NAME),
    required("services", JSON),
    required("at", Double),
    required("received", Double, index=True),
)

digests = Table(  # of sightings, so that each counts once
    "digests",
    metadata,
    unit_column(primary_key=True),
    required("sent", Double, primary_key=True),
    required("received", Double, index=True),
)
