"""The model card. Its fixed text explains the method, and every finding in it comes from the run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median_high
from typing import Any

from roadwatch.tables.rows import RowReader
from roadwatch_train.evaluate.summary_text import class_table, fault_table, interval, overall_rows, table

Results = dict[str, Any]


def model_card(results: Results, label_files: Sequence[Path]) -> str:
    sections = [
        "# Model card",
        "`roadwatch train` wrote this page from its own results. A small perceptron prefilters every row, and a "
        "classifier of boosted trees judges and names the suspicious ones. An Isolation Forest, fitted to benign rows "
        "only, gives each alert an anomaly score. Inputs are header statistics and sliding windows, never a payload, "
        "an address or a time of day.",
        *_results(results),
        *_blind_spots(results["blind_spots"]),
        *_training_data(results),
        *_credits(label_files),
    ]
    return "\n\n".join(sections) + "\n"


def _results(results: Results) -> list[str]:
    validation = results["cross_validation"]
    if validation is None:
        return ["## Results", "None. The data has too few real networks to test on one that was left out of training."]
    alone = validation["alone"]
    return [
        "## Results on unseen networks",
        f"{len(validation['folds'])}-fold cross-validation by network, on real captures only, through the meter, the "
        "ONNX models as `export` prunes them, and the incident layer. These are development figures wherever features "
        "and settings were chosen with the same captures in view, as they were for the packaged bundle: expect worse "
        "elsewhere. The intervals take incidents to be independent, which those of one network are not.",
        *_overall(alone, validation["set_aside"]),
        "Days are of time observed: a gap of over an hour between two packets counts for nothing. A long quiet capture "
        "has over an hour of that, at under one packet a second. Doubtful attacks are those labelled `required=no`, "
        "and are in no other figure.",
        class_table(alone, [name for name in results["classes"][1:] if name not in alone["classes"]]),
        *_laid_over(alone, validation["laid_over"]),
        *_confidence(validation["confidence"]),
        *(["## Every fault", fault_table(alone)] if alone["faults"] else []),
    ]


def _overall(alone: Results, set_aside: Results | None) -> list[str]:
    header, rows = ("Measure", "All networks", "95% interval"), overall_rows(alone)
    if not set_aside:
        return [table(header, rows)]
    both = [(*row, *other[1:]) for row, other in zip(rows, overall_rows(set_aside), strict=True)]
    return [
        table((*header, "Set-aside networks", "95% interval"), both),
        f"The set-aside networks, {len(set_aside['networks'])} in all, were kept out of view while features and "
        "settings were chosen. They are cross-validated like the rest, and count among all networks too.",
    ]


def _laid_over(alone: Results, mixed: Results | None) -> list[str]:
    if not mixed:
        return []
    keys = "attacks", "found", "named", "ends_wrong", "stray", "blamed"
    rows = [(name, *(str(one[key]) for key in keys)) for name, one in (("Alone", alone), ("Laid over", mixed))]
    return [
        "## Amid busy traffic",
        "Each attack capture is laid over one of the busiest ordinary captures, by packets or by flows a second, of "
        "the other unseen networks of its fold. A lone victim takes the place of a busy host there. An incident on the "
        "ordinary traffic counts as stray.",
        table(("", "Attacks", "Found", "Named", "End under a wrong class", "Stray", "Victims blamed"), rows),
    ]


def _confidence(confidence: Results) -> list[str]:
    if not (points := confidence["map"]):
        return []
    rows = []
    for band in confidence["bands"]:
        name = f"{band['least']:.0%} " + (f"to under {band['under']:.0%}" if band["under"] < 1 else "or more")
        if real := band["real"]:
            share = f"{real['hits']} of {real['of']} ({real['value']:.0%})"
            rows.append((name, f"{band['mean']:.0%}", share, interval(real, ".0%")))
        else:
            rows.append((name, "", "no incident", ""))
    return [
        "## Confidence",
        "An alert's confidence is the share of held-out incidents with such a score that were real, smoothed. It holds "
        "for these captures' mix of attacks and ordinary traffic: where attacks are rarer, fewer alerts are real. "
        "All classes share one map, also those with no real test capture.",
        table(("Score", *(f"{score:g}" for score, _ in points)), [("Confidence", *(f"{at:.0%}" for _, at in points))]),
        "To check it, each fold's incidents are given confidence by a map fitted to the other folds alone. Each counts "
        "at the highest that it reaches. False and stray incidents are not real.",
        table(("Confidence given", "Mean", "Real", "95% interval"), rows),
    ]


def _blind_spots(classes: dict[str, list[Results]]) -> list[str]:
    heading = "## What it cannot see"
    if not classes:
        return [heading, "Not measured, since the training data holds no attack from `roadwatch simulate`."]
    return [
        heading,
        "**Simulated traffic.** The final detector is tried on attacks from scenes that it was trained on, with fresh "
        "seeds, so real attacks may be missed sooner. Each capture is slowed by powers of two, its TCP connections "
        "keeping their own pace; and, at its first pace, it is cut short. Bisection gives the slowest and the smallest "
        "form of each that is still found and named, in the attacker's packets. The table has the extreme and the "
        "median over the attacks that are named as they are. Expect anything beyond the extreme to be missed.",
        table(
            ("Class", "Simulated attacks named", "Slowest found", "Median", "Smallest found", "Median"),
            [(name, *_limits(attacks)) for name, attacks in classes.items()],
        ),
    ]


def _limits(attacks: list[Results]) -> list[str]:
    found = [attack["limits"] for attack in attacks if attack["limits"]]
    if not found:
        return [f"0 of {len(attacks)}", "", "", "", ""]
    paces = [_pace(pick([one["packets_per_second"] for one in found])) for pick in (min, median_high)]
    sizes = [f"{pick([one['packets'] for one in found]):,} packets" for pick in (min, median_high)]
    return [f"{len(found)} of {len(attacks)}", *paces, *sizes]


def _pace(rate: float) -> str:
    return f"{rate:,g} packets a second" if rate > 1 else f"a packet every {float(f'{1 / rate:.2g}'):,g} s"


def _training_data(results: Results) -> list[str]:
    data = results["data"]
    return [
        "## Training data",
        f"{data['real_captures']:,} real captures from {data['real_networks']} networks, and "
        f"{data['simulated_captures']:,} simulated ones from `roadwatch simulate`. Captures are also used at another "
        "pace, one way only, and laid over each other. "
        f"Seed {results['seed']}; data hash `{data['sha256'][:16]}`.",
        "Labels are taken as given. In the packaged bundle's real captures, the classes come from the publishers' file "
        "names and notes. The hosts, the times, and that an ordinary capture holds no attack are model-labelled.",
        table(("Class", "Training rows"), [(name, f"{count:,}") for name, count in data["rows"].items()]),
    ]


def _credits(label_files: Sequence[Path]) -> list[str]:
    """From a sources.csv beside a labels.csv, with the columns `source_repo` and `licence`."""
    captures: dict[tuple[str, str], int] = defaultdict(int)
    for sources in filter(Path.is_file, (path.with_name("sources.csv") for path in label_files)):
        with sources.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for row in RowReader(file).named_rows():
                if row.get("source_repo"):
                    captures[row["source_repo"], row.get("licence") or ""] += 1
    rows = [(*source, str(count)) for source, count in sorted(captures.items(), key=lambda item: item[0][0].lower())]
    return ["## Credits", table(("Publisher", "Licence", "Captures"), rows)] if rows else []
