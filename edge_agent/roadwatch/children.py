"""Short-lived processes, for libraries that are too large to keep loaded."""

import sys


def module_command(module: str) -> list[str]:
    """Never imports from the working folder; nor, as in the service, from a home folder that its parent ignores."""
    return [sys.executable, "-I" if sys.flags.isolated else "-P", "-m", module]
