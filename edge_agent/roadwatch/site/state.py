"""What a unit has learnt of its site, as one file. docs/reference/formats.md describes it."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
MAX_BYTES = 8 << 20  # unpacked; full tables take a small part of it

Part = dict[str, NDArray[Any]]  # one learner's
SiteState = dict[str, Part]  # by learner


class Learner(Protocol):
    """It counts the time that it has watched, and never goes by the date, since a unit's clock may be wrong."""

    bridges_gaps: bool  # for captures: the time since the part was saved is a silence, as it would be within one

    def saved(self) -> Part:
        """Copies, so that another thread may write them."""

    def restore(self, part: Part) -> None:
        """Start from this part, or from nothing if it is empty. Raises ValueError if it is damaged."""

    def progress(self) -> Mapping[str, Any]:
        """At least `judging`, `learnt_seconds` and `judges_in_seconds`."""


def state_bytes(state: SiteState) -> bytes:
    arrays: dict[str, Any] = {f"{name}.{key}": array for name, part in state.items() for key, array in part.items()}
    content = io.BytesIO()
    np.savez_compressed(content, format=np.array(FORMAT), count=np.array(len(arrays)), **arrays)
    return content.getvalue()


def parse_state(content: bytes) -> SiteState:
    """Raises ValueError, with the cause, unless it is whole."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError("it is too large")
            arrays = {name.removesuffix(".npy"): _array(archive.read(name)) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, MemoryError) as error:
        raise ValueError("it is damaged") from error
    if (version := arrays.pop("format", np.array(None)).tolist()) != FORMAT:
        raise ValueError(f"it is of format {version}, and this version reads format {FORMAT}")
    if arrays.pop("count", np.array(None)).tolist() != len(arrays):  # no checksum covers a zip's directory
        raise ValueError("it is damaged")
    state: SiteState = {}
    for name, array in arrays.items():
        learner, _, key = name.partition(".")
        state.setdefault(learner, {})[key] = array
    return state


def _array(content: bytes) -> NDArray[Any]:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
