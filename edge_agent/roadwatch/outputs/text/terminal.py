"""Events as text for a person, or as EVE lines for a program."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from roadwatch.base.text import duration_text, printable
from roadwatch.decode.v2x_messages import PROTOCOLS
from roadwatch.events import Alert, Details, Event
from roadwatch.outputs.text.facts import worded_facts
from roadwatch.outputs.text.site_text import site_lines
from roadwatch.outputs.text.summary import counted, summary

Renderer = Callable[[Event], str]
INDENT = " " * 4
OF_A_DEVICE = "New Device", "Rogue Server", "Device Silent"  # which have one party
IN_HEADLINE = 3  # hosts


def eve_line(event: Event) -> str:
    return json.dumps(event, allow_nan=False)


def attacker_text(alert: Alert) -> str:
    return alert.get("src_ip") or alert.get("ether", {}).get("src_mac") or _sources(alert["roadwatch"])


def victim_text(alert: Alert) -> str:
    return "the radio" if alert.get("proto") in PROTOCOLS else alert.get("dest_ip") or _targets(alert["roadwatch"])


def headline(alert: Alert) -> str:
    """What and who, in one line."""
    details = alert["roadwatch"]
    if details["class"] in OF_A_DEVICE:
        address = alert.get("src_ip") or alert.get("dest_ip")
        mac = alert.get("ether", {}).get("src_mac")
        return printable(f"{details['class']}: {f'{address} ({mac})' if address else mac}")
    attacker, victim = attacker_text(alert), victim_text(alert)
    # A flood that has no one sender is filtered by its source port.
    from_port = f"from port {alert['src_port']}" if "src_port" in alert and "src_ip" not in alert else None
    to_port = f"{'to ' if from_port else ''}port {alert['dest_port']}" if "dest_port" in alert else None
    service = " ".join(filter(None, [alert.get("proto"), from_port, to_port]))
    where = f" ({service})" if service else ""
    return printable(f"{details['class']} from {attacker} on {victim}{where}{_inside(alert)}{_rhythm(details)}")


class TextRenderer:
    """An incident in full when it opens or its class or parties change, what is new when it ends, and a summary."""

    def __init__(self) -> None:
        self._shown: dict[str, tuple[Any, ...]] = {}  # what and who, of each open incident
        self._facts: dict[str, set[tuple[str, str]]] = {}  # that were last shown of each

    def __call__(self, event: Event) -> str:
        if event["event_type"] == "stats":
            return "\n".join(
                [summary(stats := event["stats"]), *(site_lines(stats["site"]) if "site" in stats else [])]
            )
        details = event["roadwatch"]
        shown = self._shown.pop(details["incident"], None)
        named = (min(len(hosts), IN_HEADLINE) for hosts in (details.get("sources", []), details.get("targets", [])))
        gist, lines = (details["class"], event.get("src_ip"), event.get("dest_ip"), *named, "recurring" in details), []
        gist += (details.get("facts", {}).get("session_lasted", False),)
        if gist != shown:
            lines += _in_full(event, "ALERT" if shown is None else "NOW  ")
            self._facts[details["incident"]] = set(worded_facts(event))
        if details["state"] == "close":
            known = self._facts.pop(details["incident"])
            lines += [
                _ending(event),
                *_named(event),
                *_fact_lines(one for one in worded_facts(event) if one not in known),
            ]
        else:
            self._shown[details["incident"]] = gist
        return "\n".join(lines)


def _in_full(alert: Alert, label: str) -> list[str]:
    details = alert["roadwatch"]
    return [
        f"{_clock(alert['timestamp'])}  {label} {headline(alert)}, confidence {details['confidence']:.0%}",
        *(f"{INDENT}- {reason['text']}" for reason in details["reasons"]),
        *_fact_lines(worded_facts(alert)),
        f"{INDENT}Incident: {details['incident']}",
        f"{INDENT}{details['advice']}",
    ]


def _fact_lines(facts: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{INDENT}{label}: {text}" for label, text in facts]


def _ending(alert: Alert) -> str:
    details = alert["roadwatch"]
    lasted = datetime.fromisoformat(details["last_seen"]) - datetime.fromisoformat(details["first_seen"])
    extent = f"{counted(details['flows'], 'flow')} in {duration_text(lasted.total_seconds())}"
    if "rounds" in details:
        extent += f" and {details['rounds']:,} rounds"
    if "closed_by" in details:
        extent = f"closed by a {details['closed_by']}, after {extent}"
    return f"{_clock(alert['timestamp'])}  ENDED {headline(alert)}: {extent}, until {_clock(details['last_seen'])}"


def _inside(alert: Alert) -> str:
    if not (tunnel := alert.get("tunnel")):
        return ""
    number = f" {tunnel['id']}" if "id" in tunnel else ""
    senders = " or ".join(tunnel.get("senders", [tunnel["src_ip"]])[:3])
    return f", inside {tunnel['type']}{number} from {senders} to {tunnel['dest_ip']}"


def _sources(details: Details) -> str:
    listed, more = details.get("sources", []), "more_sources" in details
    if len(listed) == 1 and not more:
        return f"the replies of {listed[0]}"
    return _several("source", listed, more, details.get("src_net"))


def _targets(details: Details) -> str:
    return _several("target", details.get("targets", []), "more_targets" in details, details.get("dest_net"))


def _several(noun: str, listed: list[str], more: bool, prefix: str | None) -> str:
    if prefix:
        return f"many {noun}s in {prefix}"
    if not listed:
        return f"many {noun}s" if more else f"an unknown {noun}"
    *first, last = [*listed[:IN_HEADLINE], "others"] if more or len(listed) > IN_HEADLINE else listed
    return f"{', '.join(first)} and {last}" if first else last


def _named(alert: Alert) -> list[str]:
    """The lists of hosts that the headline does not hold whole."""
    details, lines = alert["roadwatch"], []
    for label, listed, more, has_one in (
        ("Sources", details.get("sources", []), "more_sources" in details, "src_ip" in alert),
        ("Targets", details.get("targets", []), "more_targets" in details, "dest_ip" in alert),
    ):
        if len(listed) > (1 if has_one else IN_HEADLINE):
            lines.append(f"{INDENT}{label}: {', '.join(listed)}{', and others' if more else ''}")
    return lines


def _rhythm(details: Details) -> str:
    return f", recurring every {duration_text(details['period'])}" if "period" in details else ""


def _clock(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:19]}Z"


FORMATS: dict[str, Callable[[], Renderer]] = {"text": TextRenderer, "eve": lambda: eve_line}
