"""One run of `train --from`: a bundle improved with the user's captures."""

import json
import time
from pathlib import Path

from jinja2 import Environment, PackageLoader

from roadwatch.errors import CheckError
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_export.stored.run import DETECTOR_ROWS, IMPROVED, FrozenRun
from roadwatch_train.data.dataset import Json
from roadwatch_train.improve.pipeline import Request, improve
from roadwatch_train.improve.summary import sections, summary
from roadwatch_train.run.executors import Executors
from roadwatch_train.run.folder import REPORT, RESULTS
from roadwatch_train.run.results import first_results


def train_from(request: Request, folder: Path, executors: Executors) -> None:
    """Prints what changed, and only then writes the run, if it has passed its checks."""
    began = time.monotonic()
    with executors.metering() as executor:
        detector, rows, improvement = improve(request, executor, executors.cache)
    print(summary(improvement), end="\n\n")
    _require_sound(improvement)
    detector.save(folder / "models" / IMPROVED)
    rows.save(folder, DETECTOR_ROWS)
    files = [{"file": capture.name, "sha256": sha256_of(capture.path)} for capture in request.captures]
    frozen = FrozenRun.freeze(folder, {"selected": {}, "source": {"kind": "captures"}, "data": files})
    results = first_results(request.seed) | {"improvement": improvement, "frozen": frozen.sha256}
    pages = Environment(loader=PackageLoader("roadwatch_train.report"), autoescape=True, trim_blocks=True)
    page = pages.get_template("improvement.html").render(start=improvement["from"], sections=sections(improvement))
    (folder / REPORT).write_text(page, encoding="utf-8")
    results["seconds"] = time.monotonic() - began
    (folder / RESULTS).write_text(json.dumps(results, indent=1, allow_nan=False))


def _require_sound(improvement: Json) -> None:
    if not (known := improvement["known_attacks"])["passed"]:
        lost = ", ".join(name for name, tally in known["classes"].items() if tally["lost"])
        looser = "" if improvement["target_per_day"] is None else ", or allow more false alarms"
        raise CheckError(
            f"no run was written, since too many known attacks would be lost ({lost}). If a capture labelled Benign "
            "holds an attack, label it; if it holds your own scanner, leave it out and declare that as expected"
            f"{looser}"
        )
    for name in improvement["new_classes"]:
        if not improvement["own"]["after"]["classes"][name]["named"]:
            raise CheckError(f"no run was written, since {name} cannot be told from other traffic by its headers")
