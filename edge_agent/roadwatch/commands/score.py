import argparse
import logging
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import load_bundle
from roadwatch.models.scoring import answer_names
from roadwatch.models.table_scores import inputs_of, score_rows
from roadwatch.tables.cells import csv_lines
from roadwatch.tables.columns import identifying_places
from roadwatch.tables.reader import open_table
from roadwatch.tables.writer import csv_cell

log = logging.getLogger("roadwatch")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="CSV, gzipped or not, or Parquet; - is standard input"
    )
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="in place of the packaged bundle")


def run(args: argparse.Namespace) -> int:
    bundle = load_bundle(args.model, for_tables=True)
    manifest, names = bundle.manifest, answer_names(bundle.manifest)
    shown, counts = _as_cells(names), Counter[int]()
    with open_table(args.table, inputs_of(manifest)) as table:
        identifiers = identifying_places(table.names)
        print("line", *identifiers, "class", "score", "anomaly_score", sep=",")
        for batch in table.batches(list(identifiers.values())):
            values = bundle.as_metered(batch.values)
            found, scores = score_rows(bundle, values)
            counts.update(answers := found.tolist())
            lines, classes = np.fromiter(batch.lines, np.uint64), list(map(shown.__getitem__, answers))
            texts, anomalies = map(_as_cells, batch.texts), bundle.anomaly(values)[:, 0]
            sys.stdout.write(csv_lines([lines, *texts, classes, scores, anomalies]).decode())
    for name, count in table.cells.zeroed.items():
        log.warning("%s: %s infinite or missing values were taken as 0, as in training", name, f"{count:,}")
    if manifest.rules.dialect != NATIVE and not manifest.table:
        log.info("these scores hold only if the table's flows were cut as %s cuts them", manifest.rules.dialect)
    tally = (f"{count:,} {names[answer]}" for answer, count in counts.most_common())
    log.info("%s", ", ".join([f"{counts.total():,} rows", *tally]))
    return 0


def _as_cells(texts: list[str]) -> list[str]:
    """One look at a whole column shows that addresses and numbers need no care."""
    joined = "".join(texts)
    is_harmless = joined.isprintable() and not any(sign in joined for sign in '=+-@,"')
    return texts if is_harmless else list(map(csv_cell, texts))
