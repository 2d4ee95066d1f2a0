"""The row-level study, in its fixed order: fit, choose, freeze, test once, then the other protocols beside it."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from roadwatch.errors import InputError
from roadwatch_export.stored.model import BINARY
from roadwatch_export.stored.run import CALIBRATION, VALIDATION, FrozenRun
from roadwatch_train.data.balance import sample
from roadwatch_train.data.dataset import Dataset, Json, Role
from roadwatch_train.progress import Progress
from roadwatch_train.study.models.families import FAMILIES
from roadwatch_train.study.protocol.experiment import Experiment, jobs_of
from roadwatch_train.study.protocol.presets import Protocol, on_random_split, with_all_columns
from roadwatch_train.study.protocol.selection import RULES, merit
from roadwatch_train.study.protocol.training import SEARCH_ROWS, Trainer
from roadwatch_train.study.results import explanations
from roadwatch_train.study.results.metrics import TestPart

CALIBRATION_ROWS = 2000
TEST_COST = 1.0

log = logging.getLogger("roadwatch")


def run_study(
    main: Experiment, presets: Sequence[Protocol], refitted: Sequence[str], folder: Path, executor: Executor
) -> Json:
    """`refitted` are the models that are also fitted on a random split."""
    data, protocol = main.data, main.protocol
    variations = [on_random_split]
    if data.names(Role.UNMETERED, Role.ADDED) and Role.UNMETERED not in protocol.roles:
        variations.append(with_all_columns)
    planned = [protocol, *presets, *(vary(protocol, {name: {} for name in refitted}) for vary in variations)]
    costs = [_cost(data, each, *job) for each in planned for job in jobs_of(each)]
    progress = Progress(sum(costs) + TEST_COST * len(jobs_of(protocol)))

    models = _fit_and_save(main, folder, progress, executor)
    ranked = {task: _ranked(models, task) for task in protocol.tasks}
    selected = {task: next(iter(names), None) for task, names in ranked.items()}
    choices: Json = {"selected": selected, "ranked": ranked, "obstacle": main.obstacle}
    choices["reading"] = data.reading(main.columns.features)
    frozen = FrozenRun.freeze(folder, choices | {"source": data.source, "data": data.files})
    results = main.describe() | {"selected": selected, "selection_rules": RULES}
    results |= _test_once(main, frozen, models, progress)

    chosen = {name: models[name][BINARY]["settings"] for name in refitted if BINARY in models.get(name, {})}
    others = [*(vary(protocol, chosen) for vary in variations), *presets]
    comparisons = {other.name: _compare(data, other, progress, executor) for other in others if other.models}
    return {"study": results, "comparisons": comparisons, "failures": progress.failures}


def _fit_and_save(main: Experiment, folder: Path, progress: Progress, executor: Executor) -> dict[str, Json]:
    trainer, protocol = main.trainer(), main.protocol
    models: dict[str, Json] = {}
    fits = {job: executor.submit(trainer.fit, *job) for job in jobs_of(protocol)}
    for name, task in jobs_of(protocol):
        with progress.step(f"{name}, {task}", _cost(main.data, protocol, name, task)):
            model, facts = fits.pop((name, task)).result()
            model.save(folder / "models" / name / task)
            models.setdefault(name, {})[task] = facts
    trainer.validation.save(folder, VALIDATION)
    main.rows(sample(main.split.train, main.data.labels, CALIBRATION_ROWS, protocol.seed)).save(folder, CALIBRATION)
    return models


def _ranked(models: dict[str, Json], task: str) -> list[str]:
    merits = {name: merit(tasks[task]["validation"]) for name, tasks in models.items() if task in tasks}
    return sorted(merits, key=merits.__getitem__, reverse=True)


def _test_once(main: Experiment, frozen: FrozenRun, models: dict[str, Json], progress: Progress) -> Json:
    """Models are read back from the frozen files, so what is tested is what `export` will find."""
    test, seed = TestPart(main), main.protocol.seed
    tested: dict[str, Json] = {}
    shap: dict[str, Json] = {}
    cases = None
    for name, task in ((name, task) for name, tasks in models.items() for task in tasks):
        with progress.step(f"testing {name}, {task}", TEST_COST):
            model = frozen.model(name, task)
            scores = model.scores(test.values)
            tested.setdefault(name, {})[task] = models[name][task] | {"test": test.measure(model, scores)}
            if task == BINARY:
                with progress.step(f"explaining {name}"):
                    most_rows = None if main.protocol.explain_all else FAMILIES[name].explained_rows
                    shap[name] = explanations.overall(model, test, main.data.columns, most_rows, seed)
                    if name == frozen.facts["selected"][BINARY]:
                        best_first = (frozen.model(one, BINARY) for one in frozen.ranked(BINARY))
                        cases = explanations.cases(model, test, scores, best_first, seed)
    agreement = explanations.agreement({name: values["features"] for name, values in shap.items()})
    return {"test_part": test.describe(), "models": tested, "shap": shap, "shap_agreement": agreement, "cases": cases}


def _compare(data: Dataset, protocol: Protocol, progress: Progress, executor: Executor) -> Json:
    """These models are measured and let go: only leak-aware ones can be exported."""
    try:
        experiment = Experiment.prepare(data, protocol)
    except InputError as error:
        log.warning("%s is left out: %s", protocol.title, error)
        progress.planned -= sum(_cost(data, protocol, *job) for job in jobs_of(protocol))
        return {"protocol": {"name": protocol.name, "title": protocol.title}, "skipped": str(error)}
    trainer, test = experiment.trainer(), TestPart(experiment)
    models: dict[str, Json] = {}
    fits = {job: executor.submit(_fit_and_measure, trainer, test, *job) for job in jobs_of(protocol)}
    for (name, task), fit in fits.items():
        with progress.step(f"{protocol.title}: {name}, {task}", _cost(data, protocol, name, task)):
            facts = fit.result()
            models.setdefault(name, {})[task] = facts
    return experiment.describe() | {"test_part": test.describe(), "models": models}


def _fit_and_measure(trainer: Trainer, test: TestPart, name: str, task: str) -> Json:
    model, facts = trainer.fit(name, task)
    return facts | {"test": test.measure(model, model.scores(test.values))}


def _cost(data: Dataset, protocol: Protocol, name: str, task: str) -> float:
    family = FAMILIES[name]
    rows = min(len(data.labels), protocol.drawn_rows or len(data.labels)) * protocol.shares[0]
    rows = min(rows, protocol.max_rows or rows, protocol.cap(name) or rows)
    if protocol.search and family.search:
        rows += min(rows, SEARCH_ROWS) * (len(family.search) + (rows > SEARCH_ROWS))
    return 0.2 + family.cost[task != BINARY] * rows / 100_000
