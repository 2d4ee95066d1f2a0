"""How scenes are declared and found."""

import importlib
import sys

import pytest

from roadwatch_train.simulate import catalog, scenes
from roadwatch_train.simulate.scenes import attacks

TRIAL = """
from roadwatch_train.simulate.scenes import scene

@scene(ipv4_only=True)
def trial_flood(net, rng):
    pass
"""


def test_a_scene_in_a_new_module_follows_the_others_that_are_trained_on(tmp_path, monkeypatch):
    (tmp_path / "trial.py").write_text(TRIAL)
    monkeypatch.setattr(attacks, "__path__", [*attacks.__path__, str(tmp_path)])
    monkeypatch.setattr(scenes, "DECLARED", dict(scenes.DECLARED))
    importlib.invalidate_caches()
    found = catalog.find_scenes()
    del sys.modules[f"{attacks.__name__}.trial"]
    cabinets = [name for name in found if name.startswith("cabinet-")]
    assert list(found) == [*catalog.DEFAULT_SCENES, "trial-flood", "demo", "fleet-polling", *cabinets]
    assert found["trial-flood"].ipv4_only


def test_two_scenes_cannot_share_a_name():
    def slowloris(net, rng):
        pass

    with pytest.raises(ValueError, match="two scenes are called slowloris"):
        scenes.scene()(slowloris)
