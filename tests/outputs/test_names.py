"""Names stay text in every output."""

import json
import re

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from roadwatch import wire
from roadwatch.config.settings import Metrics
from roadwatch.outputs.destinations.journal import one_line
from roadwatch.outputs.destinations.metrics import MetricsEndpoint, families
from roadwatch.outputs.destinations.syslog import message
from roadwatch.outputs.marked_alert import marked_alert
from roadwatch.outputs.text.terminal import eve_line
from support.alerts import NAME, SHOWN, alert

AWKWARD = 'a b/+#"\\\n\0é\x1b[2J'


def test_host_names_in_syslog_and_topics():
    line = eve_line(marked_alert(f"{NAME}/\0", "model", 0))
    header = rb"<\d+>1 \S+ [!-~]{1,255} roadwatch - alert - "
    assert json.loads(re.fullmatch(header + rb"([ -~]+)", message(line, "local0"))[1]) == json.loads(line)
    assert re.fullmatch(r"fleet/[\w%]+/alerts", wire.topic("fleet", f"{NAME}/\0", "alerts"), re.ASCII)


def test_interface_and_declaration_names_in_a_scrape():
    stats = {"uptime": 1, "version": "1", "bundle": {"id": "a", "source": "b"}, "outputs": []}
    stats |= {"expected": [{"name": NAME, "rows": 1}]}
    registry = CollectorRegistry()
    registry.register(MetricsEndpoint(Metrics(), lambda: stats | {"interfaces": [{"name": NAME, "up": True}]}))
    families = {one.name: one for one in text_string_to_metric_families(generate_latest(registry).decode())}
    assert [sample.labels for sample in families["roadwatch_interface_up"].samples] == [{"interface": SHOWN}]
    assert [sample.labels for sample in families["roadwatch_expected_rows"].samples] == [{"expected": SHOWN}]


def test_names_stay_text_in_every_output():
    line = alert(host=AWKWARD)
    header = rb"<133>1 2023-11-14T22:13:20\.000000\+00:00 [!-~]{1,255} roadwatch - alert - "
    assert json.loads(re.fullmatch(header + rb"([ -~]+)", message(line, "local0"))[1])["host"] == AWKWARD
    assert re.fullmatch(r"fleet/[\w%]+/alerts", wire.topic("fleet", AWKWARD, "alerts"), re.ASCII)

    event = json.loads(line)
    event["roadwatch"] |= {"class": AWKWARD, "reasons": [{"text": AWKWARD}]}
    assert one_line(event).isprintable()

    stats = {
        "uptime": 1,
        "version": "1",
        "bundle": {"id": "a", "source": "b"},
        "outputs": [],
        "expected": [{"name": AWKWARD, "packets": 1}],
    }
    samples = [
        one
        for family in families(stats | {"interfaces": [{"name": 'a"\n\udcff', "up": True}]})
        for one in family.samples
    ]
    assert samples[-1].labels["expected"].isprintable()
    assert (samples[-2].name, samples[-2].labels) == ("roadwatch_interface_up", {"interface": 'a"\\n\\udcff'})
