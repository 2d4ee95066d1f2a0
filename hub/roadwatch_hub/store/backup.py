"""A backup is one SQLite file, whichever database the hub uses, so it also moves a hub from one to the other."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DatabaseError

from roadwatch.base.atomic import sync_folder
from roadwatch.base.file_kinds import FileKind
from roadwatch.errors import InputError
from roadwatch_hub.store.database import Database
from roadwatch_hub.store.schema import migrate
from roadwatch_hub.store.tables import metadata

MARK = b"rwhb"  # SQLite's application id, in the file's header. A hub's own database lacks it.
MARK_OFFSET = 68
ROWS_AT_ONCE = 200  # some hold whole files
BACKUP = FileKind("a hub's backup", lambda file: file.read(MARK_OFFSET + len(MARK))[MARK_OFFSET:] == MARK)


def back_up(database: Database, path: Path) -> None:
    """The hub may go on running."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: is a pipe or a device; name a file to write")
    with BACKUP.replacing(path) as draft:
        copy = Database(draft)
        try:
            migrate(copy)
            with copy.read() as db:
                db.exec_driver_sql("PRAGMA journal_mode = MEMORY")  # one file, which a read-only disk can serve
                db.exec_driver_sql(f"PRAGMA application_id = {int.from_bytes(MARK)}")
            with database.snapshot() as source, copy.write() as target:
                _copy_rows(source, target)
        finally:
            copy.engine.dispose()
        with draft.open("rb") as file:
            os.fsync(file.fileno())
    sync_folder(path.parent)


@contextmanager
def opened_backup(path: Path, scratch: Path) -> Iterator[Database]:
    """A checked copy at the present schema. The backup itself is only read."""
    with path.open("rb") as file:
        if not BACKUP.matches(file):
            raise InputError(f"{path}: is not {BACKUP.name}")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        copy = Database(shutil.copyfile(path, Path(folder, "backup.sqlite")))
        try:
            _check(copy, path)
            migrate(copy)
            yield copy
        finally:
            copy.engine.dispose()


def replace_rows(backup: Database, target: Connection) -> None:
    for table in reversed(metadata.sorted_tables):
        target.execute(table.delete())
    with backup.read() as source:
        _copy_rows(source, target)
    if target.dialect.name == "postgresql":  # which does not notice the ids that it was handed
        for table in metadata.sorted_tables:
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                target.execute(select(func.setval(sequence, func.max(column))))


def _check(copy: Database, path: Path) -> None:
    try:
        with copy.read() as db:
            verdict = db.exec_driver_sql("PRAGMA quick_check(1)").scalar()
    except DatabaseError as error:
        verdict = str(error.orig)
    if verdict != "ok":
        raise InputError(f"{path}: is damaged or cut short ({verdict})")


def _copy_rows(source: Connection, target: Connection) -> None:
    for table in metadata.sorted_tables:
        rows = source.execute(select(table).order_by(*table.primary_key).execution_options(yield_per=ROWS_AT_ONCE))
        for some in rows.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in some])
