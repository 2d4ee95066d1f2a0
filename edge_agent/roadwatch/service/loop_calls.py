"""Lets other threads have the capturing thread do something between two batches."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from roadwatch.errors import CheckError, InputError

T = TypeVar("T")

ANSWER_SECONDS = 10


class LoopCalls:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()

    def ask(self, function: Callable[[], T]) -> T:
        """Waits for the result. One that was not begun in time is never run."""
        outcome: Future[T] = Future()
        self._waiting.put((function, outcome))
        with suppress(TimeoutError):
            return outcome.result(ANSWER_SECONDS)
        if outcome.cancel():
            raise CheckError("the agent's capture loop does not answer")
        return outcome.result()

    def run_one(self) -> None:
        """On the capturing thread."""
        if self._waiting.empty():
            return
        function, outcome = self._waiting.get()
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function())
            except (OSError, InputError) as error:
                outcome.set_exception(error)
