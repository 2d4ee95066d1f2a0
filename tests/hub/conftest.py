import pytest

from support.hub import Rig


@pytest.fixture
def rig(tmp_path):
    made = Rig(tmp_path / "hub")
    yield made
    made.hub.database.engine.dispose()
