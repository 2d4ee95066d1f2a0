"""The two things that a rollout can change, behind the same few methods. A file is known by its SHA-256."""

import hashlib
from pathlib import Path
from typing import NamedTuple, Protocol

from roadwatch.base.atomic import sync_folder, write_durably
from roadwatch.config.settings import Config
from roadwatch.errors import CheckError
from roadwatch.install.bundle_store import ChosenBundle, demote, installed_bundle, newest_dates, trusted_bundle
from roadwatch.install.dates import Dates, dates_of
from roadwatch.install.declarations import INSTALLED, dates_of_declarations, parse_declarations
from roadwatch.install.paths import Layout
from roadwatch.install.signatures import verify
from roadwatch.install.updates import change_bundle, install_bundle
from roadwatch.site.declaration import MAX_DECLARATIONS, check_classes

NOTHING = ""  # in place of a digest: the packaged bundle, or no declarations
REPLACED, NEWEST = "replaced-declarations.toml", "newest-declarations-dates"


class Checked(NamedTuple):
    dates: Dates
    is_in_use: bool = False  # under another signature, as when a key is replaced


class Store(Protocol):
    def in_use(self) -> str: ...

    def newest(self) -> Dates:
        """Of all that were ever installed."""

    def check(self, content: bytes) -> Checked:
        """Nothing in it is parsed until its signature holds."""

    def install(self, content: bytes) -> None: ...

    def undo(self, replaced: str) -> None:
        """Go back to exactly that file, or raise and change nothing."""


class BundleStore:
    NAME = "the bundle"

    def __init__(self, layout: Layout, _config: Config) -> None:
        self._layout, self._chosen = layout, installed_bundle(layout)

    def in_use(self) -> str:
        return _digest_of_bundle(self._chosen)

    def newest(self) -> Dates:
        return newest_dates(self._chosen, self._layout)

    def check(self, content: bytes) -> Checked:
        bundle = trusted_bundle(content, self.NAME, self._layout)
        return Checked(dates_of(content, self.NAME) or Dates(), bundle.id == self._chosen.bundle.id)

    def install(self, content: bytes) -> None:
        install_bundle(content, self.NAME, self._layout)

    def undo(self, replaced: str) -> None:
        def change(in_use: ChosenBundle) -> ChosenBundle:
            earlier = demote(in_use, self._layout)
            _require_same(_digest_of_bundle(earlier), replaced)
            return earlier

        change_bundle(self._layout, change, "The rollout that brought it is undone")


class DeclarationStore:
    NAME = "the declarations"

    def __init__(self, layout: Layout, config: Config) -> None:
        self._layout, self._config = layout, config
        self._current, self._replaced, self._newest = (layout.bundles / name for name in (INSTALLED, REPLACED, NEWEST))

    def in_use(self) -> str:
        return _digest_of_file(self._current)

    def newest(self) -> Dates:
        return Dates.from_line(self._newest.read_bytes(), str(self._newest)) if self._newest.exists() else Dates()

    def check(self, content: bytes) -> Checked:
        verify(content, self.NAME, self._layout.keys)
        declarations = parse_declarations(content, self.NAME)
        if not declarations.are_for(self._config.host):
            raise CheckError(f"{self.NAME} were signed for other units")
        if len(declarations.expected) + len(self._config.expected) > MAX_DECLARATIONS:
            raise CheckError(f"with the unit's own, there would be over {MAX_DECLARATIONS} declarations")
        check_classes(declarations.expected, installed_bundle(self._layout).bundle.manifest.classes[1:], self.NAME)
        return Checked(dates_of_declarations(content, self.NAME))

    def install(self, content: bytes) -> None:
        write_durably(self._newest, dates_of_declarations(content, self.NAME).to_line())
        _copy(self._current, self._replaced)
        write_durably(self._current, content)

    def undo(self, replaced: str) -> None:
        _require_same(_digest_of_file(self._replaced), replaced)
        _copy(self._replaced, self._current)


def _require_same(found: str, replaced: str) -> None:
    if found != replaced:
        raise CheckError("what the trial replaced is gone, so it cannot be undone")


def _digest_of_bundle(chosen: ChosenBundle) -> str:
    return NOTHING if chosen.source == "packaged" else chosen.digest.hex()


def _digest_of_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else NOTHING


def _copy(source: Path, target: Path) -> None:
    """Its absence is copied too."""
    if source.exists():
        write_durably(target, source.read_bytes())
    else:
        target.unlink(missing_ok=True)
        sync_folder(target.parent)
