"""From DATA to a run. Flow tables get the study; labelled captures get the detector too."""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from roadwatch.errors import InputError
from roadwatch_export.stored.run import DETECTOR, DETECTOR_ROWS, FROZEN, FrozenRun, sha256_of
from roadwatch_train.data.captures.examples import make_examples
from roadwatch_train.data.captures.label_check import check_labels
from roadwatch_train.data.captures.labels import label_files, read_labels
from roadwatch_train.data.dataset import Dataset, Json, Role
from roadwatch_train.data.tables.options import Reading
from roadwatch_train.detector.crossval import as_exported, rows_to_check
from roadwatch_train.detector.fitting import DetectorSettings
from roadwatch_train.detector.model_card import model_card
from roadwatch_train.detector.pipeline import train_detector
from roadwatch_train.progress import Progress
from roadwatch_train.report.page import render_report
from roadwatch_train.run.blind_spots import measure_blind_spots
from roadwatch_train.run.executors import Executors
from roadwatch_train.run.folder import MODEL_CARD, REPORT, RESULTS
from roadwatch_train.run.held_out import measure_held_out
from roadwatch_train.run.results import first_results
from roadwatch_train.study.capture_rows import dataset_of
from roadwatch_train.study.models.families import missing_library
from roadwatch_train.study.pipeline import run_study
from roadwatch_train.study.protocol.experiment import Experiment
from roadwatch_train.study.protocol.presets import PRESETS, Protocol
from roadwatch_train.study.table_rows import experiment_on

CAPTURE_ROWS = 15_000  # keeps the row-level comparison quick; the detector itself is fitted to all rows
SLOW_TO_REFIT = ("cnn",)

log = logging.getLogger("roadwatch")


@dataclass(frozen=True)
class Options:
    protocol: Protocol  # the leak-aware one
    presets: tuple[str, ...] | None  # by default all for tables, none for captures
    windows: bool
    reading: Reading
    set_aside: frozenset[str] = frozenset()  # networks whose results are also given by themselves


def train(paths: Sequence[Path], options: Options, folder: Path, executors: Executors) -> Json:
    began = time.monotonic()
    asked = options.protocol
    skipped = {name: why for name in asked.models if (why := missing_library(name))}
    if len(skipped) == len(asked.models):
        raise InputError(next(iter(skipped.values())))
    for name, why in skipped.items():
        log.warning("%s is skipped: %s", name, why)
    options = replace(options, protocol=replace(asked, models=tuple(one for one in asked.models if one not in skipped)))

    results: Json = first_results(asked.seed) | {"skipped": skipped}
    listing = label_files(paths)
    on_data = _on_captures if listing else _on_tables
    results |= on_data(listing or paths, options, folder, executors)
    results |= {"frozen": sha256_of(folder / FROZEN), "seconds": time.monotonic() - began}
    stored = json.loads(json.dumps(results, allow_nan=False))  # the page can show nothing that results.json lacks
    with Progress(planned=0, failures=results["failures"]).step("the report"):
        (folder / REPORT).write_text(render_report(stored), encoding="utf-8")
    (folder / RESULTS).write_text(json.dumps(results, indent=1, allow_nan=False))
    return results


def _on_tables(paths: Sequence[Path], options: Options, folder: Path, executors: Executors) -> Json:
    if options.set_aside:
        raise InputError("--set-aside is for captures only")
    main = experiment_on(paths, options.reading, options.protocol, windows=options.windows)
    return _study(main, options, folder, executors)


def _on_captures(listing: Sequence[Path], options: Options, folder: Path, executors: Executors) -> Json:
    protocol = options.protocol
    if options.windows or Role.UNMETERED in protocol.roles or options.reading != Reading():
        raise InputError("--windows, --ignore-clock and the label and column options are for flow tables only")
    captures = [capture for path in listing for capture in read_labels(path)]
    if unknown := sorted(options.set_aside - {capture.network for capture in captures if not capture.simulated}):
        raise InputError(f"--set-aside names the network {unknown[0]!r}, which no real capture is of")
    check_labels(captures, refuse=True)
    settings = DetectorSettings(seed=protocol.seed)
    log.info("metering %d captures", len(captures))
    with executors.metering() as executor:
        examples = make_examples(captures, settings.rules, settings.seed, executor, executors.cache)
    results: Json = {}
    progress = Progress(planned=0)
    if DETECTOR in protocol.models:
        log.info("training the detector, and cross-validating it by network")
        # When it is all that was asked for, there is nothing to go on with.
        step = progress.step("the detector") if len(protocol.models) > 1 else nullcontext()
        with step, executors.detector() as executor:
            fitted, detector = train_detector(captures, examples, settings, executor, options.set_aside)
            if not detector["cross_validation"]:
                detector["held_out"] = measure_held_out(captures, settings, executors)
            log.info("measuring its blind spots")
            detector["blind_spots"] = measure_blind_spots(as_exported(fitted, examples), captures, settings.seed)
            card = model_card(detector, listing)
            fitted.save(folder / "models" / DETECTOR)
            rows_to_check(examples, fitted).save(folder, DETECTOR_ROWS)
            (folder / MODEL_CARD).write_text(card, encoding="utf-8")
            results["detector"] = detector
    data = dataset_of(captures, examples)
    options = replace(options, presets=options.presets or ())
    protocol = replace(protocol, search=False, max_rows=protocol.max_rows or CAPTURE_ROWS)
    try:
        main = Experiment.prepare(data, protocol)
    except InputError as error:
        if not results:
            raise
        log.warning("no comparison row by row: %s", error)
        FrozenRun.freeze(folder, {"selected": {}, "source": data.source, "data": data.files})
        return results | {"data": _describe(data), "no_study": str(error)}
    study = _study(main, options, folder, executors)
    return results | study | {"failures": progress.failures + study["failures"]}


def _study(main: Experiment, options: Options, folder: Path, executors: Executors) -> Json:
    """Unless presets are asked for by name, a slow model is fitted under the leak-aware protocol only."""
    refitted = [name for name in main.protocol.models if options.presets or name not in SLOW_TO_REFIT]
    names = PRESETS if options.presets is None else options.presets
    presets = [_restricted(PRESETS[name], refitted, main.protocol) for name in names]
    for preset in presets:
        if options.presets and not preset.models:
            its_own = ", ".join(PRESETS[preset.name].models)
            log.warning("%s is left out: none of its models (%s) is being trained", preset.name, its_own)
    with executors.study() as executor:
        return {"data": _describe(main.data), **run_study(main, presets, refitted, folder, executor)}


def _restricted(preset: Protocol, models: Sequence[str], main: Protocol) -> Protocol:
    wanted = tuple(name for name in preset.models if name in models)
    return replace(preset, models=wanted, max_rows=main.max_rows, capped=main.capped)


def _describe(data: Dataset) -> Json:
    days = data.context["day"].unique().sort().to_list() if "day" in data.context.columns else []
    rows = {"rows": len(data.labels), "classes": data.counts(slice(None)), "days": days}
    return {"source": data.source, **rows, "files": data.files, "audit": data.audit.entries}
