"""The unit's ExecReload. Unlike a signal, it waits, so `systemctl reload` fails when the file is refused."""

import sys

from roadwatch.errors import CheckError, InputError
from roadwatch.service.control import ask
from roadwatch.service.layout import SYSTEM

if __name__ == "__main__":
    try:
        ask(SYSTEM, "reload")
    except (CheckError, InputError) as error:
        sys.exit(f"reload failed: {error}")
