"""What units and the hub say to each other over MQTT. docs/reference/wire.md describes it.

Every message is one JSON object with an `event_type`, on a topic under TOPIC/HOST/. Neither end trusts the other, so
the types here say what an honest sender writes, and the reader checks.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal, NotRequired, TypedDict
from urllib.parse import unquote

from roadwatch.base.text import percent_encoded

MAX_MESSAGE_BYTES = 64 * 1024  # in either direction
PIECE_BYTES = 32 * 1024  # of a file, in one message
PIECES_AT_ONCE = 4  # that the hub sends for one `fetching` report
MAX_EVIDENCE_BYTES = 4 << 20
INCIDENT = re.compile(r"[0-9a-f]{8,32}")
SHA256 = re.compile(r"[0-9a-f]{64}")

# From a unit: the last level of the topic, by event type.
CHANNELS = {
    "alert": "alerts",
    "stats": "stats",
    "presence": "presence",
    "alive": "alive",  # a metered unit's sign of life, which holds nothing else
    "sightings": "sightings",
    "inventory": "inventory",
    "evidence": "evidence",
    "rollout": "rollout",
}
# To a unit. They lie a level deeper, so that a subscriber to TOPIC/+/+ hears only units.
TO_UNIT = "to-unit"
REQUESTS, PIECES = f"{TO_UNIT}/requests", f"{TO_UNIT}/pieces"

Kind = Literal["bundle", "declarations"]
MAX_ROLLOUT_BYTES: dict[Kind, int] = {"bundle": 16 << 20, "declarations": 256 * 1024}
ORDERS: dict[Kind, str] = {kind: f"{TO_UNIT}/{kind}" for kind in MAX_ROLLOUT_BYTES}  # retained, so a unit catches up
Step = Literal["try", "keep", "undo"]
RolloutState = Literal["fetching", "trial", "kept", "undone", "refused"]

ALIVE_SECONDS = 185  # between a metered unit's messages, at most
SILENT_SECONDS = 285


class Piece(TypedDict):
    sha256: str  # of the whole file
    size: int  # of the whole file
    offset: int
    data: str  # base64


class EvidenceRequest(TypedDict):
    """Under `request`, on REQUESTS."""

    evidence: str  # an incident's id


class EvidenceReply(TypedDict):
    """Under `evidence`: one for each piece of the file, or one with the error."""

    incident: str
    piece: NotRequired[Piece]
    error: NotRequired[str]


class Order(TypedDict):
    """Under `order`, on ORDERS. `try` installs the file so that `undo` can take it back, and `keep` ends that trial."""

    rollout: int
    step: Step
    sha256: str
    size: int


class RolloutReport(TypedDict):
    """Under `rollout`. One that is `fetching` asks for the pieces from `offset` on, each under `piece`, on PIECES."""

    rollout: int
    state: RolloutState
    offset: NotRequired[int]
    reason: NotRequired[str]  # why it refused


def topic(prefix: str, host: str, channel: str) -> str:
    return f"{prefix}/{percent_encoded(host)}/{channel}"


def sender_of(name: str, prefix: str) -> tuple[str, str] | None:
    """The host and the event type that a unit's topic stands for, or None for any other topic."""
    level, _, channel = name.removeprefix(f"{prefix}/").partition("/")
    host = unquote(level, errors="surrogateescape")
    # Only one spelling counts, or a unit with the account `%61` could speak as `a`.
    if host and name == topic(prefix, host, channel):
        return next(((host, kind) for kind, known in CHANNELS.items() if known == channel), None)
    return None


def message(event_type: str, body: Mapping[str, Any]) -> dict[str, Any]:
    return {"event_type": event_type, event_type: body}


def pieces_of(content: bytes, start: int = 0) -> Iterator[Piece]:
    digest = hashlib.sha256(content).hexdigest()
    for offset in range(start, len(content), PIECE_BYTES):
        data = base64.b64encode(content[offset : offset + PIECE_BYTES]).decode()
        yield Piece(sha256=digest, size=len(content), offset=offset, data=data)


def bytes_of(piece: Any, largest: int) -> bytes:
    """Raises ValueError unless it is a whole Piece of a file of at most `largest` bytes."""
    match piece:
        case {"sha256": str(digest), "size": int(size), "offset": int(offset), "data": str(data)}:
            content = base64.b64decode(data, validate=True)
            in_place = 0 <= offset < size <= largest and offset % PIECE_BYTES == 0
            if SHA256.fullmatch(digest) and in_place and len(content) == min(PIECE_BYTES, size - offset):
                return content
    raise ValueError("not a piece of a file")


def order_of(order: Any, kind: Kind) -> Order:
    """Raises ValueError unless it is an Order."""
    match order:
        case {"rollout": int(rollout), "step": "try" | "keep" | "undo", "sha256": str(digest), "size": int(size)}:
            if 0 <= rollout < 1 << 63 and SHA256.fullmatch(digest) and 0 < size <= MAX_ROLLOUT_BYTES[kind]:
                return Order(rollout=rollout, step=order["step"], sha256=digest, size=size)
    raise ValueError("not an order")


def silent_after(stats: Mapping[str, Any]) -> int:
    """The seconds with no message of any kind after which the sender of these statistics is silent."""
    match stats.get("unit"):
        case {"metered": False, "heartbeat_seconds": int(seconds)}:
            return 3 * min(max(seconds, 10), 3600)
    return SILENT_SECONDS


def kind_of_problem(text: str) -> str:
    """A problem of a unit's health without its figures, which change while the problem stays the same."""
    return re.sub(r"(?<!\w)\d[\d.,]*( (ms|s|min|h|days)\b)?", "", text)


def clock_error(booted_at: str, true_booted_at: str) -> timedelta:
    """What to add to the times in an event whose `clock_set` is false.

    It takes that event's `booted_at`, and that of any event with the same `boot_id` whose `clock_set` is true.
    """
    return datetime.fromisoformat(true_booted_at) - datetime.fromisoformat(booted_at)
