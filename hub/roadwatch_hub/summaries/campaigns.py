"""A campaign in words."""

from roadwatch.outputs.text.summary import counted
from roadwatch_hub.campaigns.queries import Campaign
from roadwatch_hub.summaries.meanings import meaning_of
from roadwatch_hub.summaries.reported import listed

_LISTED = 4


def title_of(campaign: Campaign) -> str:
    titles = list(dict.fromkeys(meaning_of(name).title for name in campaign.classes))
    what = "Several kinds of attack" if len(titles) > 1 else titles[0] if titles else "A thin scan of the fleet"
    return f"{what}, from {campaign.source}" if campaign.source else f"{what}, at several units at once"


def sentences_of(campaign: Campaign) -> list[str]:
    units = counted(campaign.unit_count, "unit")
    opening = {
        "attacker": f"The same source, {campaign.source}, was seen at {units}.",
        "prefix": f"Sources in one network, {campaign.source}, were seen at {units}.",
        "moment": f"The same thing began at {units} at the same moment.",
    }[campaign.kind]
    sentences = [opening]
    if campaign.classes:
        kinds = listed([f"{meaning_of(name).title.lower()} ({name})" for name in campaign.classes], _LISTED)
        sentences.append(f"They reported {counted(campaign.incident_count, 'incident')}: {kinds}.")
    if campaign.sighting_count:
        services = listed(_services(campaign), _LISTED) or "a few ports"
        where = "Some units saw tries" if campaign.classes else "Each unit saw only tries"
        sentences.append(f"{where} that were too few for an alert, on {services}.")
    return [*sentences, "It was seen in the last day." if campaign.active else "It has not been seen for over a day."]


def advice_on(campaign: Campaign) -> str:
    if not campaign.source:
        return "Look for what these units share, such as a carrier, a server, or work that was done at that time."
    return f"Check that {campaign.source} is not your own or a contractor's. If not, block it for the whole fleet."


def table_of(campaign: Campaign) -> dict[str, str]:
    rows = {
        "Sources": ", ".join(campaign.sources),
        "Units": f"{campaign.unit_count:,}",
        "Incidents": f"{campaign.incident_count:,}" if campaign.incident_count else "",
        "Sightings": f"{campaign.sighting_count:,}" if campaign.sighting_count else "",
        "Tried": ", ".join(_services(campaign)),
    }
    return {label: text for label, text in rows.items() if text}


def _services(campaign: Campaign) -> list[str]:
    return [service.upper().replace("/", " port ") for service in campaign.services]
