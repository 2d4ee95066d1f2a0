import argparse
import logging
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import Bundle, load_bundle
from roadwatch.models.scoring import answer_names
from roadwatch.models.table_scores import inputs_of, score_rows
from roadwatch.tables.cells import csv_lines
from roadwatch.tables.columns import identifying_places
from roadwatch.tables.reader import Batch, open_table
from roadwatch.tables.writer import csv_cell

THREADS = 2  # for the models, which take about twice as long as reading and writing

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
        for batch, (found, *scores) in _scored(bundle, table.batches(list(identifiers.values()))):
            counts.update(answers := found.tolist())
            classes = list(map(shown.__getitem__, answers))
            lines = np.fromiter(batch.lines, np.uint64)
            sys.stdout.write(csv_lines([lines, *map(_as_cells, batch.texts), classes, *scores]).decode())
    for name, count in table.cells.zeroed.items():
        log.warning("%s: %s infinite or missing values were taken as 0, as in training", name, f"{count:,}")
    if manifest.rules.dialect != NATIVE and not manifest.table:
        log.info("these scores hold only if the table's flows were cut as %s cuts them", manifest.rules.dialect)
    tally = (f"{count:,} {names[answer]}" for answer, count in counts.most_common())
    log.info("%s", ", ".join([f"{counts.total():,} rows", *tally]))
    return 0


def _scored(bundle: Bundle, batches: Iterable[Batch]) -> Iterator[tuple[Batch, list[NDArray[Any]]]]:
    """In order, each with its answers, scores and anomaly scores. The models run while the next batches are read."""

    def score(batch: Batch) -> tuple[Batch, list[NDArray[Any]]]:
        values = bundle.as_metered(batch.values)
        return batch, [*score_rows(bundle, values), bundle.anomaly(values)[:, 0]]

    with ThreadPoolExecutor(THREADS) as pool:
        waiting = deque[Future[tuple[Batch, list[NDArray[Any]]]]]()
        for batch in batches:
            waiting.append(pool.submit(score, batch))
            if len(waiting) > THREADS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _as_cells(texts: list[str]) -> list[str]:
    """One look at a whole column shows that addresses and numbers need no care."""
    joined = "".join(texts)
    is_harmless = joined.isprintable() and not any(sign in joined for sign in '=+-@,"')
    return texts if is_harmless else list(map(csv_cell, texts))
