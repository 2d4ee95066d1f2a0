"""Several labels files as one set of captures."""

from collections.abc import Sequence
from pathlib import Path

from roadwatch_train.data.captures.labels import Capture, read_labels


def read_captures(paths: Sequence[Path]) -> list[Capture]:
    """A folder stands for its labels.csv, and a file that is named twice counts once."""
    files = [path / "labels.csv" if path.is_dir() else path for path in paths]
    return [capture for file in {file.resolve(): file for file in files}.values() for capture in read_labels(file)]
