"""The pages' words for states, times and amounts."""

from datetime import UTC, datetime

from markupsafe import Markup

from roadwatch.outputs.text.summary import counted
from roadwatch_hub.values import DAY, HOUR, iso

UNIT_STATES = {
    "silent": ("Silent", "Stopped reporting without warning. Check its power and its link."),
    "blind": ("Blind", "Running, but cannot judge most of its traffic."),
    "unhealthy": ("Unhealthy", "Watching, but reports a problem."),
    "healthy": ("Healthy", "Watching, with no problem."),
    "off": ("Switched off", "Was stopped in good order."),
}
PERIOD_STATES = UNIT_STATES | {"unknown": ("Unknown", "The hub was not running.")}
STATUSES = {
    "new": "New",
    "acknowledged": "Acknowledged",
    "muted": "Muted",
    "real": "Closed as real",
    "false": "Closed as false",
}
SEVERITIES = {1: "High", 2: "Medium", 3: "Low"}
STEPS = {
    "open": "The unit reported it",
    "update": "The unit reported more",
    "close": "The unit reported its end",
    "acknowledge": "acknowledged it",
    "comment": "commented",
    "real": "closed it as real",
    "false": "closed it as false",
    "reopen": "opened it again",
}
ROLES = {
    "viewer": "sees the fleet, and changes nothing",
    "operator": "also judges incidents, and changes mutes and groups",
    "admin": "also starts rollouts, and manages users and tokens",
}
ROLLOUT_STATES = {  # each with its colour and what it means
    "trial": ("On trial", "info", "A few units try it first. If they stay well for {watch}, it goes to the rest."),
    "spreading": ("Spreading", "info", "It is going to the rest, and is kept if they stay well for {watch}."),
    "done": ("Done", "good", "Units keep it. One that was away gets it when it comes back."),
    "rolled back": ("Rolled back", "warn", "It was halted, and units that had it go back to what they had."),
}
MEMBER_STATES = {
    "waiting": ("Not sent", ""),
    "ordered": ("Offered", ""),
    "fetching": ("Fetching", "info"),
    "trial": ("On trial", "info"),
    "kept": ("Installed", "good"),
    "undone": ("Went back", "warn"),
    "refused": ("Refused", "bad"),
    "superseded": ("Took a later one", ""),
}
DEVICE_ROLES = {"router": "Router", "dhcp": "Hands out addresses", "steady": "Talks steadily"}
MUTE_HOURS = {1: "1 hour", 8: "8 hours", 24: "1 day", 168: "1 week", 720: "30 days", 2160: "90 days"}


def span(seconds: float) -> str:
    for unit, length in (("day", DAY), ("hour", HOUR), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(max(seconds, 0)), "second")


def utc(seconds: float, layout: str = "%-d %b %Y, %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(layout)


def moment(seconds: float) -> Markup:
    """The script turns it into the reader's own time."""
    return Markup('<time datetime="{}">{}</time>').format(iso(int(seconds)), utc(seconds))


def ago(seconds: float, now: float) -> Markup:
    gap = abs(now - seconds)
    rough = "1 minute" if gap < 120 else span(gap)
    text = "just now" if gap < 60 else f"{rough} ago" if seconds < now else f"in {rough}"
    return Markup('<time class="ago" datetime="{}" title="{}">{}</time>').format(iso(int(seconds)), utc(seconds), text)


def percent(share: float | None) -> str:
    """Rounded down, so that 100% means that nothing was missed."""
    return "-" if share is None else f"{int(share * 1000 + 1e-6) / 10:g}%"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def short(name: str) -> str:
    """So that one unit cannot push the others out of a list."""
    return name if len(name) <= 64 else f"{name[:63]}…"
