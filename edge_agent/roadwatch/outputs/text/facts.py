"""An alert's facts in words."""

from roadwatch.base.text import duration_text, printable
from roadwatch.events import Alert, Facts
from roadwatch.outputs.text.summary import counted

RANGES_SHOWN = 8


def worded_facts(alert: Alert) -> list[tuple[str, str]]:
    """Each with its label."""
    facts = alert["roadwatch"].get("facts", {})
    vlan = " inside ".join(map(str, reversed(alert.get("vlan", []))))
    owners = [f"{mac} for {address}" for address, mac in facts.get("rightful_macs", {}).items()]
    texts = {
        "Seen on": ", ".join(filter(None, [printable(alert.get("in_iface", "")), vlan and f"VLAN {vlan}"])),
        "Source's MAC": alert.get("ether", {}).get("src_mac") if "src_ip" in alert else None,
        "Rightful MAC": facts.get("rightful_mac") or ", ".join(owners),
        "Rate": _rate(facts),
        "Number of sources": _sources(facts.get("source_count", 0)),
        "Ports tried": _tried(facts),
        "Ports that answered": _answered(facts),
        "Login": _login(facts),
    }
    return [(label, text) for label, text in texts.items() if text]


def _rate(facts: Facts) -> str | None:
    if "packets_per_second" not in facts:
        return None
    packets, bits = facts["packets_per_second"], facts["bits_per_second"]
    scale, prefix = next(one for one in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")) if bits >= one[0] or not one[1])
    return f"up to {packets:,.10g} packets/s and {bits / scale:.3g} {prefix}bit/s"


def _sources(count: int) -> str | None:
    return None if count < 2 else f"about {count:,}" if count > 32 else str(count)


def _tried(facts: Facts) -> str | None:
    if "ports_tried" not in facts:
        return None
    ranges, count = facts["ports_tried"].split(",")[:RANGES_SHOWN], facts["port_count"]
    shown = sum(int(one.split("-")[-1]) - int(one.split("-")[0]) + 1 for one in ranges)
    text = ", ".join(ranges) + (" and others" if shown < count else "")
    return text if count == len(ranges) else f"{text} ({counted(count, 'port')})"


def _answered(facts: Facts) -> str | None:
    if "ports_answered" not in facts:
        return None
    return ", ".join(map(str, facts["ports_answered"])) or "none was seen to"


def _login(facts: Facts) -> str | None:
    if session := facts.get("session"):
        return (
            f"a guess may have succeeded: the session from {session['src_ip']} port {session['src_port']} at "
            f"{session['start'][11:19]}Z went on for {duration_text(session['seconds'])} and {session['bytes']:,} bytes"
        )
    return "no session was seen to last, as one would after a right guess" if "session_lasted" in facts else None
