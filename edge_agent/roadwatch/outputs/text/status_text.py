"""The agent's status, for a person."""

from typing import Any

from roadwatch.base.budgets import MIB
from roadwatch.base.text import duration_text, printable
from roadwatch.events import Stats
from roadwatch.outputs.text.incident_text import dismissal_line, incident_line
from roadwatch.outputs.text.site_text import site_lines
from roadwatch.outputs.text.summary import blind_spots, seen


def status_text(status: dict[str, Any]) -> str:
    stats: Stats = status["stats"]
    health, capture, memory = stats["health"], stats["capture"], stats["memory"]
    cap = f" of {memory['cap_bytes'] / MIB:.0f} MiB" if memory["cap_bytes"] else ""
    rows = {
        "Problem": health["problems"],
        "Note": health["notes"],
        "Bundle": [f"{stats['bundle']['id']} ({stats['bundle']['source']})"],
        "Watching": [f"{one['name']}: {one['state']}, {one['packets']:,} packets" for one in stats["interfaces"]],
        "Seen": seen(stats),
        "Blind": blind_spots(stats),
        "Site": site_lines(stats["site"]) if "site" in stats else ["not being learnt"],
        "Sample": [_sample(stats["sample"])] if "sample" in stats else [],
        "Dropped": [f"{capture['kernel_drops']:,} of {capture['kernel_packets']:,} packets, by the kernel"],
        "Outputs": [
            f"{one['name']}: {one['sent']:,} sent, {one['waiting']:,} waiting, {one['dropped']:,} lost"
            for one in stats["outputs"]
        ],
        "Memory": [f"{memory['rss_bytes'] / MIB:.0f} MiB{cap}"],
        "Incidents": [incident_line(alert) for alert in reversed(status["recent"])] or ["none"],
        "Dismissed": list(map(dismissal_line, status.get("dismissals", []))),
    }
    verdict = "healthy" if health["healthy"] else "NOT HEALTHY"
    lines = [
        f"roadwatch {stats['version']} on {status['host']} is {verdict}; running for {duration_text(stats['uptime'])}"
    ]
    lines += [
        f"{'' if number else label:<10} {text}" for label, texts in rows.items() for number, text in enumerate(texts)
    ]
    return "\n".join(map(printable, lines))


def _sample(counts: dict[str, int]) -> str:
    if not counts["minutes"]:
        return "none stored yet; it is written once an hour"
    return f"{duration_text(60 * counts['minutes'])} of traffic, in {counts['stored_bytes'] / MIB:.1f} MiB"
