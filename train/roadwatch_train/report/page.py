"""Renders report.html. All text is escaped, and the page may load nothing and run only its own script."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from roadwatch_export.stored.model import BINARY, MULTICLASS
from roadwatch_train.data.dataset import Json
from roadwatch_train.report import charts, wording
from roadwatch_train.report.conclusion import conclude, incidents_of
from roadwatch_train.study.protocol.selection import STRICT, TARGETS

PACKAGE = "roadwatch_train.report"
FILTERS = ("percent", "interval", "count", "fraction", "decimal", "figure", "title", "settings")


def render_report(results: Json) -> str:
    environment = Environment(
        loader=PackageLoader(PACKAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {name: getattr(wording, name) for name in FILTERS}
    environment.globals |= {"charts": charts, "STRICT": STRICT, "TARGETS": TARGETS}
    style, *scripts = (
        (files(PACKAGE) / "templates" / name).read_text("utf-8") for name in ("report.css", "cases.js", "rescore.js")
    )
    script = "".join(scripts)
    models = results["study"]["models"] if results["study"] else {}
    binary, named = (
        {name: tasks[task] for name, tasks in models.items() if task in tasks} for task in (BINARY, MULTICLASS)
    )
    return environment.get_template("report.html").render(
        results,
        conclusion=conclude(results),
        binary=binary,
        named=named,
        curves={name: model["test"]["roc"] for name, model in binary.items()},
        precisions={name: model["test"]["precision_recall"] for name, model in binary.items()},
        calibrations={name: found for name, model in binary.items() if (found := model["test"]["calibration"])},
        binary_profiles={name: _binary_profile(model["test"]) for name, model in binary.items()},
        profiles={name: _profile(model["test"]) for name, model in named.items()},
        incidents=incidents_of(results["detector"]),
        protocols=[one for one in (results["study"], *results["comparisons"].values()) if one and one.get("models")],
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _binary_profile(test: Json) -> dict[str, float]:
    """Of the attacks, at the model's untuned threshold."""
    attacks = list(test["classes"].values())[-1]
    scores = {"Precision": attacks["precision"], "Recall": attacks["recall"]["value"], "F1": attacks["f1"]}
    return {"Accuracy": test["accuracy"], **scores, "ROC AUC": test["roc_auc"]}


def _profile(test: Json) -> dict[str, float]:
    macro = {f"Macro {name}": test["macro"][name.lower()] for name in ("precision", "recall", "F1")}
    return {"Accuracy": test["accuracy"], **macro, "ROC AUC": test["roc_auc"]}
