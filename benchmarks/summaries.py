"""How many of a language model's drafts survive the hub's check, on simulated incidents and campaigns.

    python benchmarks/summaries.py http://127.0.0.1:8080/v1

It prints each draft under its facts. The check cannot find a false sentence that is made of true parts, so read them.
"""

import argparse
import json
import tempfile
from pathlib import Path

from roadwatch.api import replay
from roadwatch_hub.campaigns.queries import CampaignFilter, list_campaigns
from roadwatch_hub.demo.start import open_demo
from roadwatch_hub.fleet.incidents import get_incident, list_incidents
from roadwatch_hub.fleet.models import IncidentFilter
from roadwatch_hub.hub import Message
from roadwatch_hub.ingest.intake import Intake
from roadwatch_hub.settings import Settings
from roadwatch_hub.summaries.model import LanguageModel
from roadwatch_hub.summaries.plain import of_campaign, of_incident
from roadwatch_train.simulate import simulate

# Classes that the demo fleet lacks.
SCENES = [
    *("os-scan", "web-scan", "icmp-flood", "udp-flood", "dns-flood", "reflection-flood", "http-flood", "slowloris"),
    *("gre-flood", "nd-spoofing", "dhcp-starvation", "dns-tunnel"),
]


def accounts(folder, seed):
    """The demo's latest campaigns, and then one incident of each class."""
    hub = open_demo(folder / "hub", Settings())
    simulate(folder / "more", seed=seed, per_scene=1, scenes=SCENES)
    for number, scene in enumerate(SCENES):
        alerts = [event for event in replay(folder / "more" / scene / "0.pcap") if event["event_type"] == "alert"]
        Intake(hub).take([Message(f"rsu-{number}", "alert", json.dumps(one).encode(), hub.now()) for one in alerts])
    by_class = {one.class_name: one.id for one in list_incidents(hub, IncidentFilter()).items}
    campaigns = list_campaigns(hub, CampaignFilter(limit=2)).items
    return [*map(of_campaign, campaigns), *(of_incident(get_incident(hub, one)) for one in by_class.values())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint", help="OpenAI-compatible, as in the hub's summaries.endpoint")
    parser.add_argument("--model", default="")
    parser.add_argument("--key-file", type=Path)
    parser.add_argument("--drafts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        chosen = accounts(Path(folder), args.seed)[: args.drafts]
    model, faults = LanguageModel(args.endpoint, args.model, args.key_file), []
    for account in chosen:
        draft = model.draft(account.facts)
        faults.append(draft.fault)
        verdict = f"DISCARDED, {draft.fault}" if draft.fault else "KEPT"
        print(f"{account.facts}\n--> {verdict}: {draft.text}\n", flush=True)
    print(f"{faults.count('')} of {len(faults)} drafts survive")


if __name__ == "__main__":
    main()
