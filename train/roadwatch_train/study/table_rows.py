"""Labelled tables as an experiment."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from roadwatch_train.data.dataset import Role
from roadwatch_train.data.tables.cleaning import clean
from roadwatch_train.data.tables.options import Reading
from roadwatch_train.data.tables.reading import read_tables
from roadwatch_train.study.protocol.experiment import Experiment
from roadwatch_train.study.protocol.presets import Protocol

log = logging.getLogger("roadwatch")


def experiment_on(paths: Sequence[Path], reading: Reading, protocol: Protocol, *, windows: bool) -> Experiment:
    log.info("reading the tables")
    least_rows = None if windows else math.ceil((protocol.max_rows or 0) / protocol.shares[0])
    data = clean(read_tables(paths, reading, least_rows=least_rows, seed=protocol.seed), with_windows=windows)
    sampled = f", drawn from {sum(file['rows'] for file in data.files):,}" if data.source["unsampled"] else ""
    log.info("%s: %s rows%s, %d classes", data.source["title"], f"{len(data.labels):,}", sampled, len(data.classes))
    if dropped := data.audit.dropped():
        log.warning("dropped %s", "; ".join(dropped))
    experiment = Experiment.prepare(data, protocol)
    for why, names in _left_out(experiment).items():
        log.info("not trained on, since each %s: %s", why, ", ".join(names))
    if Role.ADDED not in protocol.roles and data.names(Role.ADDED):
        log.info("--use-columns or --all-columns trains on added columns, but such a model cannot run on packets")
    return experiment


def _left_out(experiment: Experiment) -> dict[str, list[str]]:
    """By reason. The meter's own columns are the report's to list, since there can be hundreds."""
    data, reasons = experiment.data, defaultdict(list)
    for entry in data.audit.entries:
        if entry["action"] == "left out" and entry["what"].startswith("column "):
            reasons[entry["why"].removeprefix("it ")].append(entry["what"].removeprefix("column "))
    columns = {column.name: column for column in data.columns if column.role not in (Role.METERED, Role.UNMETERED)}
    used = {columns[name].group for name in experiment.columns.features if name in columns}
    for entry in experiment.columns.left_out:
        if column := columns.get(entry["column"]):
            name = column.name if column.category is None or column.group in used else column.group
            reasons[entry["why"]].append(data.source["spellings"].get(name, name))
    return {why: list(dict.fromkeys(names)) for why, names in reasons.items()}
