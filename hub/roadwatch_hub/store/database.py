"""Connections to SQLite or PostgreSQL. There is one writer at a time, so a transaction may read and then write."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Select, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

from roadwatch_hub.store.tables import counters
from roadwatch_hub.values import Page, Paging, T

WRITER_LOCK = 0x726F6164  # PostgreSQL's advisory locks are named by a number
PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "mmap_size = 2147418112",  # counting a million incidents then copies no page
    "cache_size = -16384",  # KiB; a batch's changed pages fit
    "wal_autocheckpoint = 16384",  # pages; one that many batches change is then copied back once
    "journal_size_limit = 134217728",
)
# A prepared statement's one plan would not suit every filter, and compiling a plan takes longer than these queries do.
POSTGRESQL = {"connect_timeout": 10, "prepare_threshold": None, "client_encoding": "utf8", "options": "-c jit=off"}


class _HintingCompiler(SQLiteCompiler):
    def get_from_hint_text(self, table: Any, text: str | None) -> str | None:
        """SQLAlchemy leaves out SQLite's INDEXED BY."""
        return text


class Database:
    def __init__(self, place: Path | str) -> None:
        """`place` is SQLite's file, or PostgreSQL's URL."""
        self.is_sqlite = isinstance(place, Path)
        self._writer = threading.Lock()
        if isinstance(place, Path):
            if not place.exists():
                place.touch(0o600)  # it holds the passwords' hashes
            url, options = URL.create("sqlite", database=str(place)), {"timeout": 60, "isolation_level": None}
            self.engine = create_engine(url, connect_args=options, max_overflow=50, hide_parameters=True)
            event.listen(self.engine, "connect", _set_pragmas)
            self.engine.dialect.statement_compiler = _HintingCompiler
        else:
            url = make_url(place).set(drivername="postgresql+psycopg")
            self.engine = create_engine(url, connect_args=POSTGRESQL, pool_pre_ping=True, hide_parameters=True)

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads all tables as they were at one moment, while the writer goes on."""
        with self.read() as db:
            db.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield db

    @contextmanager
    def write(self, *, for_schema: bool = False) -> Iterator[Connection]:
        """One transaction, on disk when the block ends. Do not nest it, and wait for nothing inside it."""
        with self._writer, self.engine.begin() as db:
            if for_schema and self.is_sqlite:  # it changes a table by making it anew, which must not cascade
                db.detach()
                db.exec_driver_sql("PRAGMA foreign_keys = OFF")
            db.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({WRITER_LOCK})")
            yield db


def _set_pragmas(connection: Any, _record: Any) -> None:
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def insert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update` on either database."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Adds the rows, or sets the given columns of those whose primary key is there already."""
    if rows:
        statement = insert(db, table)
        changes = {name: statement.excluded[name] for name in rows[0] if not table.c[name].primary_key}
        db.execute(statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows)


def count_up(db: Connection, name: str, by: int) -> int:
    """Adds to a lasting counter, and returns its new value."""
    statement = insert(db, counters).values(name=name, value=by)
    adding = statement.on_conflict_do_update(index_elements=["name"], set_={"value": counters.c.value + by})
    return int(db.execute(adding.returning(counters.c.value)).scalar_one())


def page_of(db: Connection, query: Select[*tuple[Any, ...]], paging: Paging, model: type[T]) -> Page[T]:
    """One page of an ordered query whose columns are the model's fields."""
    total = db.execute(query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)).scalar_one()
    rows = db.execute(query.limit(paging.limit).offset(paging.offset)).mappings()
    return Page(total=total, items=[model(**row) for row in rows])


def counter_values(db: Connection) -> dict[str, int]:
    return dict(db.execute(select(counters)).all())
