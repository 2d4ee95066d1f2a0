"""One run of `evaluate` on captures: a bundle's results, or its comparison with another's."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from roadwatch.errors import CheckError
from roadwatch.models.bundle import DEFAULT_BUNDLE, Bundle, parse_bundle, read_bundle
from roadwatch.outputs.text.summary import counted
from roadwatch_train.data.captures.label_check import check_labels
from roadwatch_train.data.captures.labels import read_labels
from roadwatch_train.evaluate.comparison import TITLES, compare, difference_table, measure_table
from roadwatch_train.evaluate.evaluation import fingerprint, summarise
from roadwatch_train.evaluate.matching import Outcome
from roadwatch_train.evaluate.replays import evaluate_captures
from roadwatch_train.evaluate.summary_text import class_table, fault_table, overall_table
from roadwatch_train.run.executors import Executors

Json = dict[str, Any]
KINDS = "real", "simulated"


def evaluate_labelled_captures(
    paths: Sequence[Path], model: Path | None, against: Path | None, executors: Executors, *, as_json: bool
) -> int:
    sources = [model or DEFAULT_BUNDLE, *([against] if against else [])]
    contents = list(map(read_bundle, sources))
    bundles = [parse_bundle(content, str(source)) for content, source in zip(contents, sources, strict=True)]
    captures = [capture for path in paths for capture in read_labels(path)]
    check_labels(captures, refuse=False)
    with executors.metering() as executor:
        outcomes = [_by_kind(evaluate_captures(content, captures, executor, executors.cache)) for content in contents]
    results, *others = map(_results, bundles, outcomes)
    if others:
        comparisons = {kind: compare(outcomes[0][kind], outcomes[1][kind]) for kind in outcomes[0]}
        results |= {"against": others[0], "comparison": comparisons}
    if as_json:
        print(json.dumps(results, allow_nan=False))
    else:
        for kind in outcomes[0]:
            print(*(_compared if others else _alone)(results, kind), sep="\n\n", end="\n\n")
    worse = [
        f"{TITLES[name].lower()} ({kind} captures)"
        for kind, comparison in results.get("comparison", {}).items()
        for name in comparison["regressions"]
    ]
    if worse:
        raise CheckError(f"bundle {bundles[0].id} is worse than {bundles[1].id} in: {'; '.join(worse)}")
    return 0


def _by_kind(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    kinds = {kind: [one for one in outcomes if KINDS[one.capture.simulated] == kind] for kind in KINDS}
    return {kind: chosen for kind, chosen in kinds.items() if chosen}


def _results(bundle: Bundle, outcomes: dict[str, list[Outcome]]) -> Json:
    trained_on = set(bundle.manifest.provenance.get("captures", ()))
    results: Json = {"model": bundle.id}
    for kind, chosen in outcomes.items():
        seen = sum(fingerprint(outcome.capture) in trained_on for outcome in chosen)
        results[kind] = {"captures": len(chosen), "trained_on": seen, **summarise(chosen)}
    return results


def _alone(results: Json, kind: str) -> list[str]:
    summary = results[kind]
    captures = counted(summary["captures"], f"{kind} capture")
    heading = f"Bundle {results['model']} on {captures}{_caveat('It', summary)}"
    return [heading, overall_table(summary), class_table(summary), *[fault_table(summary)] * bool(summary["faults"])]


def _compared(results: Json, kind: str) -> list[str]:
    other, comparison = results["against"], results["comparison"][kind]
    captures = counted(results[kind]["captures"], f"{kind} capture")
    heading = f"Bundle {results['model']} against {other['model']} on {captures}"
    heading += "".join(_caveat(one["model"], one[kind]) for one in (results, other))
    differences = difference_table(comparison) if comparison["differences"] else "No attack or incident differs."
    return [heading, measure_table(comparison, other["model"], results["model"]), differences]


def _caveat(name: str, summary: Json) -> str:
    seen = summary["trained_on"]
    return f"\n{name} was trained on {seen} of them, so this is no measure of its accuracy." if seen else ""
