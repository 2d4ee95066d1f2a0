import pytest

from roadwatch_train.improve import pipeline, simulated

SCENES = "syn-scan", "small-scan", "loop-scan", "icmp-sweep", "ssh-guessing", "arp-spoofing", "browsing", "beacons"


@pytest.fixture
def few_scenes(monkeypatch):
    """The whole simulator takes most of a minute."""
    monkeypatch.setattr(simulated, "DEFAULT_SCENES", SCENES)
    monkeypatch.setattr(pipeline, "ATTACKS_PER_SCENE", 2)
    monkeypatch.setattr(pipeline, "ORDINARY_PER_SCENE", 2)
    monkeypatch.setattr("roadwatch_train.run.executors.cpu_count", lambda: 1)
