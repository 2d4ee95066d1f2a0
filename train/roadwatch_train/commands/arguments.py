"""Kinds of argument that several commands take."""

from pathlib import Path

PACKAGED = "default"


def bundle_path(text: str) -> Path:
    """A file that is itself named `default` is given as ./default."""
    if text != PACKAGED:
        return Path(text)
    from roadwatch.models.bundle import DEFAULT_BUNDLE

    return DEFAULT_BUNDLE
