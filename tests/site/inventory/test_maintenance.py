"""A transfer on a new port, from a host that logs in to the device and from one that does not."""

from functools import cache

import numpy as np
import pytest

from benchmarks.site_baseline import connection
from support.cabinet import DAY, HOUR, LEARNT, MINUTE, UNIT, calls, later, learnt_from, on_link, ordinary, started
from support.captures import START
from support.traffic import address

MANAGER, POLLER = "192.0.2.50", "192.0.2.60"


@cache
def managed():
    visits = np.arange(HOUR / 2, LEARNT, DAY / 4)
    return learnt_from(
        on_link([*ordinary(0, LEARNT), *calls(MANAGER, UNIT, 22, visits), *calls(POLLER, UNIT, 80, visits)])
    )


@pytest.mark.parametrize(
    ("client", "minutes", "classes"),
    [(MANAGER, 8, set()), (MANAGER, 15, {"New Connection"}), (POLLER, 8, {"New Connection", "Anomaly"})],
)
def test_only_a_short_transfer_from_a_host_that_logs_in_is_maintenance(client, minutes, classes):
    times = LEARNT + 600 + np.arange(0, minutes * MINUTE, 0.05)
    packets = later(connection(address(client), address(UNIT), (42_000, 3600), times, 1400))
    packets["time"] += START
    assert {alert["roadwatch"]["class"] for alert in started(managed()).feed_packets(packets)} == classes
