import argparse
import csv
import logging
import sys
from collections import Counter
from pathlib import Path

from roadwatch.base.text import csv_text
from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import load_bundle
from roadwatch.models.scoring import answer_names
from roadwatch.models.table_scores import inputs_of, score_rows
from roadwatch.tables.columns import identifying_places
from roadwatch.tables.reader import open_table

log = logging.getLogger("roadwatch")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="CSV, gzipped or not, or Parquet; - is standard input"
    )
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="in place of the packaged bundle")


def run(args: argparse.Namespace) -> int:
    bundle = load_bundle(args.model, for_tables=True)
    manifest, names = bundle.manifest, answer_names(bundle.manifest)
    shown = [csv_text(name) for name in names]
    out, counts = csv.writer(sys.stdout, lineterminator="\n"), Counter[int]()
    with open_table(args.table, inputs_of(manifest)) as table:
        identifiers = identifying_places(table.names)
        out.writerow(["line", *identifiers, "class", "score", "anomaly_score"])
        for lines, identities, inputs in table.batches(list(identifiers.values())):
            values = bundle.as_metered(inputs)
            answers, scores = (column.tolist() for column in score_rows(bundle, values))
            counts.update(answers)
            numbers = ([f"{one:.6f}" for one in column] for column in (scores, bundle.anomaly(values)[:, 0].tolist()))
            out.writerows(
                zip(lines, *map(_as_text, identities), map(shown.__getitem__, answers), *numbers, strict=True)
            )
    for name, count in table.cells.zeroed.items():
        log.warning("%s: %s infinite or missing values were taken as 0, as in training", name, f"{count:,}")
    if manifest.rules.dialect != NATIVE and not manifest.table:
        log.info("these scores hold only if the table's flows were cut as %s cuts them", manifest.rules.dialect)
    tally = (f"{count:,} {names[answer]}" for answer, count in counts.most_common())
    log.info("%s", ", ".join([f"{counts.total():,} rows", *tally]))
    return 0


def _as_text(cells: list[str]) -> list[str]:
    """One look at a whole column shows that addresses and numbers need no care."""
    joined = "".join(cells)
    is_harmless = joined.isprintable() and not any(sign in joined for sign in "=+-@")
    return cells if is_harmless else [csv_text(cell) for cell in cells]
