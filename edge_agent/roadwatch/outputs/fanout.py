"""Hands each event to every output that is on. An output's module, and so its library, is loaded only when it is."""

import importlib
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from roadwatch.config.settings import MAX_SPOOL_MIB, Config, Eve, Output, Uplink
from roadwatch.errors import InputError
from roadwatch.events import Event, OutputStats
from roadwatch.outputs.console import STDOUT, is_journal
from roadwatch.outputs.delivery import DeliveryWorker, Destination, OutputContext, describe
from roadwatch.outputs.queues.output_queue import OutputQueue
from roadwatch.outputs.queues.safekeeping import Keeper, Safekeeping
from roadwatch.outputs.queues.spool import Spool
from roadwatch.outputs.text.terminal import eve_line

CLOSE_SECONDS = 3  # for deliveries; as long again for the spools, and for the reserves
FINISH_SECONDS = 1
TEST_SECONDS = 20
BY_HAND = "stdout"  # the journal output's name outside systemd
FOR_HUB = {"sightings", "inventory"}  # types of event that are neither spooled nor printed


class PlannedOutput(NamedTuple):
    settings: Any
    host: str
    destination: Destination
    spool: Spool | None = None


Plan = dict[str, PlannedOutput]  # by name


def has_stored(state: Path, name: str) -> bool:
    """Whether an earlier run left a reserve, a count of losses or a spooled alert for this output."""
    return any(state.glob(f"{name}.*")) or any(state.glob(f"spool/{name}/*"))


class Fanout:
    def __init__(self, context: OutputContext) -> None:
        self._context = context
        self._in_use: Plan = {}
        self._queues: dict[str, OutputQueue] = {}
        self._workers: dict[str, DeliveryWorker] = {}  # kept when turned off, so that no two ever share a spool
        self._safekeeping = Safekeeping()
        self._inventory: Mapping[str, Any] | None = None  # the latest, for an output that is turned on later
        self._is_clock_set = False
        if not context.print_only:
            self._open_stored()

    def plan(self, config: Config) -> Plan:
        """The outputs of a configuration, for `apply`. Those whose settings are the same stay connected."""
        plan = {}
        for section, settings in config.outputs().items():
            by_hand = section == "journal" and not is_journal(STDOUT)  # it then always prints
            if by_hand or settings.enabled:
                name = BY_HAND if by_hand else section
                plan[name] = self._planned(section, name, settings, config.host)
        return plan

    def check(self, plan: Plan) -> None:
        """Raises InputError if an output that is new or changed, or any credentials, cannot work."""
        for name, output in plan.items():
            if output is not self._in_use.get(name) or output.spool is not None:
                try:
                    output.destination.check()
                except OSError as error:
                    raise InputError(f"[{name}] {describe(error)}") from error

    def apply(self, plan: Plan) -> None:
        for output in plan.values():
            if output.spool is not None:
                output.spool.mib = output.settings.spool_mib
        for name, queue in self._queues.items():
            if name not in self._workers and (name in plan or len(queue) or queue.dropped):
                self._workers[name] = DeliveryWorker(name, queue, plan[name].destination if name in plan else None)
        for name, worker in self._workers.items():
            worker.redirect(plan[name].destination if name in plan else None)
        former, self._in_use = self._in_use, plan
        for name, output in plan.items():
            if self._inventory and output is not former.get(name):
                output.destination.offer(self._inventory)

    def send(self, event: Event | Mapping[str, Any], *, to_disk: bool = True) -> None:
        if event["event_type"] in FOR_HUB:
            self._offer(event)
            return
        if event.get("clock_set") and not self._is_clock_set:  # certificates may now be in date
            self._is_clock_set = True
            for worker in self._workers.values():
                worker.retry_now()
        line, heartbeat = eve_line(cast(Event, event)), event["event_type"] == "stats"
        for name, worker in self._workers.items():
            if name in self._in_use:
                if to_disk or not self._in_use[name].destination.is_on_disk:
                    worker.queue.put(line, heartbeat=heartbeat)
            elif heartbeat:
                worker.queue.mark_drops_reported()  # through the others

    def test(self, event: Event) -> dict[str, str | None]:
        """Send an alert, wait for it to arrive, and give each output's failure if it had one."""
        tries = [(worker, worker.failures, worker.queue.put(eve_line(event))) for worker in self._active()]
        for worker, _, _ in tries:
            worker.retry_now()
        deadline = time.monotonic() + TEST_SECONDS
        outcomes = {}
        for worker, failures, number in tries:
            while worker.queue.holds(number) and worker.failures == failures and time.monotonic() < deadline:
                time.sleep(0.02)
            waiting = worker.queue.holds(number)
            outcomes[worker.name] = (worker.report()["error"] or "no answer yet") if waiting else None
        return outcomes

    def reports(self) -> list[OutputStats]:
        """Of the outputs that are on, and of those that are off but have alerts waiting or lost."""
        off = [worker for name, worker in self._workers.items() if name not in self._in_use]
        shown = [*self._active(), *(worker for worker in off if len(worker.queue) or worker.queue.dropped)]
        return [worker.report() for worker in shown]

    def lost_earlier(self, name: str) -> int:
        """How many of an output's dropped alerts were lost before this start."""
        keeper = self._safekeeping.keepers.get(name)
        return keeper.lost_earlier if keeper else 0

    def close(self, *, crashed: bool = False) -> None:
        for worker in self._workers.values():
            worker.stop(crashed=crashed)
        self._wait_for_each(DeliveryWorker.join, CLOSE_SECONDS)
        for worker in self._workers.values():
            worker.redirect(None)  # one with a long backlog must still finish in good order
        self._wait_for_each(DeliveryWorker.join, FINISH_SECONDS)
        self._wait_for_each(lambda worker, seconds: worker.queue.flush(seconds), CLOSE_SECONDS)
        self._safekeeping.close(CLOSE_SECONDS)

    def _offer(self, event: Mapping[str, Any]) -> None:
        if event["event_type"] == "inventory":
            self._inventory = event
        for output in self._in_use.values():
            output.destination.offer(event)

    def _wait_for_each(self, wait: Callable[[DeliveryWorker, float], None], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for worker in self._workers.values():
            wait(worker, deadline - time.monotonic())

    def _active(self) -> list[DeliveryWorker]:
        return [self._workers[name] for name in self._in_use]

    def _open_stored(self) -> None:
        """Whatever an earlier run left must show, whether or not its output is still on."""
        for name, settings in (Config().outputs() | {BY_HAND: Output()}).items():
            if has_stored(self._context.state, name):
                self._queue_of(name, settings)

    def _queue_of(self, name: str, settings: Output) -> OutputQueue:
        if name not in self._queues:
            state = self._context.state
            # Until `apply` gives a spool its size, it must drop nothing.
            queue = Spool(state / "spool" / name, MAX_SPOOL_MIB) if isinstance(settings, Uplink) else OutputQueue()
            if not self._context.print_only:
                reserves = isinstance(settings, Uplink | Eve)
                self._safekeeping.keepers[name] = Keeper(name, queue, state, reserves=reserves)
            self._queues[name] = queue
        return self._queues[name]

    def _planned(self, section: str, name: str, settings: Output, host: str) -> PlannedOutput:
        old = self._in_use.get(name)
        if old and old.settings == settings and (old.host == host or not old.destination.uses_host):
            return old
        queue = self._queue_of(name, settings)
        context = replace(self._context, host=host, in_use=old.settings if old else None)
        destination = importlib.import_module(f"roadwatch.outputs.destinations.{section}").create(settings, context)
        return PlannedOutput(settings, host, destination, queue if isinstance(queue, Spool) else None)
