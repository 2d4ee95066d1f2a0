"""Tells whether two installations would compute the same results."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import roadwatch
import roadwatch_export
import roadwatch_train


@cache
def code_version() -> str:
    """A hash of the source, which is the same on every kind of machine."""
    digest = hashlib.sha256()
    for package in (roadwatch, roadwatch_export, roadwatch_train):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


@cache
def build_version() -> str:
    """Also of this machine's compiled modules, and of the libraries that compute rows and scores."""
    digest = hashlib.sha256(" ".join([code_version(), version("numpy"), version("onnxruntime")]).encode())
    for file in sorted(Path(roadwatch.__path__[0]).rglob("*.so")):
        digest.update(file.read_bytes())
    return digest.hexdigest()
