"""How campaigns join the hub: their routes, their message and their tasks."""

from typing import Annotated

from fastapi import APIRouter, Query

from roadwatch_hub.campaigns import queries
from roadwatch_hub.campaigns.joining import join_incidents
from roadwatch_hub.campaigns.queries import Campaign, CampaignDetail, CampaignFilter, CampaignUnit
from roadwatch_hub.campaigns.sightings import KEPT_FOR, parse_digest, store_digests
from roadwatch_hub.campaigns.tables import campaigns, digests, sightings
from roadwatch_hub.campaigns.webhook import notify
from roadwatch_hub.errors import NotFoundError
from roadwatch_hub.fleet.models import Incident
from roadwatch_hub.hub import Feature, Handler, Hub, Task
from roadwatch_hub.values import DAY, Page, Paging
from roadwatch_hub.web.access import TheHub, Viewer

router = APIRouter(prefix="/api", tags=["campaigns"])


@router.get("/campaigns")
def list_campaigns(hub: TheHub, _user: Viewer, wanted: Annotated[CampaignFilter, Query()]) -> Page[Campaign]:
    """The one seen last comes first."""
    return queries.list_campaigns(hub, wanted)


@router.get("/campaigns/{campaign}")
def get_campaign(hub: TheHub, _user: Viewer, campaign: int) -> CampaignDetail:
    return queries.get_campaign(hub, campaign)


@router.get("/campaigns/{campaign}/units")
def list_campaign_units(
    hub: TheHub, _user: Viewer, campaign: int, paging: Annotated[Paging, Query()]
) -> Page[CampaignUnit]:
    """In the order in which it reached them."""
    return queries.list_units(hub, campaign, paging)


@router.get("/campaigns/{campaign}/incidents")
def list_campaign_incidents(
    hub: TheHub, _user: Viewer, campaign: int, paging: Annotated[Paging, Query()]
) -> Page[Incident]:
    """The latest first."""
    return queries.list_incidents(hub, campaign, paging)


@router.get("/incidents/{incident}/campaign")
def campaign_of_incident(hub: TheHub, _user: Viewer, incident: int) -> Campaign:
    """404 if the incident is part of none."""
    if not (campaign := queries.campaign_of_incident(hub, incident)):
        raise NotFoundError(f"incident {incident} is part of no campaign")
    return campaign


def apply_retention(hub: Hub) -> None:
    now = hub.now()
    with hub.write() as db:
        db.execute(sightings.delete().where(sightings.c.received < now - KEPT_FOR))
        db.execute(digests.delete().where(digests.c.received < now - KEPT_FOR))
        db.execute(campaigns.delete().where(campaigns.c.changed_at < now - hub.settings.retention.days * DAY))


FEATURE = Feature(
    routers=[router],
    handlers=[Handler("sightings", parse_digest, store_digests)],
    tasks=[Task(1, notify), Task(600, apply_retention)],
    on_incidents=join_incidents,
)
