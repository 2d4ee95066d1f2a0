"""Has the language model write in the background, so that no request waits for it. Drafts are kept in memory only."""

import logging
import threading
from collections.abc import Iterable
from itertools import chain
from typing import Literal

from pydantic import BaseModel, Field

from roadwatch_hub.summaries.model import Draft, EndpointError, LanguageModel
from roadwatch_hub.summaries.plain import Account
from roadwatch_hub.values import T

MAX_DRAFTS, MAX_WAITING = 2000, 100
RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class Summary(BaseModel):
    plain: str = Field(description="Made from the facts alone.")
    fuller: str | None = Field(default=None, description="Written by a language model. It may be wrong.")
    state: Literal["off", "waiting", "written", "discarded", "failing"] = Field(
        default="off", description="Of the fuller one."
    )


class Writer:
    """A draft belongs to the very facts that it was written from. When they change, another is written."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._drafts: dict[str, Draft] = {}
        self._waiting: dict[str, None] = {}  # the most wanted last
        self._failed_at: float | None = None

    def summary(self, account: Account) -> Summary:
        """Answers at once, and puts what is missing first in line."""
        with self._lock:
            if draft := self._drafts.get(account.facts):
                if draft.fault:
                    return Summary(plain=account.summary, state="discarded")
                return Summary(plain=account.summary, fuller=draft.text, state="written")
            _put_last(self._waiting, account.facts, None, MAX_WAITING)
            return Summary(plain=account.summary, state="waiting" if self._failed_at is None else "failing")

    def write_next(self, now: float, otherwise: Iterable[Account]) -> None:
        """`otherwise` is what to write ahead, if no reader is waiting."""
        if self._failed_at is not None and now < self._failed_at + RETRY_SECONDS:
            return
        with self._lock:
            waiting = list(reversed(self._waiting))
        wanted = chain(waiting, (account.facts for account in otherwise))
        facts = next((one for one in wanted if one not in self._drafts), None)
        if facts is None:
            return
        try:
            draft = self._model.draft(facts)
        except EndpointError as error:
            if self._failed_at is None:
                log.warning("the endpoint for summaries failed, and will be tried each minute: %s", error)
            self._failed_at = now
            with self._lock:
                self._waiting.pop(facts, None)  # so that facts which it cannot take hold up no others
            return
        with self._lock:
            self._failed_at = None
            self._waiting.pop(facts, None)
            _put_last(self._drafts, facts, draft, MAX_DRAFTS)


def _put_last(kept: dict[str, T], key: str, value: T, most: int) -> None:
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > most:
        del kept[next(iter(kept))]
