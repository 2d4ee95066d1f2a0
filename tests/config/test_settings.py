"""Holds the sample file and the reference page to the declared settings. A failure gives the text to put there."""

import json
import re
from dataclasses import MISSING
from pathlib import Path

import pytest

from roadwatch.base.setting import settings_of
from roadwatch.config import expected
from roadwatch.config.reader import SECTIONS, TOP_KEYS, load_config, parse_config
from roadwatch.config.settings import Config, Eve, Uplink
from roadwatch.install.paths import SYSTEM
from roadwatch.install.places import DATA
from roadwatch.meter.settings import MeterLimits

SAMPLE = (DATA / "roadwatch.toml").read_text()
PAGE = (Path(__file__).parents[2] / "docs/reference/configuration.md").read_text()
DECLARED = {"": TOP_KEYS, "expected": expected.KEYS} | {name: settings_of(kind) for name, kind in SECTIONS.items()}


def allowed(setting):
    """The range, in the words with which a value outside it is refused."""
    with pytest.raises(ValueError) as refusal:
        setting.check(None)
    return str(refusal.value).removesuffix(", without quotes")


def default_in_toml(setting):
    """None if the default cannot be written as a value."""
    is_unset = setting.default in (None, "", MISSING) or callable(setting.default)
    return None if is_unset else json.dumps(setting.default)


def sample_entry(key, setting):
    value = default_in_toml(setting) or "...  # an example"
    return f"# {setting.help}\n# Allowed: {allowed(setting)}.\n#{key} = {value}"


def page_row(key, setting):
    default = default_in_toml(setting)
    shown = f"`{default}`" if default else "required" if setting.default is MISSING else "not set"
    return f"| `{key}` | {shown} | {allowed(setting)} | {setting.help} |"


def by_section(text, heading):
    top, *rest = re.split(heading, text, flags=re.M)
    return {"": top} | dict(zip(rest[::2], rest[1::2], strict=True))


IN_SAMPLE = by_section(SAMPLE, r"^#?\[+(\w+)\]+$")
IN_PAGE = by_section(PAGE, r"^### `\[+(\w+)\]+`$")


def test_the_sample_and_the_page_have_no_section_that_is_not_declared():
    assert IN_SAMPLE.keys() | IN_PAGE.keys() <= DECLARED.keys()


@pytest.mark.parametrize("section", DECLARED)
def test_the_sample_gives_every_key_with_its_default_range_and_help(section):
    without_examples = re.sub(r" = .*  # an example", " = ...  # an example", IN_SAMPLE.get(section, ""))
    entries = re.findall(r"^(?:# .*\n)*#\w+ = .*", without_examples, re.M)
    wanted = [sample_entry(key, setting) for key, setting in DECLARED[section].items()]
    assert entries == wanted, f"systemd/roadwatch.toml needs, under [{section}]:\n" + "\n\n".join(wanted)


@pytest.mark.parametrize("section", DECLARED)
def test_the_page_gives_every_key_with_its_default_range_and_help(section):
    rows = re.findall(r"^\| `.*", IN_PAGE.get(section, ""), re.M)
    wanted = [page_row(key, setting) for key, setting in DECLARED[section].items()]
    assert rows == wanted, f"the reference page needs, under [{section}]:\n" + "\n".join(wanted)


def test_the_defaults_that_are_told_in_words_are_the_real_ones():
    assert f" in {SYSTEM.logs}." in settings_of(Eve)["path"].help
    for name, output in Config().outputs().items():
        if isinstance(output, Uplink):
            ports = f"The usual port is {output.TLS_PORT} with TLS and {output.PORT} without."
            assert ports in SAMPLE and ports in IN_PAGE[name]


def test_every_default_and_example_is_within_its_range():
    uncommented = re.sub(r"^#(?=\w+ = |\[\[)", "", SAMPLE, flags=re.M)
    assert len(parse_config(uncommented.encode(), "sample").expected) == 1
    examples = re.findall(r"```toml\n(.*?)```", PAGE, re.S)
    assert examples and all(parse_config(example.encode(), "page") != Config() for example in examples)


ON_BY_DEFAULT = ["site", "evidence", "journal", "eve"]  # each keeps to the unit's own disk


def test_by_default_nothing_listens_and_nothing_leaves():
    config = parse_config(SAMPLE.encode(), "sample")
    assert config == load_config() == parse_config(b"", "empty")
    assert [name for name in SECTIONS if getattr(getattr(config, name), "enabled", False)] == ON_BY_DEFAULT


def test_every_limit_can_be_configured_and_python_may_go_beyond_its_range():
    assert DECLARED["limits"].keys() == vars(MeterLimits()).keys()
    for value in (4, 1_000_000):
        assert set(vars(MeterLimits(**dict.fromkeys(DECLARED["limits"], value))).values()) == {value}
