"""Reads and writes many rows at once, for the intake, where SQLAlchemy's work on each row would outweigh the rest."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Result, Table

Row = dict[str, Any]


def dictionaries(result: Result[*tuple[Any, ...]]) -> list[Row]:
    names = list(result.keys())
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def insert_rows(db: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Each row gives every column."""
    if rows:
        names = table.c.keys()
        columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join([_mark(db)] * len(names))
        db.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({marks})", _values(db, table, names, rows))


def update_rows(db: Connection, table: Table, pairs: Sequence[tuple[Row, Row]]) -> None:
    """Takes each row as it was and as it is. Only what differs is set, which leaves most indexes alone."""
    [key], mark = table.primary_key.columns.keys(), _mark(db)
    by_changes = defaultdict(list)
    for before, after in pairs:
        if before != after:
            by_changes[tuple([name for name, value in before.items() if after[name] != value])].append(after)
    for names, rows in by_changes.items():
        changes = ", ".join(f'"{name}" = {mark}' for name in names)
        statement = f'UPDATE {table.name} SET {changes} WHERE "{key}" = {mark}'
        db.exec_driver_sql(statement, _values(db, table, [*names, key], rows))


def _mark(db: Connection) -> str:
    return "?" if db.dialect.name == "sqlite" else "%s"


def _values(db: Connection, table: Table, names: Sequence[str], rows: Sequence[Row]) -> list[tuple[Any, ...]]:
    columns = []
    for name in names:
        values = [row[name] for row in rows]
        convert = table.c[name].type.dialect_impl(db.dialect).bind_processor(db.dialect)
        columns.append(map(convert, values) if convert else values)
    return list(zip(*columns, strict=True))
