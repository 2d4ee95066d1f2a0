"""The run in a few lines."""

from roadwatch.outputs.terminal import printable
from roadwatch_export.stored.model import BINARY, MULTICLASS
from roadwatch_train.captures.summary_text import overall_table, table
from roadwatch_train.dataset import Json
from roadwatch_train.protocol.selection import STRICT
from roadwatch_train.report.conclusion import conclude
from roadwatch_train.report.wording import decimal, percent


def summary(results: Json) -> str:
    conclusion, sections = conclude(results), []
    if validation := results["detector"] and results["detector"]["cross_validation"]:
        sections.append("Cross-validated by network, on real captures:\n" + overall_table(validation["alone"]))
    if study := results["study"]:
        rows = [_row(name, tasks) for name, tasks in study["models"].items()]
        header = ("Model", "Recall", "False positives", "PR-AUC", "Macro F1")
        sections.append(f"Test rows, at the threshold set for {STRICT} false positives:\n" + table(header, rows))
    lines = [f"{conclusion.headline}.", *(f"- {one.lead} {one.text}" for one in conclusion.caveats if one.warns)]
    return "\n\n".join([*sections, "\n".join(map(printable, lines))]) + "\n"


def _row(name: str, tasks: Json) -> tuple[str, ...]:
    binary, named = (tasks.get(task, {}).get("test") for task in (BINARY, MULTICLASS))
    point = binary["at"][STRICT] if binary else {}
    return (
        *(name, percent(point.get("recall")), percent(point.get("false_positives"))),
        *(decimal(binary and binary["pr_auc"]), decimal(named and named["macro"]["f1"])),
    )
