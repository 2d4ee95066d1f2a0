"""The heartbeat's figures as Prometheus metrics, gathered afresh for each scrape."""

import io
import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from roadwatch.base.text import printable
from roadwatch.config.settings import Metrics
from roadwatch.events import Stats
from roadwatch.outputs.delivery import Destination, OutputContext

GAUGES = {
    "active",
    "open",
    "healthy",
    "waiting",
    "up",
    "working",
    "own_traffic_only",
    "fallback",
    "rss_bytes",
    "cap_bytes",
    "ceiling",
    "peak",
    "lifted",
    "looking",
    "blind",
    "unjudged_ratio",
    "silent",
    "minutes",
    "stored_bytes",
    "judging",
    "learnt_seconds",
    "judges_in_seconds",
    "devices",
    "connections",
}
IN_BASE_UNITS = {"minutes": ("seconds", 60)}  # as Prometheus asks
CLIENT_SECONDS = 5


def create(settings: Metrics, context: OutputContext) -> Destination:
    port_is_ours = isinstance(context.in_use, Metrics) and context.in_use.port == settings.port
    return MetricsEndpoint(settings, context.stats, port_is_ours=port_is_ours)


def families(stats: Stats) -> Iterator[Metric]:
    """`stats.GROUP.NAME` becomes `roadwatch_GROUP_NAME`, so a new counter needs no change here."""
    yield GaugeMetricFamily("roadwatch_uptime_seconds", "stats.uptime", stats["uptime"])
    info = GaugeMetricFamily("roadwatch_info", "What is running", labels=["version", "bundle", "source"])
    info.add_metric([stats["version"], stats["bundle"]["id"], stats["bundle"]["source"]], 1)
    yield info
    for group, figures in stats.items():
        if isinstance(figures, dict):
            yield from _families(group, [figures], None)
    yield from _families("interface", stats["interfaces"], "name")
    yield from _families("expected", stats["expected"], "name")
    yield from _families("output", [{**one, "working": not one["error"]} for one in stats["outputs"]], "name")


def _families(group: str, rows: Sequence[Mapping[str, Any]], label: str | None) -> Iterator[Metric]:
    for name, value in rows[0].items() if rows else ():
        if isinstance(value, int | float):
            kind = GaugeMetricFamily if name in GAUGES else CounterMetricFamily
            metric, factor = IN_BASE_UNITS.get(name, (name, 1))
            family = kind(
                f"roadwatch_{group}_{metric}", f"The heartbeat's {group} {metric}", labels=[group] if label else []
            )
            for row in rows:
                family.add_metric([printable(row[label])] if label else [], factor * row[name])
            yield family


class MetricsEndpoint(Destination, Collector):
    open_means_working = True

    def __init__(self, settings: Metrics, stats: Callable[[], Stats], *, port_is_ours: bool = False) -> None:
        self._settings = settings
        self._stats = stats
        self._port_is_ours = port_is_ours
        self._test_alerts = 0
        self._server: _Server | None = None

    def check(self) -> None:
        _Server(self._settings.address, 0 if self._port_is_ours else self._settings.port).server_close()

    def open(self) -> None:
        registry = CollectorRegistry()
        registry.register(self)
        server = _Server(self._settings.address, self._settings.port)
        server.set_app(make_wsgi_app(registry))
        threading.Thread(target=server.serve_forever, name="metrics server", daemon=True).start()
        self._server = server

    def deliver(self, lines: Sequence[str]) -> None:
        self._test_alerts += json.loads(lines[0]).get("roadwatch", {}).get("test", False)

    def close(self) -> None:
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()

    def collect(self) -> Iterator[Metric]:
        yield from families(self._stats())
        yield CounterMetricFamily("roadwatch_test_alerts", "Sent by roadwatch test-alert", self._test_alerts)


class _Server(WSGIServer):
    """One client at a time: prometheus_client's own server starts a thread for each, without limit."""

    def __init__(self, address: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            super().__init__((address, port), _Handler)
        except OSError as error:
            raise OSError(f"cannot listen on {address}: {error.strerror}") from error

    def server_bind(self) -> None:
        # The inherited one looks up its own name in DNS.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients must not be able to fill the journal."""


class _Handler(WSGIRequestHandler):
    timeout = CLIENT_SECONDS

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def get_stderr(self) -> io.StringIO:
        return io.StringIO()
