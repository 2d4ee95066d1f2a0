"""What the Debian package does each time that it is configured, before it enables and starts the service."""

from pathlib import Path

from roadwatch.install.paths import ENVIRONMENT, SYSTEM, Layout
from roadwatch.install.places import make_places

# How `roadwatch install` has always begun its units. The package's own, and so an operator's copies of them, do not.
INSTALLED_MARK = "# Written by `roadwatch install`"


def configure(layout: Layout) -> None:
    make_places(layout)
    # These would hide the package's units. All else that the kit's service had is where the package's looks for it.
    if replaced := list(filter(_was_installed, layout.units)):
        for path in (layout.enabling_link, layout.account, *replaced):
            path.unlink(missing_ok=True)
        print(
            "The package has taken over the service from `roadwatch install`, with its settings and data.\n"
            f"You can now delete the old program ({ENVIRONMENT} by default), and any link to it in /usr/local/bin."
        )


def _was_installed(unit: Path) -> bool:
    return unit.is_file() and unit.read_bytes().startswith(INSTALLED_MARK.encode())


if __name__ == "__main__":
    configure(SYSTEM)
