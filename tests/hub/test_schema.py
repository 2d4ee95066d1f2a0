import gzip
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from roadwatch.errors import InputError
from roadwatch_hub.accounts.logins import Logins
from roadwatch_hub.fleet import incidents, mutes
from roadwatch_hub.store.database import Database
from roadwatch_hub.store.schema import migrate
from roadwatch_hub.store.tables import metadata
from roadwatch_hub.values import Paging
from support.hub import Rig, alert


def statements(db):
    """Alembic compares neither an index's condition nor a table's options. Constraints come in any order."""
    rows = db.exec_driver_sql("SELECT name, sql FROM sqlite_master WHERE tbl_name != 'alembic_version'")
    return {name: sorted(line.strip(", \t") for line in (sql or "").splitlines()) for name, sql in rows}


def test_the_migrations_give_the_declared_tables(rig, tmp_path):
    with rig.hub.read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
        if rig.hub.database.is_sqlite:
            assert db.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1
            with Database(tmp_path / "declared.sqlite").write() as declared:
                metadata.create_all(declared)
                assert statements(db) == statements(declared)


def test_a_stored_database_of_the_first_revision_opens_and_goes_on(tmp_path):
    stored = Path(__file__).with_name("data") / "hub-revision-1.sqlite.gz"
    (tmp_path / "hub.sqlite").write_bytes(gzip.decompress(stored.read_bytes()))
    rig = Rig(tmp_path)
    with rig.hub.read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
    found = incidents.get_incident(rig.hub, 1)
    assert (found.unit, found.group, found.status, len(found.timeline)) == ("rsu-1", "Ring road", "false", 3)
    assert mutes.list_mutes(rig.hub, Paging()).total == 1
    assert Logins(rig.hub).by_password("maria", "an example's password", "127.0.0.1")
    assert rig.send("rsu-1", alert("next")) == []
    assert incidents.get_incident(rig.hub, 7).status == "muted"


def test_a_newer_database_is_refused(rig):
    with rig.hub.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(InputError, match="newer roadwatch"):
        migrate(rig.hub.database)
