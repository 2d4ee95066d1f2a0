"""Scores a bundle on labelled tables, row by row, or compares two. Every row is read once, and none is kept."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roadwatch.errors import CheckError, InputError
from roadwatch.meter.settings import NO_METER
from roadwatch.models.bundle import Bundle, load_bundle
from roadwatch.models.manifest import BENIGN
from roadwatch.models.scoring import answer_names
from roadwatch.models.session import columns_of
from roadwatch.models.table_scores import inputs_of, score_rows
from roadwatch.tables.inputs import Inputs
from roadwatch.tables.reader import open_table
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.data.tables import labels
from roadwatch_train.data.tables.dialects import recognise
from roadwatch_train.data.tables.options import Reading
from roadwatch_train.data.tables.paths import table_files, warn_of_other_sheets
from roadwatch_train.evaluate.intervals import paired_difference, wilson
from roadwatch_train.evaluate.summary_text import interval, table

TITLES = {"found": "Attack rows flagged", "named": "Attack rows named", "false": "Benign rows flagged"}
Json = dict[str, Any]

log = logging.getLogger("roadwatch")


class Outcome(NamedTuple):
    label: str
    answers: tuple[str, ...]  # each bundle's


def evaluate_tables(
    paths: Sequence[Path], model: Path | None, against: Path | None, reading: Reading, *, as_json: bool
) -> int:
    bundles = [load_bundle(path, for_tables=True) for path in (model, *([against] if against else []))]
    files = table_files(paths)
    warn_of_other_sheets(paths)
    outcomes = _by_class(sum((_tally(file, bundles, reading) for file in files), Counter()), reading)
    hashes = [sha256_of(file) for file in files if file.is_file()]
    results, *others = (_results(bundle, at, outcomes, hashes) for at, bundle in enumerate(bundles))
    if others:
        results |= {"against": others[0], "comparison": {"tables": _compare(outcomes)}}
    print(json.dumps(results, allow_nan=False) if as_json else "\n\n".join(_sections(results)))
    if others and (worse := [TITLES[name].lower() for name in results["comparison"]["tables"]["regressions"]]):
        raise CheckError(f"bundle {bundles[0].id} is worse than {bundles[1].id} in: {'; '.join(worse)}")
    return 0


def _tally(path: Path, bundles: Sequence[Bundle], reading: Reading) -> Counter[Outcome]:
    """By the label as it is written."""
    each = [inputs_of(bundle.manifest) for bundle in bundles]
    inputs = Inputs(
        list(dict.fromkeys(name for one in each for name in one.features)),
        all(one.undefined_is_zero for one in each),
        {name: pair for one in each for name, pair in one.categories.items()},
    )
    tally: Counter[Outcome] = Counter()
    with open_table(path, inputs) as rows:
        dialect = recognise(rows.names)
        places = labels.label_places(rows.names, dialect.details, reading.label_column)
        for bundle in bundles:
            if dialect.flow_cutting and (own := bundle.manifest.rules.dialect) not in (dialect.flow_cutting, NO_METER):
                text = "%s: its flows were cut as %s, and bundle %s learnt from %s, where the columns mean other things"
                log.warning(text, path, dialect.flow_cutting, bundle.id, own)
        for batch in rows.batches([at for at in places if at is not None]):
            answers = []
            for bundle in bundles:
                values = bundle.as_metered(batch.values.take(columns_of(bundle.manifest.features, inputs.features), 1))
                answers.append(map(answer_names(bundle.manifest).__getitem__, score_rows(bundle, values).answers))
            pairs = zip(zip(*batch.texts, strict=True), zip(*answers, strict=True), strict=True)
            for (cells, given), count in Counter(pairs).items():
                tally[Outcome(labels.written_label(*cells) if len(cells) > 1 else cells[0], given)] += count
            labels.check_count({outcome.label for outcome in tally})
    if zeroed := rows.cells.zeroed.total():
        log.warning("%s: %s infinite or missing values were taken as 0, as in training", path, f"{zeroed:,}")
    return tally


def _by_class(tally: Counter[Outcome], reading: Reading) -> Counter[Outcome]:
    written = list(dict.fromkeys(outcome.label for outcome, _ in tally.most_common()))
    unlabelled = labels.unlabelled(written, reading.benign_label)
    standard = labels.standard_labels([label for label in written if label not in unlabelled], reading.benign_label)
    outcomes: Counter[Outcome] = Counter()
    for (label, answers), count in tally.items():
        if name := standard.get(label):
            outcomes[Outcome(BENIGN if name.endswith(labels.ATTEMPTED) else name, answers)] += count
    if not outcomes:
        raise InputError("the tables have no labelled row")
    if skipped := tally.total() - outcomes.total():
        log.warning("%s rows have no label, and were left out", f"{skipped:,}")
    if all(outcome.label != BENIGN for outcome in outcomes):
        log.warning("no row is labelled %s, so all count as attacks; --benign-label names another label", BENIGN)
    return outcomes


def _is_flagged(label: str, answer: str) -> bool:
    return answer != BENIGN


def _is_named(label: str, answer: str) -> bool:
    return answer != BENIGN and labels.label_key(answer) == labels.label_key(label)


def _measures(outcomes: Counter[Outcome]) -> Iterator[tuple[str, Counter[Outcome], Callable[[str, str], bool]]]:
    """Each with the rows that it is of, and what it counts among them."""
    attacks = Counter({outcome: count for outcome, count in outcomes.items() if outcome.label != BENIGN})
    yield from (("found", attacks, _is_flagged), ("named", attacks, _is_named))
    yield "false", outcomes - attacks, _is_flagged


def _results(bundle: Bundle, at: int, outcomes: Counter[Outcome], hashes: Sequence[str]) -> Json:
    def shares(chosen: Counter[Outcome]) -> Json:
        return {
            name: wilson(sum(n for one, n in rows.items() if counts(one.label, one.answers[at])), rows.total())
            for name, rows, counts in _measures(chosen)
        }

    classes = {
        name: shares(Counter({one: count for one, count in outcomes.items() if one.label == name}))
        for name in sorted({outcome.label for outcome in outcomes} - {BENIGN})
    }
    trained_on = tuple(bundle.manifest.provenance.get("tables", ()))
    summary = {"files": len(hashes), "trained_on": sum(one.startswith(trained_on) for one in hashes)}
    summary |= {"rows": outcomes.total(), **shares(outcomes)}
    by_class = {name: {key: own[key] for key in ("found", "named")} for name, own in classes.items()}
    return {"model": bundle.id, "tables": summary | {"classes": by_class}}


def _compare(outcomes: Counter[Outcome]) -> Json:
    """As for captures, a regression is any measure that is worse in all."""
    measures = {}
    for name, rows, counts in _measures(outcomes):
        pairs: Counter[tuple[bool, ...]] = Counter()
        for (label, answers), count in rows.items():
            pairs[tuple(counts(label, answer) for answer in answers)] += count
        if not rows:
            continue
        gained, lost, both = pairs[True, False], pairs[False, True], pairs[True, True]
        difference = paired_difference(gained, lost, rows.total())
        measures[name] = {"model": both + gained, "against": both + lost, "of": rows.total(), "difference": difference}
        measures[name] |= {
            "change": "same" if gained == lost else "better" if (gained > lost) != (name == "false") else "worse",
            "beyond_chance": not difference["low"] <= 0 <= difference["high"],
        }
    return {"measures": measures, "regressions": [name for name, one in measures.items() if one["change"] == "worse"]}


def _sections(results: Json) -> Iterator[str]:
    bundles = [results["against"], results] if "against" in results else [results]
    summaries, ids = [one["tables"] for one in bundles], [one["model"] for one in bundles]
    yield f"Bundle {' against '.join(ids[::-1])} on {summaries[0]['rows']:,} labelled rows" + "".join(
        f"\n{name} was trained on {one['trained_on']} of the tables, so this is no measure of its accuracy."
        for name, one in zip(ids, summaries, strict=True)
        if one["trained_on"]
    )
    if "against" in results:
        rows = [
            (
                TITLES[name],
                *(_share(summary[name]) for summary in summaries),
                f"{one['difference']['value']:+.2%}",
                interval(one["difference"], "+.2%"),
                one["change"] + ", perhaps by chance" * (one["change"] != "same" and not one["beyond_chance"]),
            )
            for name, one in results["comparison"]["tables"]["measures"].items()
        ]
        yield table(("Measure", *ids, "Difference", "95% interval", "Change"), rows)
    else:
        rows = [
            (title, _share(summaries[0][name]), interval(summaries[0][name], ".2%")) for name, title in TITLES.items()
        ]
        yield table(("Measure", "Result", "95% interval"), rows)
    if classes := summaries[0]["classes"]:
        heads = [f"{what} by {name}" if len(ids) > 1 else what for what in ("Flagged", "Named") for name in ids]
        rows = [
            (name, *(_share(one["classes"][name][key]) for key in ("found", "named") for one in summaries))
            for name in classes
        ]
        yield table(("Class", *heads), rows)


def _share(estimate: Json | None) -> str:
    return f"{estimate['hits']:,} of {estimate['of']:,} ({estimate['value']:.2%})" if estimate else "no such rows"
