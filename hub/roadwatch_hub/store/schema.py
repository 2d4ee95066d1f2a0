"""Brings a database to the present schema."""

from roadwatch_hub.store.database import Database
from roadwatch_hub.store.tables import metadata


def migrate(database: Database) -> None:
    with database.write() as db:
        metadata.create_all(db)
