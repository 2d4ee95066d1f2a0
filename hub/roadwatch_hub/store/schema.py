"""Brings a database to the present schema, in one transaction."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from roadwatch.errors import InputError
from roadwatch_hub.store.database import Database


def migrate(database: Database) -> None:
    scripts = ScriptDirectory.from_config(alembic_config(None))
    with database.read() as db:
        revision = MigrationContext.configure(db).get_current_revision()
    if revision not in (None, *(script.revision for script in scripts.walk_revisions())):
        raise InputError(f"the database is from a newer roadwatch (revision {revision}); upgrade this one")
    if revision != scripts.get_current_head():
        with database.write(for_schema=True) as db:
            command.upgrade(alembic_config(db), "head")


def alembic_config(db: Connection | None) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config
