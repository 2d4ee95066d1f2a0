"""For developers: `python -m roadwatch_hub.new_revision NUMBER "What changes"` drafts a migration from the tables."""

import sys
import tempfile
from pathlib import Path

from alembic import command

from roadwatch_hub import features  # noqa: F401  # it declares every table
from roadwatch_hub.store.database import Database
from roadwatch_hub.store.schema import alembic_config, migrate


def main(number: str, message: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder, "scratch.sqlite"))
        migrate(database)
        with database.write() as db:
            command.revision(alembic_config(db), message, autogenerate=True, rev_id=number)


if __name__ == "__main__":
    main(*sys.argv[1:])
