"""Changes the unit's bundle, and has the running service follow. If it cannot, the change is undone."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from roadwatch.control import NotRunningError, ask
from roadwatch.errors import CheckError, InputError
from roadwatch.install.bundle_store import (
    CURRENT,
    ChosenBundle,
    changing,
    demote,
    installed_bundle,
    newest_dates,
    promote,
    trusted_bundle,
)
from roadwatch.install.dates import Dates, dates_of
from roadwatch.install.paths import Layout
from roadwatch.models.bundle import Bundle, read_bundle

DROPPING = "drops the site's baseline, so unknown kinds of attack are found only by what the unit learns itself"

log = logging.getLogger(__name__)


def update(path: Path, layout: Layout, *, drop_baseline: bool = False, allow_older: bool = False) -> ChosenBundle:
    return install_bundle(read_bundle(path), str(path), layout, drop_baseline=drop_baseline, allow_older=allow_older)


def install_bundle(
    content: bytes, name: str, layout: Layout, *, drop_baseline: bool = False, allow_older: bool = False
) -> ChosenBundle:
    bundle = trusted_bundle(content, name, layout)
    dates = dates_of(content, name) or Dates()

    def change(in_use: ChosenBundle) -> ChosenBundle:
        # Root's say-so also forgets the newest, which may have come from a wrong clock or a stolen key.
        newest = dates if allow_older else max(dates, newest_dates(in_use, layout))
        if dates < newest and bundle.id != in_use.bundle.id:
            raise CheckError(
                f"nothing was changed: {name} is older than a bundle that this unit has had. It is {dates}, and that"
                f" one is {newest}. To install it all the same, add --allow-older"
            )
        if _drops_baseline(in_use.bundle, bundle) and not drop_baseline:
            raise CheckError(
                f"nothing was changed: {name} {DROPPING}. To keep one, give this bundle to `roadwatch baseline --model`"
                " with the site's samples. To go without, add --drop-baseline"
            )
        promote(content, bundle, newest, in_use, layout)
        return ChosenBundle(bundle, layout.bundles / CURRENT)

    return change_bundle(layout, change, "`roadwatch rollback` restores it")


def rollback(layout: Layout) -> ChosenBundle:
    """A way out of a bad bundle, so it is never refused for a baseline's sake."""
    return change_bundle(
        layout, lambda in_use: demote(in_use, layout), "To have it back, `roadwatch update` with that bundle again"
    )


def change_bundle(layout: Layout, change: Callable[[ChosenBundle], ChosenBundle], remedy: str) -> ChosenBundle:
    if layout.is_system and os.geteuid() != 0:
        raise InputError("only root can change the unit's bundle; use sudo")
    asked = False
    try:
        with changing(layout):
            before = installed_bundle(layout)
            chosen = change(before)
            if _drops_baseline(before.bundle, chosen.bundle):
                log.warning("this %s. %s", DROPPING, remedy)
            asked = True
            _have_loaded(chosen, layout)
            return chosen
    except BaseException:
        if asked:
            with suppress(CheckError, InputError):
                ask(layout.socket, "bundle", seconds=20)  # back to what was there
        raise


def _drops_baseline(old: Bundle, new: Bundle) -> bool:
    return bool(old.manifest.baseline and not new.manifest.baseline)


def _have_loaded(chosen: ChosenBundle, layout: Layout) -> None:
    try:
        loaded = ask(layout.socket, "bundle")
    except NotRunningError:
        log.warning("the service is not running; it will load this bundle when it starts")
        return
    if loaded["id"] != chosen.bundle.id or loaded["refusals"]:
        raise CheckError(f"the service could not load it, so nothing was changed: {'; '.join(loaded['refusals'])}")
