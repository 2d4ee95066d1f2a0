"""How a task reads a file of the client's, wherever it runs."""

from contextvars import ContextVar
from pathlib import Path


class Files:
    """On the client's own machine."""

    def local_copy(self, path: Path) -> Path:
        return path

    def as_on_client(self, message: str) -> str:
        return message


FILES: ContextVar[Files] = ContextVar("files")  # a cluster sets it for each task


def local_copy(path: Path) -> Path:
    """The file itself, or on a cluster the worker's copy of it. The path must be among the task's arguments."""
    return FILES.get(Files()).local_copy(path)


def as_on_client(message: str) -> str:
    """With the user's names for the files, in place of their copies'."""
    return FILES.get(Files()).as_on_client(message)
