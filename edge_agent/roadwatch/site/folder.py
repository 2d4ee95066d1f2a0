"""The folder that keeps a site's state: the service's own, or that of `replay --site`."""

import fcntl
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from roadwatch.base.atomic import make_folder, sync_folder, write_durably
from roadwatch.errors import InputError
from roadwatch.site.state import MAX_BYTES, SiteState, parse_state, state_bytes

if TYPE_CHECKING:  # so that `site` does without onnxruntime
    from roadwatch.site.learning import Learning

SAVE_SECONDS = 30  # of a replay's running time, which is the most that an interruption loses
MAX_SET_ASIDE = 8  # files; on a failing disk, the last of them is replaced

log = logging.getLogger(__name__)


class SiteFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = path / "site.npz"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other programs from writing here. It makes the folder if there is none."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path}: is not a folder")
        make_folder(self.path, 0o700)
        folder = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{self.path}: another roadwatch is learning in this folder") from None
            yield
        finally:
            os.close(folder)

    @contextmanager
    def replaying(self, site: "Learning") -> Iterator[Callable[[], None]]:
        """Starts from what is kept here. Yields a function to call after each batch, which saves it now and then."""
        saved_at = monotonic()

        def save_if_due() -> None:
            nonlocal saved_at
            if monotonic() - saved_at >= SAVE_SECONDS:
                self.save(site.saved())
                saved_at = monotonic()

        with self.held():
            self.load(partial(site.start, bridges_gaps=True))
            yield save_if_due
            self.save(site.saved())

    def read(self) -> SiteState:
        """Empty if nothing has been kept. Raises ValueError if the file is damaged."""
        try:
            with self.file.open("rb") as file:
                return parse_state(file.read(MAX_BYTES))
        except FileNotFoundError:
            return {}

    def load(self, restore: Callable[[SiteState], list[str]]) -> str | None:
        """Hands what was kept to `restore`. A file that is damaged, or has a damaged part, is set aside: says so."""
        for draft in self.path.glob(f".{self.file.name}.*.part"):  # left by a power cut
            draft.unlink()
        try:
            state, faults = self.read(), []
        except ValueError as error:
            state, faults = {}, [str(error)]
        if not (faults := faults + restore(state)):
            return None
        names = [self.path / f"set-aside-{number}.npz" for number in range(1, MAX_SET_ASIDE + 1)]
        kept = self.file.replace(next((name for name in names if not name.exists()), names[-1]))
        note = f"{self.file} was set aside as {kept.name}, and what it held is learnt again: {'; '.join(faults)}"
        log.warning("%s", note)
        return note

    def save(self, state: SiteState) -> None:
        make_folder(self.path, 0o700)
        write_durably(self.file, state_bytes(state), 0o600)

    def forget_unless_held(self) -> None:
        if self.file.exists():
            with self.held():
                self.forget()

    def forget(self) -> None:
        if self.file.exists():
            self.file.unlink()
            sync_folder(self.path)
