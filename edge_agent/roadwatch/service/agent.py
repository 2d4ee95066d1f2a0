"""The live agent.

One thread captures and detects, and waits for nothing but packets. Whatever is slow (outputs, files, compiling a
filter, loading a bundle) happens on others, which hand it the result to apply between two batches.
"""

import logging
import select
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from roadwatch.base import memory
from roadwatch.base.text import printable
from roadwatch.capture.live.ring import BLOCK_TIMEOUT_MS
from roadwatch.control import ControlServer
from roadwatch.detector import Detector
from roadwatch.errors import CheckError, InputError
from roadwatch.events import Alert, Stats, StatsEvent, stats_event
from roadwatch.install.bundle_store import ChosenBundle, installed_bundle, store_state
from roadwatch.outputs.delivery import OutputContext
from roadwatch.outputs.disk_heartbeats import DiskHeartbeats
from roadwatch.outputs.fanout import Fanout, Plan
from roadwatch.outputs.marked_alert import marked_alert
from roadwatch.outputs.own_traffic import OwnTraffic
from roadwatch.service.configuration import (
    Options,
    Setup,
    keep_as_last_good,
    note_orderly_stop,
    read_setup,
    setup_by_hand,
    unattended_setup,
)
from roadwatch.service.evidence_store import EvidenceStore
from roadwatch.service.incidents.requests import Capturing, IncidentRequests
from roadwatch.service.interface_watcher import InterfaceWatcher
from roadwatch.service.loop_calls import LoopCalls
from roadwatch.service.notify import Notifier
from roadwatch.service.ring_reader import RingReader
from roadwatch.service.rollouts import Rollouts, installer_of, rolled_out_declarations
from roadwatch.service.sample_store import SampleStore
from roadwatch.service.site_keeper import SiteKeeper
from roadwatch.service.stats import StatsCollector
from roadwatch.service.steady_clock import SteadyClock, wall_clock
from roadwatch.site.declaration import all_in_force

TICK_MS = 100
PERIODIC_SECONDS = 1.0
STORE_SECONDS = 0.5  # between two looks at the bundles on disk

log = logging.getLogger(__name__)


class Agent:
    def __init__(self, options: Options, signals: set[int]) -> None:
        """`signals` gathers those that arrive: SIGHUP reloads, and any other stops the agent."""
        self._signals = signals
        self._options = options
        self._notifier = Notifier()
        self._loop_calls = LoopCalls()
        self._changing = threading.Lock()
        self._clock = clock = SteadyClock()
        self._incidents = IncidentRequests(options.layout, clock, keeps=not options.print_only)
        self._problems: dict[str, str] = {}  # by what they concern
        self._heartbeat_due = time.monotonic()
        self._on_disk = DiskHeartbeats()

        self._own = OwnTraffic()
        stats = partial(self._loop_calls.ask, self._stats)
        state, logs = options.layout.state, options.layout.logs
        installer = installer_of(options, supervised=self._notifier.supervised)
        rollouts = Rollouts(state / "rollouts", installer, self.load_declarations)
        self._outputs = Fanout(
            OutputContext(state, logs, options.style, self._own, stats, self._lose_stdout, options.print_only, rollouts)
        )
        self._rolled_out = rolled_out_declarations(options.layout, self._problems)
        self._chosen = installed_bundle(options.layout)
        self._setup = self._first_setup()
        self._interfaces = InterfaceWatcher()
        self._announce_bundle()
        memory.tidy_after_loading()  # before the tables are made, or it would add to the peak
        self._detector = Detector(
            self._chosen.bundle, screen=self._own.hide, is_own=self._own.owns, **self._detection()
        )
        self._sample = SampleStore(options.layout.sample)
        site_folder = None if options.print_only else options.layout.site
        self._site = SiteKeeper(site_folder, self._detector, self._loop_calls, self._outputs.send)
        self._evidence = EvidenceStore(options.layout.evidence)
        self._configure_stores()
        self._reader = RingReader(self._interfaces.ring, self._detector, clock)
        self._collector = StatsCollector(self._interfaces, self._own, self._detector, self._outputs, clock)
        plan = self._outputs.plan(self._setup.config)
        if options.config and not self._notifier.supervised:
            try:
                self._outputs.check(plan)
            except InputError as error:
                raise InputError(f"{options.config}: {error}") from error
        self._interfaces.configure(self._setup.config.capture, self._setup.programs)
        self._outputs.apply(plan)

    def run(self) -> None:
        requests = {
            **{"status": self.status, "reload": self.reload, "bundle": self.load_bundle, "test": self.test_alert},
            **{"site": self._site.listing, "forget": self._site.forget},
            **self._incidents.handlers,
        }
        self._site.begin(self._setup.config.site.enabled)
        self._incidents.start(Capturing(self._loop_calls, self._detector, self._publish, self._redeclare))
        control = None if self._options.print_only else ControlServer(self._options.layout.socket, requests)
        threading.Thread(target=self._follow_store, name="bundles", daemon=True).start()
        memory.tidy_after_loading()
        self._notifier.tell(READY=1)
        log.info("ready")
        try:
            self._loop()
        finally:
            self._notifier.tell(STOPPING=1)
            if control:
                control.close()
            with ExitStack() as last:  # one that fails must not keep the others from saving
                last.callback(lambda: self._outputs.close(crashed=sys.exception() is not None))
                for store in (self._incidents, self._site, self._evidence, self._sample):
                    last.callback(store.close)
                self._finish()
        if self._notifier.supervised and "configuration" not in self._problems:  # or the next start must doubt it too
            note_orderly_stop(self._options.layout)

    # Requests, which run on other threads

    def status(self) -> dict[str, Any]:
        return self._loop_calls.ask(lambda: self._heartbeat() | self._incidents.status())

    def test_alert(self) -> dict[str, str | None]:
        alert = marked_alert(self._setup.config.host, self._chosen.bundle.id, wall_clock())
        return self._outputs.test(self._clock.mark(alert))

    def reload(self) -> None:
        with self._changing:
            try:
                # Run by hand on an empty file, it has nothing to lose.
                former = self._setup.content if self._setup.content or self._notifier.supervised else None
                setup = read_setup(self._options, self._chosen.bundle, former)
                plan = self._outputs.plan(setup.config)
                self._outputs.check(plan)
                self._loop_calls.ask(lambda: self._apply(setup, plan))
            except (InputError, CheckError, OSError) as error:
                self._refuse_configuration(error, self._setup)
                raise InputError(str(error)) from error
            self._problems.pop("configuration", None)
            self._site.configure(setup.config.site.enabled)
            if self._notifier.supervised:
                keep_as_last_good(setup, self._options.layout)
            log.info("configuration reloaded")
        self.load_bundle()  # a key may have been withdrawn
        self.load_declarations()

    def load_declarations(self) -> None:
        with self._changing:
            former, self._rolled_out = self._rolled_out, rolled_out_declarations(self._options.layout, self._problems)
            if self._rolled_out != former:
                self._loop_calls.ask(self._redeclare)

    def load_bundle(self) -> dict[str, Any]:
        with self._changing:
            chosen = installed_bundle(self._options.layout, self._chosen)
            self._loop_calls.ask(lambda: self._swap(chosen))
            memory.tidy_after_loading()
            return {"id": chosen.bundle.id, "source": chosen.source, "refusals": chosen.refusals}

    def _follow_store(self) -> None:
        """`update` and `rollback` ask for their change to be loaded, unless they are killed first."""
        while True:
            time.sleep(STORE_SECONDS)
            if not self._changing.locked() and store_state(self._options.layout) != self._chosen.store:
                with suppress(InputError, CheckError, OSError):  # it is tried again
                    self.load_bundle()

    def _reload_on_signal(self) -> None:
        with suppress(InputError, CheckError):  # already logged
            self.reload()

    def _lose_stdout(self) -> None:
        self._signals.add(signal.SIGPIPE)

    # The capturing thread

    def _loop(self) -> None:
        poller = select.poll()
        poller.register(self._interfaces.ring, select.POLLIN)
        poller.register(self._interfaces.monitor, select.POLLIN)
        period = min(PERIODIC_SECONDS, (self._notifier.watchdog_seconds or 60) / 3)
        periodic_due = 0.0
        while self._signals <= {signal.SIGHUP}:
            self._publish(self._reader.step())
            if time.monotonic() >= periodic_due:
                periodic_due = time.monotonic() + period
                self._run_periodic_tasks()
            self._answer_calls()
            if self._interfaces.monitor.fileno() in dict(poller.poll(TICK_MS)) or "capture" in self._problems:
                self._follow_interfaces()

    def _answer_calls(self) -> None:
        if signal.SIGHUP in self._signals and not self._changing.locked():
            self._signals.remove(signal.SIGHUP)
            threading.Thread(target=self._reload_on_signal, daemon=True).start()
        self._loop_calls.run_one()

    def _follow_interfaces(self) -> None:
        try:
            self._interfaces.follow_changes()
            self._problems.pop("capture", None)
        except OSError as error:
            self._problems["capture"] = f"cannot follow a change of interfaces: {error}"

    def _run_periodic_tasks(self) -> None:
        now = time.monotonic()
        if self._reader.has_progressed() and self._notifier.watchdog_seconds:
            self._notifier.tell(WATCHDOG=1)
        self._collector.note_losses()
        self._collector.sample_if_due()
        if now >= self._heartbeat_due:
            self._heartbeat_due = now + self._setup.config.heartbeat_seconds
            memory.return_freed_memory()  # a replaced bundle is freed only when its last incident has ended
            heartbeat = self._heartbeat()
            self._outputs.send(heartbeat, to_disk=self._on_disk.is_due(heartbeat["stats"], self._setup.config, now))
            self._notifier.tell(STATUS=printable("; ".join(heartbeat["stats"]["health"]["problems"]) or "healthy"))

    def _publish(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            self._incidents.history.note(self._clock.mark(alert))
            self._outputs.send(alert)

    def _apply(self, setup: Setup, plan: Plan) -> None:
        self._interfaces.configure(setup.config.capture, setup.programs)  # first, as the only step that can fail
        self._setup = setup
        self._outputs.apply(plan)
        self._publish(self._detector.reconfigure(self._chosen.bundle, **self._detection()))
        self._configure_stores()
        self._heartbeat_due = 0

    def _detection(self) -> dict[str, Any]:
        config = self._setup.config
        expected = all_in_force(config.expected, self._rolled_out, self._incidents.declarations)
        return config.detection() | {"expected": expected}

    def _redeclare(self) -> None:
        self._publish(self._detector.reconfigure(self._chosen.bundle, **self._detection()))
        self._heartbeat_due = 0

    def _swap(self, chosen: ChosenBundle) -> None:
        before, self._chosen = self._chosen, chosen
        if (chosen.digest, chosen.refusals) != (before.digest, before.refusals):
            self._publish(self._detector.reconfigure(chosen.bundle, **self._detection()))
            self._announce_bundle()
            self._heartbeat_due = 0

    def _finish(self) -> None:
        self._interfaces.ring.watch([], {}, promiscuous=False)
        time.sleep(2.5 * BLOCK_TIMEOUT_MS / 1000)  # for the last block
        while True:
            self._publish(self._reader.step())
            if not self._reader.busy:
                break
        self._publish(self._detector.finish())
        self._outputs.send(self._heartbeat())
        self._interfaces.close()

    def _first_setup(self) -> Setup:
        if not self._notifier.supervised:
            return setup_by_hand(self._options, self._chosen.bundle)
        setup, refusal = unattended_setup(self._options, self._chosen.bundle, self._outputs)
        if refusal:
            self._refuse_configuration(refusal, setup)
        return setup

    def _configure_stores(self) -> None:
        self._detector.sample_into(self._sample.sink() if self._setup.config.sample.enabled else None)
        keeps_evidence = self._setup.config.evidence.enabled and not self._options.print_only
        self._detector.evidence_into(self._evidence.sink() if keeps_evidence else None)
        has_hub = self._setup.config.mqtt.enabled and self._setup.config.mqtt.hub
        self._detector.sightings_into((lambda event: self._outputs.send(self._clock.mark(event))) if has_hub else None)

    def _refuse_configuration(self, error: Exception, kept: Setup) -> None:
        instead = "the one before is" if kept.content else "the defaults are"
        self._problems["configuration"] = f"the configuration was refused, so {instead} in use: {error}"
        log.error("%s", self._problems["configuration"])

    def _announce_bundle(self) -> None:
        for problem in self._chosen.problems:
            log.error("%s", problem)
        log.info("using the %s bundle, %s", self._chosen.source, self._chosen.bundle.id)

    def _heartbeat(self) -> StatsEvent:
        return self._clock.mark(stats_event(self._stats(), wall_clock(), self._setup.config.host))

    def _stats(self) -> Stats:
        sample = self._sample if self._setup.config.sample.enabled else None
        problems = [*self._problems.values(), *self._evidence.problems(), *self._site.problems]
        problems += self._incidents.problems()
        stats = self._collector.stats(self._chosen, sample, problems)
        stats["health"]["notes"] += self._site.notes
        return stats | {"evidence": self._evidence.counters(), "unit": self._setup.config.unit_stats()}
