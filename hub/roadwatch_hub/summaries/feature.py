"""Summaries for the pages and the API. With no endpoint set, no model is made and nothing is sent anywhere."""

from collections.abc import Iterator
from functools import cache

from fastapi import APIRouter

from roadwatch_hub.campaigns.queries import CampaignFilter, get_campaign, list_campaigns
from roadwatch_hub.fleet.incidents import get_incident, list_incidents
from roadwatch_hub.fleet.models import IncidentFilter
from roadwatch_hub.hub import Feature, Hub, Task
from roadwatch_hub.summaries.model import LanguageModel
from roadwatch_hub.summaries.plain import Account, of_campaign, of_incident
from roadwatch_hub.summaries.writer import Summary, Writer
from roadwatch_hub.values import DAY
from roadwatch_hub.web.access import TheHub, Viewer

AHEAD = 10  # of the latest incidents, and of campaigns, are written before anyone asks

router = APIRouter(prefix="/api", tags=["summaries"])


def summarize(hub: Hub, account: Account) -> Summary:
    return _writer(hub).summary(account) if hub.settings.summaries.endpoint else Summary(plain=account.summary)


@router.get("/incidents/{incident}/summary")
def get_incident_summary(hub: TheHub, _: Viewer, incident: int) -> Summary:
    """It never waits for the language model: while `state` is `waiting`, ask again."""
    return summarize(hub, of_incident(get_incident(hub, incident)))


@router.get("/campaigns/{campaign}/summary")
def get_campaign_summary(hub: TheHub, _: Viewer, campaign: int) -> Summary:
    return summarize(hub, of_campaign(get_campaign(hub, campaign)))


@cache
def _writer(hub: Hub) -> Writer:
    settings = hub.settings.summaries
    return Writer(LanguageModel(settings.endpoint, settings.model, settings.key_file))


def _likely_to_be_read(hub: Hub) -> Iterator[Account]:
    for one in list_incidents(hub, IncidentFilter(status="new", since=hub.now() - DAY, limit=AHEAD)).items:
        yield of_incident(get_incident(hub, one.id))
    yield from map(of_campaign, list_campaigns(hub, CampaignFilter(active=True, limit=AHEAD)).items)


def _write(hub: Hub) -> None:
    if hub.settings.summaries.endpoint:
        _writer(hub).write_next(hub.now(), _likely_to_be_read(hub))


FEATURE = Feature(routers=[router], tasks=[Task(2, _write)])
