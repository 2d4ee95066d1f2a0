import itertools

import pytest

from roadwatch_hub.settings import Settings
from support import hub_servers
from support.hub import Rig

_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgresql_server():
    if not hub_servers.POSTGRESQL:
        pytest.skip("needs PostgreSQL's server: apt-get install postgresql")
    with hub_servers.postgresql() as url:
        yield url


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database(request):
    """The setting `database`, for an empty one of each kind."""
    if request.param == "sqlite":
        return ""
    return hub_servers.new_database(request.getfixturevalue("postgresql_server"), f"hub{next(_numbers)}")


@pytest.fixture
def rig(tmp_path, database):
    made = Rig(tmp_path / "hub", Settings(database=database))
    yield made
    made.hub.database.engine.dispose()
