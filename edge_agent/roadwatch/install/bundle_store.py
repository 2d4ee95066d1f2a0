"""The bundles on a unit: the current one, the last good one before it, and the packaged one behind both.

The files alone say which bundle is in use, and the service follows them. A change is a series of steps, each of which
leaves either the old bundle or the new one in use, so it may be killed or lose power anywhere.
"""

import fcntl
import gc
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from roadwatch.base.atomic import sync_folder, write_durably
from roadwatch.base.memory import tidy_after_loading
from roadwatch.base.signals import uninterrupted
from roadwatch.decode.packet import KIND_IP, PACKET, UDP
from roadwatch.detector import Detector
from roadwatch.errors import CheckError, InputError
from roadwatch.install.dates import Dates, dates_of
from roadwatch.install.paths import SYSTEM, Layout
from roadwatch.install.places import make_store
from roadwatch.install.signatures import verify
from roadwatch.meter.settings import MeterLimits
from roadwatch.models.bundle import DEFAULT_BUNDLE, Bundle, parse_bundle, read_bundle

# In the order that they are tried. The outgoing one is what an unfinished update is replacing.
CURRENT, OUTGOING, PREVIOUS = BUNDLE_NAMES = "current.bundle", "outgoing.bundle", "previous.bundle"
NEWEST = "newest-dates"  # of the bundles that were ever installed, so that a rollback opens no door to older ones

StoreState = dict[str, tuple[int | None, ...]]


class ChosenBundle(NamedTuple):
    bundle: Bundle
    path: Path
    refusals: tuple[str, ...] = ()  # why those ahead of it were passed over
    digest: bytes = b""  # of the file
    store: StoreState | None = None  # when it was chosen

    @property
    def source(self) -> str:
        return "packaged" if self.path == DEFAULT_BUNDLE else "previous" if self.refusals else "current"

    @property
    def problems(self) -> list[str]:
        return [f"a bundle was refused, so the {self.source} one is in use: {why}" for why in self.refusals]


def store_state(layout: Layout) -> StoreState:
    """The bundles that may be there, in order. It is cheap, and changes whenever one of them does."""
    state: StoreState = {}
    for name in BUNDLE_NAMES:
        try:
            status = (layout.bundles / name).lstat()
            state[name] = status.st_ino, status.st_size, status.st_ctime_ns
        except FileNotFoundError:
            pass
        except OSError as error:  # as in a folder closed to the service
            state[name] = (error.errno,)
    return state


def installed_bundle(layout: Layout = SYSTEM, loaded: ChosenBundle | None = None) -> ChosenBundle:
    """The bundle that the service would load now. Signatures are always checked; `loaded` is not parsed again."""
    while True:
        state = store_state(layout)
        loaded = _first_usable(state, layout, loaded)
        if store_state(layout) == state:  # or a file was moved while it was being looked for
            return loaded._replace(store=state)


def _first_usable(names: Iterable[str], layout: Layout, loaded: ChosenBundle | None) -> ChosenBundle:
    def choose(path: Path) -> ChosenBundle:
        content = read_bundle(path)
        digest = hashlib.sha256(content).digest()
        if path != DEFAULT_BUNDLE:
            verify(content, str(path), layout.keys)
        bundle = loaded.bundle if loaded and loaded.digest == digest else _working_bundle(content, str(path))
        return ChosenBundle(bundle, path, tuple(refusals), digest)

    refusals: list[str] = []
    for path in (layout.bundles / name for name in names):
        try:
            return choose(path)
        except (CheckError, InputError) as error:
            refusals.append(str(error))
        except OSError as error:
            refusals.append(f"{error.filename or path}: {error.strerror}")
    return choose(DEFAULT_BUNDLE)


def trusted_bundle(content: bytes, name: str, layout: Layout) -> Bundle:
    """Nothing in it is parsed until its signature holds."""
    verify(content, name, layout.keys)
    return _working_bundle(content, name)


def newest_dates(in_use: ChosenBundle, layout: Layout) -> Dates:
    path = layout.bundles / NEWEST
    recorded = Dates.from_line(path.read_bytes(), str(path)) if path.exists() else Dates()
    return max(recorded, dates_of(read_bundle(in_use.path), str(in_use.path)) or Dates())


def _working_bundle(content: bytes, name: str) -> Bundle:
    tidy_after_loading()  # the peak of loading comes on top of a running service's memory
    bundle = parse_bundle(content, name, tidy=tidy_after_loading)
    try:
        _try_out(bundle)
    except Exception as error:  # whatever it is, it would stop the service at every start
        raise InputError(f"{name}: fails on a trial packet ({error})") from error
    gc.collect()  # a detector's parts refer to each other
    return bundle


@contextmanager
def changing(layout: Layout) -> Iterator[None]:
    """One change at a time, which is undone if an exception ends the block."""
    make_store(layout)
    lock = os.open(layout.bundles, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _tidy(layout.bundles)  # after one that was killed
        # Links take no room, so a change can be undone on a full disk.
        kept = {layout.bundles / name: layout.bundles / f".{name}.kept" for name in (CURRENT, PREVIOUS, NEWEST)}
        for path, link in kept.items():
            if path.exists():
                link.hardlink_to(path)
        try:
            yield
        except BaseException:
            with uninterrupted():
                _undo(layout.bundles, kept)
            raise
        finally:
            _tidy(layout.bundles)
    finally:
        os.close(lock)


def promote(content: bytes, bundle: Bundle, newest: Dates, in_use: ChosenBundle, layout: Layout) -> None:
    """Make `content` current."""
    current = layout.bundles / CURRENT
    write_durably(layout.bundles / NEWEST, newest.to_line())
    # The same bundle again, perhaps under a new key, must not cost the one to roll back to.
    if in_use.path == current and in_use.bundle.id != bundle.id:
        _move(current, layout.bundles / OUTGOING)
    write_durably(current, content)


def demote(in_use: ChosenBundle, layout: Layout) -> ChosenBundle:
    """Give up the current bundle for the one before it, which is returned."""
    current, previous = layout.bundles / CURRENT, layout.bundles / PREVIOUS
    if not current.exists():
        raise CheckError("nothing to roll back: the packaged bundle is in use")
    earlier = _first_usable([PREVIOUS], layout, in_use)
    if earlier.path != previous:
        _remove(previous)
    _remove(current)
    return earlier._replace(refusals=())


def _undo(folder: Path, kept: dict[Path, Path]) -> None:
    if (folder / OUTGOING).exists():
        _move(folder / OUTGOING, folder / CURRENT)
    for path, link in kept.items():
        if link.exists():
            _move(link, path)
        else:
            _remove(path)


def _tidy(folder: Path) -> None:
    """Leaves the bundles in the same order, under their usual names."""
    current, outgoing, previous = (folder / name for name in BUNDLE_NAMES)
    if outgoing.exists():
        _move(outgoing, previous if current.exists() else current)
    elif previous.exists() and not current.exists():
        _move(previous, current)
    for leftover in (*folder.glob(".*.kept"), *folder.glob(".*.part")):
        leftover.unlink()


# Each step is on the disk before the next begins.


def _move(source: Path, target: Path) -> None:
    source.replace(target)
    sync_folder(target.parent)


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    sync_folder(path.parent)


def _try_out(bundle: Bundle) -> None:
    packet = np.zeros(1, PACKET)
    packet["kind"], packet["proto"] = KIND_IP, UDP
    detector = Detector(bundle, host="", limits=MeterLimits(flows=1024, hosts=256))
    detector.feed_packets(packet)
    detector.finish()
