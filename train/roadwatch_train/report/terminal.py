"""The run in a few lines."""

from roadwatch.base.text import printable
from roadwatch_export.stored.model import BINARY, MULTICLASS
from roadwatch_train.data.dataset import Json
from roadwatch_train.evaluate.summary_text import overall_table, table
from roadwatch_train.report.conclusion import conclude, incidents_of
from roadwatch_train.report.wording import decimal, percent
from roadwatch_train.study.protocol.selection import TARGETS


def summary(results: Json) -> str:
    conclusion, sections = conclude(results), []
    if validation := results["detector"] and results["detector"]["cross_validation"]:
        sections.append("Cross-validated by network, on real captures:\n" + overall_table(validation["alone"]))
    elif held_out := incidents_of(results["detector"]):
        sections.append("The detector, on captures that were held out:\n" + overall_table(held_out["alone"]))
    if study := results["study"]:
        rows = [_row(name, tasks) for name, tasks in study["models"].items()]
        header = ("Model", *(f"Set for {target}" for target in TARGETS), "PR-AUC", "Macro F1")
        sections.append("Recall (and false positives) on test rows, at each threshold:\n" + table(header, rows))
    lines = [f"{conclusion.headline}.", *(f"- {one.lead} {one.text}" for one in conclusion.caveats if one.warns)]
    return "\n\n".join([*sections, "\n".join(map(printable, lines))]) + "\n"


def _row(name: str, tasks: Json) -> tuple[str, ...]:
    binary, named = (tasks.get(task, {}).get("test") for task in (BINARY, MULTICLASS))
    points: list[Json] = [binary["at"][target] if binary else {} for target in TARGETS]
    return (
        name,
        *(f"{percent(point.get('recall'))} ({percent(point.get('false_positives'))})" for point in points),
        decimal(binary and binary["pr_auc"]),
        decimal(named and named["macro"]["f1"]),
    )
