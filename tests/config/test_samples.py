"""The shipped configurations for a cabinet and a bus."""

import re

import pytest

from roadwatch.config.reader import parse_config
from roadwatch.install.places import DATA
from roadwatch.site.declaration import check_classes


@pytest.mark.parametrize(("name", "metered"), [("cabinet.toml", False), ("bus.toml", True)])
def test_each_loads_as_it_is_and_with_its_suggestions(name, metered):
    text = (DATA / name).read_text()
    config = parse_config(text.encode(), name)
    check_classes(config.expected, [], name)
    assert (config.mqtt.metered, config.mqtt.rollouts, config.mqtt.username) == (metered, False, config.host)
    assert parse_config(re.sub(r"^#(?=\w+ = )", "", text, flags=re.M).encode(), name).mqtt.rollouts
