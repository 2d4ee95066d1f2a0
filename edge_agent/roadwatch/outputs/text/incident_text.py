"""A unit's recent incidents and its dismissals, for a person."""

from typing import Any

from roadwatch.base.text import duration_text, printable
from roadwatch.config.covering import table_text
from roadwatch.events import Alert
from roadwatch.outputs.text.terminal import TextRenderer, headline


def incident_line(alert: Alert) -> str:
    details = alert["roadwatch"]
    state = "ended" if details["state"] == "close" else "open "
    began = details["first_seen"][:19].replace("T", " ")
    return printable(f"{details['incident']}  {began}Z  {state}  {headline(alert)}")


def dismissal_line(dismissal: dict[str, Any]) -> str:
    left = duration_text(dismissal["seconds_left"])
    return printable(f"{dismissal['incident']}  for another {left}: {headline(dismissal['alert'])}")


def dismissal_text(dismissal: dict[str, Any]) -> str:
    """What it covers."""
    text = table_text(dismissal["declaration"]) if dismissal["declaration"] else dismissal["accepts"]
    return "\n".join(map(printable, text.split("\n")))


def incidents_text(report: dict[str, Any]) -> str:
    """The newest first."""
    dismissed = {one["incident"] for one in report["dismissals"]}
    lines = [
        incident_line(alert) + " (dismissed)" * (alert["roadwatch"]["incident"] in dismissed)
        for alert in reversed(report["alerts"])
    ]
    return "\n".join(lines) or "No incidents."


def incident_text(report: dict[str, Any]) -> str:
    """One incident in full."""
    (alert,) = report["alerts"]
    lines = [
        incident_line(alert),
        "",
        TextRenderer()(alert),
        "",
        printable(f"Evidence   {report['evidence'] or 'none'}"),
    ]
    for one in report["dismissals"]:
        if one["incident"] == alert["roadwatch"]["incident"]:
            lines += [f"Dismissed  for another {duration_text(one['seconds_left'])}:", "", dismissal_text(one)]
    return "\n".join(lines)
