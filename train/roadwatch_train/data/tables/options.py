"""What a user can say about a table. It imports nothing heavy, so that --help stays quick."""

import argparse
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Reading:
    label_column: str | None = None
    benign_label: str | None = None
    ignore_clock: bool = False
    use_columns: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()


def add_table_options(parser: argparse.ArgumentParser, *, training: bool) -> None:
    add = parser.add_argument_group("tables").add_argument
    add("--label-column", metavar="NAME", help="default: a known table's own, or else Label or Class")
    add("--benign-label", metavar="TEXT", help="default: Benign or Normal, or 0 where the other label is 1")
    if not training:
        return
    add("--use-columns", type=_names, metavar="A,B", help="also train on these, such as a port or an added column")
    add("--ignore-columns", type=_names, metavar="A,B", help="do not train on these")
    add(
        "--all-columns",
        action="store_true",
        help="also train on added columns and those that the meter lacks; such models cannot run on packets",
    )
    add("--windows", action="store_true", help="derive per-source window features; for complete tables only")
    add("--ignore-clock", action="store_true", help="split as if the table had no times")


def reading_of(args: argparse.Namespace) -> Reading:
    return Reading(**{one.name: value for one in fields(Reading) if (value := getattr(args, one.name, None))})


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())
