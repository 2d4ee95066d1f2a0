"""Compares two bundles on the same captures. Each attack, and each capture, is paired with itself."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from roadwatch_train.evaluate.intervals import paired_counts, paired_shares
from roadwatch_train.evaluate.matching import Outcome
from roadwatch_train.evaluate.summary_text import interval, table

TITLES = {
    "found": "Attacks found",
    "named": "Attacks named",
    "false_captures": "Benign captures with a false incident",
    "false": "False incidents",
    "stray": "Stray incidents on attack captures",
}
MORE_IS_BETTER = "found", "named"


def compare(outcomes: Sequence[Outcome], against: Sequence[Outcome]) -> dict[str, Any]:
    """A regression is any measure that is worse in all. Its interval says whether chance could account for that."""

    def paired(values_of: Callable[[Outcome], Sequence[int]]) -> list[tuple[int, int]]:
        both = zip(outcomes, against, strict=True)
        return [pair for new, old in both for pair in zip(values_of(new), values_of(old), strict=True)]

    shares = {
        "found": paired(lambda one: [bool(finding.incidents) for finding in one.findings]),
        "named": paired(lambda one: [finding.named for finding in one.findings]),
        "false_captures": paired(lambda one: [] if one.capture.attacks else [bool(one.unmatched)]),
    }
    counts = {
        "false": paired(lambda one: [] if one.capture.attacks else [len(one.unmatched)]),
        "stray": paired(lambda one: [len(one.unmatched)] if one.capture.attacks else []),
    }
    measures = {name: _measure(name, pairs, paired_shares(pairs)) for name, pairs in shares.items() if pairs}
    measures |= {name: _measure(name, pairs, paired_counts(pairs)) for name, pairs in counts.items() if pairs}
    return {
        "measures": measures,
        "regressions": [name for name, measure in measures.items() if measure["change"] == "worse"],
        "differences": [one for new, old in zip(outcomes, against, strict=True) for one in _differences(new, old)],
    }


def _measure(name: str, pairs: Sequence[tuple[int, int]], difference: dict[str, float]) -> dict[str, Any]:
    new, old = map(sum, zip(*pairs, strict=True))
    return {
        "model": new,
        "against": old,
        "of": len(pairs),
        "difference": {key: round(value, 4) for key, value in difference.items()},
        "change": "same" if new == old else "better" if (new > old) == (name in MORE_IS_BETTER) else "worse",
        "beyond_chance": not difference["low"] <= 0 <= difference["high"],
    }


def _differences(new: Outcome, old: Outcome) -> Iterator[dict[str, str]]:
    def difference(kind: str, what: str) -> dict[str, str]:
        return {"kind": kind, "file": new.capture.name, "what": what}

    for now, before in zip(new.findings, old.findings, strict=True):
        if bool(now.incidents) != bool(before.incidents):
            yield difference("now found" if now.incidents else "now missed", now.attack.name)
        elif now.named != before.named:
            yield difference("now named" if now.named else "now misnamed", now.attack.name)
    kind = "stray" if new.capture.attacks else "false"
    raised, formerly = (Counter(map(str, outcome.unmatched)) for outcome in (new, old))
    for title, incidents in ((f"now {kind}", raised - formerly), (f"no longer {kind}", formerly - raised)):
        for what, count in incidents.items():
            yield difference(title, what if count == 1 else f"{what} ({count} times)")


def measure_table(comparison: dict[str, Any], before: str, after: str) -> str:
    rows = []
    for name, measure in comparison["measures"].items():
        total, form = ("", "+.0f") if name in ("false", "stray") else (f" of {measure['of']}", "+.1%")
        is_in_doubt = measure["change"] != "same" and not measure["beyond_chance"]
        figures = f"{measure['against']}{total}", f"{measure['model']}{total}"
        difference = format(measure["difference"]["value"], form), interval(measure["difference"], form)
        rows.append((TITLES[name], *figures, *difference, measure["change"] + ", perhaps by chance" * is_in_doubt))
    return table(("Measure", before, after, "Difference", "95% interval", "Change"), rows)


def difference_table(comparison: dict[str, Any]) -> str:
    rows = [(one["kind"], one["file"], one["what"]) for one in comparison["differences"]]
    return table(("Difference", "Capture", "What"), rows)
