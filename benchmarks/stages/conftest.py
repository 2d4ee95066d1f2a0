"""Each stage's input, made ahead of time by the stages before it from the simulated traffic of `roadwatch bench`."""

from functools import cache

import pytest

from roadwatch.bench import workloads
from roadwatch.capture.files import read_frames
from roadwatch.capture.frames import Frames
from roadwatch.meter.batch import join_rows
from roadwatch.meter.decode import Decoder
from roadwatch.meter.dialects import create_meter
from roadwatch.meter.settings import MeterLimits
from roadwatch.models.bundle import load_bundle
from roadwatch.models.scoring import find_evidence


@pytest.fixture(scope="session")
def bundle():
    return load_bundle()


@pytest.fixture(scope="session")
def capture_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    return cache(lambda name: workloads.write(folder / f"{name}.pcap", getattr(workloads, name)()))


@pytest.fixture(scope="session", params=["ordinary", "flood"])
def capture(request, capture_of):
    return capture_of(request.param)


@pytest.fixture(scope="session")
def frames(capture):
    return [Frames(memoryview(bytes(data)), records.copy()) for data, records, *_ in read_frames([capture])]


@pytest.fixture(scope="session")
def packets(frames):
    decoder = Decoder()
    return [decoder.decode(batch).copy() for batch in frames]


@pytest.fixture(scope="session")
def rows(bundle, capture_of):
    """Of floods, scans and ordinary flows."""
    batches = []
    decoder, meter = (
        Decoder(),
        create_meter(bundle.manifest.rules, MeterLimits(), lambda rows: batches.append(rows.copy())),
    )
    for batch in read_frames([capture_of("attacks")]):
        meter.feed(decoder.decode(batch))
    meter.finish()
    return join_rows(batches)


@pytest.fixture(scope="session")
def evidence(bundle, rows):
    return find_evidence(bundle, rows)
