import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from roadwatch.install.paths import Layout

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# As the commands do before they load numpy. The last digits of a fit depend on its threads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

pytest.register_assert_rewrite("support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def layout():
    with tempfile.TemporaryDirectory(prefix="rw") as root:  # short, for Unix sockets
        yield Layout(Path(root))


@pytest.fixture
def signals_handled(request):
    for number in (signal.SIGINT, signal.SIGHUP):  # a test run in the background inherits them ignored
        former = signal.signal(number, signal.default_int_handler)
        request.addfinalizer(lambda number=number, former=former: signal.signal(number, former))


@pytest.fixture(scope="session")
def scan():
    """Frames of refused connections to many ports."""
    link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    frames = []
    for port in range(1, 151):
        frames.append(link / IP(src="10.0.0.9", dst="10.0.0.1") / TCP(sport=40000 + port, dport=port, flags="S"))
        frames.append(link / IP(src="10.0.0.1", dst="10.0.0.9") / TCP(sport=port, dport=40000 + port, flags="RA"))
    return [bytes(frame) for frame in frames]
