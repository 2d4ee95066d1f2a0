"""Looking campaigns up."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection, func, select

from roadwatch_hub.campaigns.rules import PAUSE
from roadwatch_hub.campaigns.tables import campaign_units, campaigns, incident_traces
from roadwatch_hub.errors import NotFoundError
from roadwatch_hub.fleet.models import Incident, Model
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import page_of
from roadwatch_hub.store.tables import incidents
from roadwatch_hub.values import Name, Page, Paging, Time

Kind = Literal["attacker", "prefix", "moment"]


class Campaign(Model):
    id: int
    kind: Kind = Field(description="What its incidents and sightings share.")
    source: str | None = Field(description="The attacker's address, or the attackers' prefix; null for a moment.")
    sources: list[str] = Field(description="The first 16 attackers.")
    classes: list[str] = Field(description="Those of its incidents. One that has only sightings has none.")
    services: list[str] = Field(description="The first 16 that its sightings tried, such as tcp/23.")
    first_seen: Time
    last_seen: Time
    active: bool = Field(description="Whether it was seen in the last day.")
    unit_count: int
    incident_count: int
    sighting_count: int
    notified_at: Time | None = Field(description="When the webhook took its notification.")
    notify_error: str | None = Field(description="Why the webhook has not taken it.")


class CampaignUnit(Model):
    unit: str
    first_seen: Time
    last_seen: Time
    incidents: int
    sightings: int


class CampaignDetail(Campaign):
    units: list[CampaignUnit] = Field(description="The first 100 that it reached.")
    incidents: list[Incident] = Field(description="The latest 100.")


class CampaignFilter(Paging):
    active: bool | None = None
    kind: Kind | None = None
    unit: Name | None = None


def list_campaigns(hub: Hub, wanted: CampaignFilter) -> Page[Campaign]:
    """The one seen last comes first."""
    column, now, conditions = campaigns.c, hub.now(), []
    if wanted.active is not None:
        conditions.append(column.last_seen >= now - PAUSE if wanted.active else column.last_seen < now - PAUSE)
    if wanted.kind:
        conditions.append(column.kind == wanted.kind)
    if wanted.unit:
        conditions.append(column.id.in_(select(campaign_units.c.campaign).where(campaign_units.c.unit == wanted.unit)))
    query = select(campaigns).where(*conditions).order_by(column.last_seen.desc(), column.id.desc())
    with hub.read() as db:
        total = db.execute(select(func.count()).select_from(campaigns).where(*conditions)).scalar_one()
        rows = db.execute(query.limit(wanted.limit).offset(wanted.offset)).mappings()
        return Page(total=total, items=[campaign_of(row, now) for row in rows])


def get_campaign(hub: Hub, campaign: int) -> CampaignDetail:
    with hub.read() as db:
        found = campaign_of(_row(db, campaign), hub.now())
    units, its_incidents = list_units(hub, campaign, Paging()), list_incidents(hub, campaign, Paging())
    return CampaignDetail(**dict(found), units=units.items, incidents=its_incidents.items)


def list_units(hub: Hub, campaign: int, paging: Paging) -> Page[CampaignUnit]:
    """In the order in which it reached them."""
    column = campaign_units.c
    with hub.read() as db:
        query = select(campaign_units).where(column.campaign == _row(db, campaign)["id"])
        return page_of(db, query.order_by(column.first_seen, column.unit), paging, CampaignUnit)


def list_incidents(hub: Hub, campaign: int, paging: Paging) -> Page[Incident]:
    """The latest first."""
    column = incident_traces.c
    with hub.read() as db:
        is_member = column.campaign == _row(db, campaign)["id"]
        total = db.execute(select(func.count()).where(is_member)).scalar_one()
        query = select(incidents).join(incident_traces).where(is_member)
        query = query.order_by(column.first_seen.desc(), column.incident.desc())
        rows = db.execute(query.limit(paging.limit).offset(paging.offset)).mappings()
        return Page(total=total, items=[Incident(**row) for row in rows])


def campaign_of_incident(hub: Hub, incident: int) -> Campaign | None:
    query = select(campaigns).join(incident_traces).where(incident_traces.c.incident == incident)
    with hub.read() as db:
        row = db.execute(query).mappings().first() if 0 <= incident < 2**63 else None
    return campaign_of(row, hub.now()) if row else None


def campaign_of(row: Mapping[Any, Any], now: float) -> Campaign:
    source = None if row["kind"] == "moment" else row["key"] if row["kind"] == "prefix" else row["sources"][0]
    return Campaign(**row, source=source, active=row["last_seen"] >= now - PAUSE)


def _row(db: Connection, campaign: int) -> Mapping[Any, Any]:
    query = select(campaigns).where(campaigns.c.id == campaign)
    if not 0 <= campaign < 2**63 or not (row := db.execute(query).mappings().first()):
        raise NotFoundError(f"there is no campaign {campaign}")
    return row
