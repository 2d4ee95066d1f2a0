"""The summaries that are made from the facts alone, and the fuller list of facts that a language model is given."""

from typing import NamedTuple

from roadwatch_hub.campaigns.queries import Campaign
from roadwatch_hub.fleet.models import IncidentDetail
from roadwatch_hub.summaries import campaigns
from roadwatch_hub.summaries.meanings import meaning_of
from roadwatch_hub.summaries.reported import Reported, listed

MAX_FACT_LENGTH = 300
# A rate or a count changes each minute while an attack lasts, and a draft would never be up to date.
_CHANGING = ("Size", "Rate", "Number of sources", "Ports tried")


class Account(NamedTuple):
    summary: str
    facts: str  # with no advice, which a model would reword into something else, or into something that was done


def of_incident(incident: IncidentDetail) -> Account:
    if incident.test:
        return _account([f"This is a test alert from the unit {incident.unit}. Nothing was attacked."], {})
    alert, meaning = Reported.model_validate(incident.event), meaning_of(incident.class_name)
    parties = {"source": alert.source() or "an unknown source", "target": alert.target() or "an unknown target"}
    happened = meaning.happened.format(**parties)
    # An IPv6 or MAC address may start with a letter too, and stays as it is.
    is_words = happened.startswith(("an unknown ", "many addresses"))
    ending = "has not yet reported its end" if incident.ongoing else "it has ended"
    sentences = [
        happened[0].upper() + happened[1:] if is_words else happened,
        *_outcome(alert),
        meaning.matters,
        f"The unit {incident.unit} saw it, and {ending}.",
    ]
    left_out = ("From", "To", *(_CHANGING if incident.ongoing else ()))  # the summary has those two
    facts = {"Class": incident.class_name}
    facts |= {label: text for label, text in alert.table().items() if label not in left_out}
    return _account(sentences, facts)


def of_campaign(campaign: Campaign) -> Account:
    meanings = {name: meaning_of(name) for name in campaign.classes[:3]}
    facts = {name: meaning.matters for name, meaning in meanings.items()}
    return _account(campaigns.sentences_of(campaign), facts)


def _outcome(alert: Reported) -> list[str]:
    facts = alert.facts
    if facts.session_lasted:
        return ["One session then lasted, as it would if a password had been found."]
    if facts.ports_answered and facts.port_count > 1:
        ports = facts.ports_answered
        return [f"{'Ports' if len(ports) > 1 else 'Port'} {listed(ports, 5)} answered."]
    return []


def _account(sentences: list[str], facts: dict[str, str]) -> Account:
    summary = " ".join(filter(None, sentences))
    lines = [f"{label}: {' '.join(text[:MAX_FACT_LENGTH].split())}" for label, text in facts.items() if text]
    return Account(summary, "\n".join([summary, *lines]))
