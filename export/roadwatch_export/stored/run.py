"""A frozen run: its models, the rows to check an export on, and the hashes that show it unchanged."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch_export.stored.hashes import sha256_of as sha256_of
from roadwatch_export.stored.model import StoredModel

FROZEN, FROZEN_FORMAT = "frozen.json", 1
VALIDATION, CALIBRATION = "validation", "calibration"
DETECTOR_ROWS = "detector"  # a sample of its training rows
HASHED = ("models", "rows")
IMPROVED = "improved"  # the detector of `train --from`
DETECTOR = "xgboost"  # on captures, this name also brings the deployed prefilter, classifier and anomaly model


class KeptRows(NamedTuple):
    """Unscaled, in the models' column order. Validation or training rows; never test rows."""

    values: Values
    labels: NDArray[np.intp]
    classes: list[str]

    def save(self, run: Path, name: str) -> None:
        (run / "rows").mkdir(exist_ok=True)
        np.savez_compressed(run / "rows" / f"{name}.npz", **self._asdict())


@dataclass(frozen=True)
class FrozenRun:
    folder: Path
    facts: dict[str, Any]

    @classmethod
    def freeze(cls, folder: Path, choices: dict[str, Any]) -> "FrozenRun":
        hashes = {name: sha256_of(folder / name) for name in _hashable(folder)}
        facts = {"format": FROZEN_FORMAT, **choices, "files": hashes}
        (folder / FROZEN).write_text(json.dumps(facts, indent=1, allow_nan=False))
        return cls(folder, facts)

    @classmethod
    def open(cls, folder: Path) -> "FrozenRun":
        try:
            facts = json.loads((folder / FROZEN).read_bytes())
        except (FileNotFoundError, ValueError) as error:
            raise InputError(f"{folder}: holds no frozen run; `roadwatch train` writes one") from error
        if not isinstance(facts, dict) or facts.get("format") != FROZEN_FORMAT:
            raise InputError(f"{folder}: was trained by another version of roadwatch; train it again")
        return cls(folder, facts)

    @property
    def sha256(self) -> str:
        return sha256_of(self.folder / FROZEN)

    @property
    def has_detector(self) -> bool:
        return f"models/{DETECTOR}/model.json" in self.facts["files"]

    @property
    def is_improvement(self) -> bool:
        return f"models/{IMPROVED}/model.json" in self.facts["files"]

    def has_model(self, name: str, task: str) -> bool:
        return f"models/{name}/{task}/model.json" in self.facts["files"]

    def ranked(self, task: str) -> list[str]:
        """The models fitted for a task, from the best on the validation rows."""
        return list(self.facts.get("ranked", {}).get(task, ()))

    def owns(self, path: Path) -> bool:
        place, folder = path.resolve(), self.folder.resolve()
        return place == folder / FROZEN or any(place.is_relative_to(folder / part) for part in HASHED)

    def added_files(self) -> list[str]:
        """What has been put among the run's own files since it was frozen."""
        return [name for name in _hashable(self.folder) if name not in self.facts["files"]]

    def detector_folder(self) -> Path:
        name = IMPROVED if self.is_improvement else DETECTOR
        self._verify(f"models/{name}/", "detector")
        return self.folder / "models" / name

    def model(self, name: str, task: str) -> StoredModel:
        self._verify(f"models/{name}/{task}/", f"{task} {name} model")
        return StoredModel.load(self.folder / "models" / name / task)

    def rows(self, name: str) -> KeptRows:
        self._verify(f"rows/{name}.npz", f"{name} rows")
        with np.load(self.folder / "rows" / f"{name}.npz", allow_pickle=False) as arrays:
            return KeptRows(arrays["values"], arrays["labels"], arrays["classes"].tolist())

    def _verify(self, prefix: str, what: str) -> None:
        hashes = {name: digest for name, digest in self.facts["files"].items() if name.startswith(prefix)}
        if not hashes:
            raise InputError(f"{self.folder}: holds no {what}")
        for name, digest in hashes.items():
            if not (self.folder / name).is_file() or sha256_of(self.folder / name) != digest:
                raise InputError(f"{self.folder / name}: has changed since the run was frozen; train it again")


def _hashable(folder: Path) -> list[str]:
    files = sorted(file for part in HASHED for file in (folder / part).rglob("*") if file.is_file())
    return [file.relative_to(folder).as_posix() for file in files]
