"""The unit's side of its talk with a hub. Whoever holds the broker can send anything, so all that comes is checked."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from roadwatch import wire
from roadwatch.base.allowance import Allowance
from roadwatch.base.reading import read_at_most
from roadwatch.errors import InputError
from roadwatch.outputs.hub.metered import DAILY_BYTES
from roadwatch.outputs.hub.outbox import Message, Outbox

EVIDENCE_BYTES_A_DAY = 64 << 20
WAITING_REQUESTS = 16

Reply = Callable[[Mapping[str, Any]], None]


class Rollouts(Protocol):
    """Neither method may block."""

    def take_order(self, kind: wire.Kind, order: wire.Order | None, reply: Reply) -> None: ...

    def take_piece(self, piece: wire.Piece, content: bytes) -> None: ...


class Conversation:
    def __init__(self, evidence: Path, rollouts: Rollouts | None, *, metered: bool) -> None:
        self.outbox = Outbox(metered=metered)
        self._evidence, self._rollouts = evidence, rollouts
        daily = DAILY_BYTES["evidence"] if metered else EVIDENCE_BYTES_A_DAY
        self._allowance = Allowance(daily, daily)
        self._requested: deque[str] = deque(maxlen=WAITING_REQUESTS)
        self._replies: Iterator[wire.EvidenceReply] = iter(())

    def channels(self) -> list[str]:
        """To subscribe to."""
        return [wire.REQUESTS, *([wire.PIECES, *wire.ORDERS.values()] if self._rollouts else [])]

    def hear(self, channel: str, payload: bytes) -> None:
        with suppress(ValueError, RecursionError):
            self._hear(channel, json.loads(payload) if payload else None)

    def next_message(self) -> Message | None:
        """Evidence is read one file at a time, and only when nothing else waits."""
        if message := self.outbox.next():
            return message
        if (reply := next(self._replies, None)) is None and self._requested:
            self._replies = self._replies_about(self._requested.popleft())
            reply = next(self._replies)
        if reply:
            self.outbox.put(wire.message("evidence", reply))
        return self.outbox.next()

    def _hear(self, channel: str, message: Any) -> None:
        kind = next((kind for kind, orders in wire.ORDERS.items() if orders == channel), None)
        match message:
            case {"request": {"evidence": str(incident)}} if channel == wire.REQUESTS:
                if wire.INCIDENT.fullmatch(incident) and incident not in self._requested:
                    self._requested.append(incident)
            case {"piece": piece} if channel == wire.PIECES and self._rollouts:
                self._rollouts.take_piece(piece, wire.bytes_of(piece, max(wire.MAX_ROLLOUT_BYTES.values())))
            case {"order": order} if kind and self._rollouts:
                self._rollouts.take_order(kind, wire.order_of(order, kind), self.outbox.put)
            case None if kind and self._rollouts:  # the order is withdrawn
                self._rollouts.take_order(kind, None, self.outbox.put)

    def _replies_about(self, incident: str) -> Iterator[wire.EvidenceReply]:
        content = b""
        with suppress(InputError):
            content = read_at_most(self._evidence / f"{incident}.pcapng", wire.MAX_EVIDENCE_BYTES + 1)
        if not content:
            yield {"incident": incident, "error": "the unit has no evidence of this incident, or no longer keeps it"}
        elif len(content) > wire.MAX_EVIDENCE_BYTES:
            yield {"incident": incident, "error": "the evidence is too large to send; copy it from the unit"}
        elif not self._allowance.spend(len(content)):
            yield {"incident": incident, "error": "the unit has sent all the evidence that it may in a day; ask later"}
        else:
            yield from (wire.EvidenceReply(incident=incident, piece=piece) for piece in wire.pieces_of(content))
