"""What a unit has learnt of its site, as one file. docs/reference/formats.md describes it."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
MAX_BYTES = 8 << 20  # unpacked; full tables take a small part of it

Part = dict[str, NDArray[Any]]  # one learner's
SiteState = dict[str, Part]  # by learner


class Progress(TypedDict):
    judging: bool
    learnt_seconds: int
    judges_in_seconds: int


class Learner(Protocol):
    """It counts the time that it has watched, and never goes by the date, since a unit's clock may be wrong."""

    def saved(self) -> Part:
        """Copies, so that another thread may write them."""

    def restore(self, part: Part) -> None:
        """Start from this part, or from nothing if it is empty. Raises ValueError if it is damaged."""

    def progress(self) -> Progress: ...


def saved_state(learners: Mapping[str, Learner]) -> SiteState:
    return {name: learner.saved() for name, learner in learners.items()}


def restore_state(learners: Mapping[str, Learner], state: SiteState) -> list[str]:
    """A learner whose part is damaged starts from nothing. Returns what was wrong."""
    faults = []
    for name, learner in learners.items():
        try:
            learner.restore(state.get(name, {}))
        except ValueError as error:
            faults.append(f"its {name} cannot be used: {error}")
            learner.restore({})
    return faults


def state_bytes(state: SiteState) -> bytes:
    arrays: dict[str, Any] = {f"{name}.{key}": array for name, part in state.items() for key, array in part.items()}
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, format=np.array(FORMAT), **arrays)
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
    state: SiteState = {}
    for name, array in arrays.items():
        learner, _, key = name.partition(".")
        state.setdefault(learner, {})[key] = array
    return state


def _array(content: bytes) -> NDArray[Any]:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
