import json
import re
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadwatch.base.setting import settings_of
from roadwatch.config.expected import KEYS as DECLARATION_KEYS
from roadwatch.config.expected import MAX_ITEMS
from roadwatch.config.reader import MAX_BYTES, SECTIONS, TOP_KEYS, load_config, parse_config
from roadwatch.config.settings import Config
from roadwatch.decode.packet import IPV4_MAPPED, UDP
from roadwatch.errors import InputError
from roadwatch.site.declaration import MAX_DECLARATIONS, Declaration

KEYS = [("", key) for key in TOP_KEYS] + [(name, key) for name in SECTIONS for key in settings_of(SECTIONS[name])]
DECLARED = "[[expected]]\nname = 'a'\nfrom = ['192.0.2.1']\npackets_per_minute = 9\n"
SCALARS = st.booleans() | st.integers() | st.floats() | st.text("a1./:#\n\0é ", max_size=5)


def parse(text):
    return parse_config(text if isinstance(text, bytes) else text.encode(), "unit.toml")


def test_a_stored_configuration_of_format_1_opens_whole():
    path = Path(__file__).with_name("data") / "format-1.toml"
    config, written = load_config(path), tomllib.loads(path.read_text())
    del written["format"], written["expected"]
    read = json.loads(json.dumps(asdict(config), default=str))
    for name, value in written.items():
        assert value.items() <= read[name].items() if isinstance(value, dict) else value == read[name]
    assert config.mqtt.enabled and config.mqtt.tls and config.metrics.enabled
    source, target = IPV4_MAPPED | 0xC0000204, 0x20010DB8 << 96 | 1
    ranges = {"sources": (source, source + 1), "targets": (target, target), "ports": (UDP << 16 | 161, UDP << 16 | 162)}
    covered = {name: (one,) for name, one in ranges.items()}
    assert config.expected == (Declaration("fleet polling", 3000, classes=("Port Scan",), **covered),)


def test_a_filter_may_speak_of_vlans():
    assert parse("[capture]\nfilter = 'vlan 5 and tcp'").capture.filter == "vlan 5 and tcp"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("hots = 'a'", "unknown key 'hots'; did you mean host?"),
        ("[mqqt]", "did you mean mqtt?"),
        ("[mqtt]\nhost = 'a'", "'mqtt.host'; did you mean server?"),
        ("[capture]\ninterface = 'eth0'", "did you mean interfaces?"),
        ("filter = 'tcp'", "belongs under [capture]"),
        ("[limits]\nidle_timeout = 5", "the bundle fixes it"),
        ("[limits]\nflows = 0", "limits.flows must be a whole number from 1024"),
        ("[limits]\nflows = '4096'", "without quotes"),
        ("heartbeat_seconds = true", "heartbeat_seconds must be"),
        ("[capture]\ninterfaces = 'eth0'", "capture.interfaces must be a list"),
        ("[mqtt]\n[metrics]\n[mqtt]\nserver = 'a'", "line 3, column 6); put a section's keys under its one heading"),
        ("[eve]\npath = 'eve.json'", "absolute"),
        ("[mqtt]\nport = 1", "mqtt.server is missing"),
        ("[mqtt]\nserver = 'a'\ntopic = 'x/#'", "mqtt.topic"),
        ("[mqtt]\nserver = 'a'\ntls = false\nca_file = '/a'", "mqtt.ca_file is set, but TLS is off"),
        ("[mqtt]\nserver = 'a'\npassword_file = '/a'", "needs mqtt.username"),
        ("[syslog]\nserver = 'a'\nkey_file = '/a'", "needs syslog.cert_file"),
        ("[[eve]]", "eve must be a section"),
        ('host = "a\\nb"', "printable"),
        ("[expected]", "double brackets"),
        ("[[expect]]", "did you mean expected?"),
        (DECLARED + "[[expected]]\nname = 'b'", "[[expected]] number 2: from is missing"),
        (DECLARED.replace("packets_per_minute = 9", ""), "packets_per_minute is missing"),
        (DECLARED * 2, "number 2: an earlier one has the same name"),
        (DECLARED + "port = 161", "unknown key 'expected.port'; the keys are name, from, to, ports"),
        (DECLARED + "to = '192.0.2.2'", "expected.to must be a list"),
        (DECLARED + "to = []", "a list of 1 to 1024 items"),
        (DECLARED + f"to = {['::1'] * (MAX_ITEMS + 1)}", "a list of 1 to 1024 items"),
        (DECLARED + "to = ['::1', 'manager.example']", "item 2 is an IP address or prefix, and not a name"),
        (DECLARED + "to = ['192.0.2.7/24']", "a prefix whose host bits are 0"),
        (DECLARED + "ports = [161]", '"udp/161"'),
        (DECLARED + "ports = ['tcp/90-80']", "/FIRST-LAST up to 65535"),
        (DECLARED + "ports = ['udp/65536']", "up to 65535"),
        (DECLARED.replace("192.0.2.1", "00:00:00:00:00:00"), "not the all-zero MAC"),
        (DECLARED.replace("192.0.2.1", "02:00:00:00:00:01") + "ports = ['tcp']", "ARP and V2X frames"),
        (DECLARED * (MAX_DECLARATIONS + 1), "at most 64 [[expected]] tables"),
        ("format = 2", "format must be 1"),
        ("\nhost = rsu", "line 2"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("host = 'a'".encode("utf-16"), "save it as UTF-8"),
        ("#" * (MAX_BYTES + 1), "at most 256 KiB"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_faults_are_refused_by_name(text, complaint):
    with pytest.raises(InputError, match=f"^unit.toml: .*{re.escape(complaint)}"):
        parse(text)


@pytest.mark.parametrize("line", ["password = 'hunter2'", "password_file = 'hunter2'", "server = 'u:hunter2@b'"])
def test_a_misplaced_secret_is_not_repeated(line):
    with pytest.raises(InputError) as refusal:
        parse(f"[mqtt]\n{line}")
    assert "hunter2" not in str(refusal.value)


def test_a_file_saved_on_windows_means_the_same():
    text = "host = 'é'\n[capture]\nfilter = '''\ntcp or\n udp'''\n"
    assert parse(text.replace("\n", "\r\n").encode("utf-8-sig")) == parse(text)
    assert parse(text).capture.filter == "tcp or udp"


def test_an_endless_file_is_refused():
    with pytest.raises(InputError, match="at most"):
        load_config("/dev/zero")


@given(st.sampled_from(KEYS), SCALARS | st.lists(SCALARS, max_size=2))
def test_any_value_is_taken_or_refused_cleanly(place, value):
    section, key = place
    try:
        config = parse(f"{f'[{section}]' if section else ''}\n{key} = {json.dumps(value)}")
    except InputError as error:
        assert key in str(error) or "not valid TOML" in str(error) or "server is missing" in str(error)
    else:
        assert isinstance(config, Config)


@given(st.sampled_from(list(DECLARATION_KEYS)), st.lists(SCALARS | st.text("tcp10:./%-", max_size=9), max_size=2))
def test_any_declaration_is_taken_or_refused_cleanly(key, value):
    others = [line for line in DECLARED.splitlines() if not line.startswith(key)]
    try:
        config = parse("\n".join([*others, f"{key} = {json.dumps(value)}"]))
    except InputError as error:
        assert f"expected.{key} must be" in str(error) or "not valid TOML" in str(error)
    else:
        assert len(config.expected) == 1
