"""The schema of events."""

import subprocess
import sys
from types import UnionType
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import pytest

from roadwatch.config.reader import parse_config
from roadwatch.detector import Detector
from roadwatch.events import Alert, Details, StatsEvent, stats_event
from roadwatch.evidence.facts import Findings
from roadwatch.models.bundle import load_bundle
from roadwatch.outputs.marked_alert import marked_alert
from roadwatch.service.incidents.history import History
from roadwatch.service.steady_clock import SteadyClock
from support.made_up_evidence import row, scored
from support.traffic import CLIENT, SERVER, arp, in_order, spoofed_syns, tcp, udp


def fits(value, kind):
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        fields = get_type_hints(kind)
        has_its_keys = kind.__required_keys__ <= value.keys() <= fields.keys()
        return has_its_keys and all(fits(value[name], fields[name]) for name in value)
    if origin is Literal:
        return value in parts
    if origin is UnionType:
        return any(fits(value, part) for part in parts)
    if origin is list:
        return isinstance(value, list) and all(fits(item, *parts) for item in value)
    if origin is dict:
        return all(fits(name, parts[0]) and fits(item, parts[1]) for name, item in value.items())
    return isinstance(value, int | float if kind is float else kind)


def test_events_have_the_fields_of_the_schema_and_no_others():
    config = parse_config(b"[[expected]]\nname = 'a'\nfrom = ['192.0.2.99']\npackets_per_minute = 9", "")
    detector = Detector(load_bundle(), **config.detection())
    packets = in_order(
        [tcp(port / 50, CLIENT, 50000, f"10.0.0.{port % 2}", port, "S", window=1024) for port in range(1, 201)],
        spoofed_syns(10, 2000, 1000),
        [udp(20 + number / 10, "192.0.2.99", 5000, SERVER, 5001) for number in range(50)],
        [arp(30 + number / 4, 0xC + (number > 0), "10.1.0.1", "10.1.0.2", reply_to=5) for number in range(60)],
    )
    packets["tenant"][:100], packets["tunnel"]["kind"][:100] = 1 << 63, 2
    alerts = [*detector.feed_packets(packets), *detector.finish(), SteadyClock().mark(marked_alert("unit", "model", 0))]
    Findings(0, {}, "eth0", [7], 0).add_to(alerts[0])
    sweeps = [(1000 * turn + host / 10, f"10.0.0.{host}") for turn in range(3) for host in range(40)]
    alerts += scored([row(seconds, "Ping Sweep", dst=host) for seconds, host in sweeps])
    (history := History(None)).note(alerts[0])
    alerts += history.left_open()
    assert [alert for alert in alerts if not fits(alert, Alert)] == []
    assert set().union(*alerts) == get_type_hints(Alert).keys()
    assert set().union(*(alert["roadwatch"] for alert in alerts)) >= get_type_hints(Details).keys() - {"sources"}
    assert fits(stats_event(detector.counters(), detector.stamp, "unit"), StatsEvent)
    assert not fits(alerts[0] | {"src_port": "80"}, Alert)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("roadwatch.events", {"onnxruntime", "numpy"}), ("roadwatch.outputs.text.terminal", {"onnxruntime"})],
)
def test_reading_events_loads_no_model(module, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert set(loaded.split()) & {module, *unwanted} == {module}
