"""Campaigns: the list, and one campaign."""

from fastapi import APIRouter, Request, Response

from roadwatch_hub.campaigns import queries
from roadwatch_hub.campaigns.queries import CampaignFilter
from roadwatch_hub.pages.render import page, wanted_by
from roadwatch_hub.summaries.feature import summarize
from roadwatch_hub.summaries.plain import of_campaign
from roadwatch_hub.values import Id, Paging
from roadwatch_hub.web.access import TheHub, Viewer

ROWS = 20

router = APIRouter(prefix="/campaigns", include_in_schema=False)


@router.get("")
def campaign_list(request: Request, hub: TheHub, _: Viewer) -> Response:
    wanted = wanted_by(request, CampaignFilter)
    return page(request, "campaigns", campaigns=queries.list_campaigns(hub, wanted), wanted=wanted)


@router.get("/{number}")
def campaign(request: Request, hub: TheHub, _: Viewer, number: int, units_offset: Id = 0) -> Response:
    found = queries.get_campaign(hub, number)
    of_incidents, of_units = wanted_by(request, Paging), Paging(limit=ROWS, offset=units_offset)
    return page(
        request,
        "campaign",
        campaign=found,
        summary=summarize(hub, of_campaign(found)),
        incidents=queries.list_incidents(hub, number, of_incidents),
        of_incidents=of_incidents,
        units=queries.list_units(hub, number, of_units),
        of_units=of_units,
    )
