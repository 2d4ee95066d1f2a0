"""What an improvement changed, for the terminal and for the run's page alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from roadwatch.base.text import printable
from roadwatch_train.evaluate.summary_text import table

Json = dict[str, Any]


class Section(NamedTuple):
    text: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def sections(results: Json) -> list[Section]:
    return [_known_attacks(results["known_attacks"]), *_held_back(results), *_own(results), *_additions(results)]


def summary(results: Json) -> str:
    parts = [(printable(one.text), table(one.header, one.rows) if one.rows else "") for one in sections(results)]
    return "\n\n".join(text for part in parts for text in part if text)


def _known_attacks(known: Json) -> Section:
    rows = [
        (name, *map(str, (tally["attacks"], *tally["found"], tally["lost"], *tally["named"])))
        for name, tally in (*known["classes"].items(), ("All", known["all"]))
    ]
    return Section(
        "Known attacks, simulated from fresh seeds. Half are laid over ordinary traffic, yours if you gave any:",
        ("Class", "Attacks", "Found before", "Found now", "Lost", "Named before", "Named now"),
        rows,
    )


def _held_back(results: Json) -> list[Section]:
    if not (held := results["held_back"]):
        return []
    before, after, target = held["before"], held["after"], results["target_per_day"]
    part = "every fourth ordinary capture" if held["whole_captures"] else "the last quarter of each ordinary capture"
    text = (
        f"False incidents on {part} ({_span(after['days'])}), which a trial was not fitted to: "
        f"{before['false']} before, {after['false']} now."
    )
    if target is not None:
        text += f" That meets the target of {target:g} a day"
        if after["per_day"] and after["per_day"]["high"] > target:
            text += f", but is too little traffic to confirm it: the rate may be up to {after['per_day']['high']:,.1f}"
        text += "."
    return [Section(text)]


def _own(results: Json) -> list[Section]:
    before, after = results["own"]["before"], results["own"]["after"]
    rows: list[Sequence[str]] = (
        [("False incidents", str(before["false"]), str(after["false"]))] if before["benign_captures"] else []
    )
    for name, now in after["classes"].items():
        for key in ("found", "named"):
            rows.append(
                (f"{name} {key}", *(f"{one[key]} of {one['attacks']}" for one in (before["classes"][name], now)))
            )
    if before["classes"]:
        rows.append(("Stray incidents on attack captures", str(before["stray"]), str(after["stray"])))
    text = "Your captures. The bundle has now learnt from them, so this is no measure of its accuracy:"
    return [Section(text, ("Measure", "Before", "Now"), rows)]


def _additions(results: Json) -> list[Section]:
    texts = [f"New classes: {', '.join(results['new_classes'])}."] if results["new_classes"] else []
    if results["new_features"]:
        texts.append("It now uses features that the old bundle did not, so the units need this release of roadwatch.")
    return list(map(Section, texts))


def _span(days: float) -> str:
    seconds = days * 86_400
    size, unit = next((one for one in ((86_400, "days"), (3600, "h"), (60, "min")) if seconds >= 2 * one[0]), (1, "s"))
    return f"{seconds / size:,.1f} {unit}"
