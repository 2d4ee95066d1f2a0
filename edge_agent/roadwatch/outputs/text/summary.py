"""The detector's statistics, for a person."""

from roadwatch.base.text import printable
from roadwatch.events import ExpectedStats, Stats

_UNSCORED = {"ignored_packets": "of protocols that it does not know", "lone_packets": "alone in their flows"}


def summary(stats: Stats) -> str:
    return "\n".join([*_blindness(stats), *seen(stats), *blind_spots(stats)])


def _blindness(stats: Stats) -> list[str]:
    if "blindness" not in stats or not stats["blindness"]["blind"]:
        return []
    reasons = [f"    - {printable(reason)}" for reason in stats["blindness"]["reasons"]]
    return ["BLIND: most of the traffic could not be judged, so attacks may have been missed.", *reasons]


def seen(stats: Stats) -> list[str]:
    decoder, flow, rows, radio = stats["decoder"], stats["flow"], stats["rows"], stats["v2x"]
    incidents = counted(stats["incidents"]["total"], "incident")
    lines = [f"{incidents} in {counted(decoder['pkts'], 'packet')} and {counted(flow['total'], 'flow')}."]
    if radio["frames"]:
        types = ", ".join(f"{count:,} {name}" for name, count in stats["v2x_messages"].items())
        lines.append(f"V2X: {counted(radio['frames'], 'frame')} ({types}).")
    for prefix, label in (("invalid_", "Packets that could not be decoded"), ("skipped_", "Packets not examined")):
        reasons = {name.removeprefix(prefix): count for name, count in decoder.items() if name.startswith(prefix)}
        if listed := [f"{count:,} ({reason.replace('_', ' ')})" for reason, count in reasons.items() if count]:
            lines.append(f"{label}: {', '.join(listed)}.")
    if listed := [f"{flow[name]:,} {reason}" for name, reason in _UNSCORED.items() if flow.get(name)]:
        lines.append(f"Packets that a model of CICFlowMeter's features does not see: {', '.join(listed)}.")
    if rows["shed"] or flow["evicted"]:
        shed, evicted = counted(rows["shed"], "row"), counted(flow["evicted"], "flow")
        lines.append(f"Sampled under load: {shed} shed, {evicted} evicted.")
    return [*lines, *map(_expected, stats["expected"])]


def blind_spots(stats: Stats) -> list[str]:
    lines = []
    if not stats["anomaly"]["looking"]:
        cause = (
            "the site's ranges are still being learnt" if "site" in stats else "the bundle has no baseline of this site"
        )
        lines.append(f"Unknown kinds of attack are not being looked for: {cause}.")
    if anonymous := stats["v2x"]["anonymous"]:
        lines.append(
            f"Senders cannot be told apart in {counted(anonymous, 'V2X frame')} with no source address, "
            "so V2X Sybil and a single station's V2X Flood cannot be detected there."
        )
    return lines


def _expected(counts: ExpectedStats) -> str:
    extent = f"{counted(counts['packets'], 'packet')}, {counted(counts['rows_excused'], 'row')} excused"
    if counts["packets_over"]:
        verdict = f"and {counts['packets_over']:,} OVER its ceiling{', so it is lifted for now' * counts['lifted']}"
    else:
        verdict = f"{counts['peak'] / counts['ceiling']:.0%} of its ceiling"
    return f'Expected "{printable(counts["name"])}": {extent}; at most {counts["peak"]:,} in a minute, {verdict}.'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
