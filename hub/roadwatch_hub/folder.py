"""Opens a hub's data folder, and sets it up the first time."""

import fcntl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, select

from roadwatch.base.atomic import make_folder, write_durably
from roadwatch.base.text import printable
from roadwatch.errors import InputError
from roadwatch_hub.accounts import audit, tokens
from roadwatch_hub.features import FEATURES
from roadwatch_hub.hub import Feature, Hub
from roadwatch_hub.settings import FILE_NAME, Settings, commented_settings, load_settings
from roadwatch_hub.store import backup
from roadwatch_hub.store.schema import migrate
from roadwatch_hub.store.tables import units, users

ADMIN = "admin"
TOKEN_FILE = "admin-token"
LOCK_FILE = "hub.lock"


def open_hub(
    data: Path,
    settings: Settings | None = None,
    features: Sequence[Feature] = FEATURES,
    now: Callable[[], float] = time.time,
) -> Hub:
    make_folder(data, 0o700)
    hub = Hub(data, settings or load_settings(data), features, now)
    migrate(hub.database)
    if not (data / FILE_NAME).exists():
        write_durably(data / FILE_NAME, commented_settings().encode(), 0o600)  # it may come to hold a password
    with hub.write() as db:
        if not first_admin(db):
            db.execute(users.insert().values(name=ADMIN, role="admin", created=now()))
            audit.record(hub, db, audit.HUB, "add user", ADMIN, "admin")
            _leave_token(hub, db)
    return hub


def first_admin(db: Connection) -> str | None:
    name: str | None = db.scalar(select(users.c.name).where(users.c.role == "admin").order_by(users.c.created))
    return name


@contextmanager
def sole_use(data: Path) -> Iterator[None]:
    """Two hubs on one folder would take the broker's session from each other."""
    make_folder(data, 0o700)
    with (data / LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{data}: a hub is running on this folder; stop it first") from None
        yield


def restore(data: Path, path: Path, *, replace: bool) -> None:
    """All of the backup or, if anything fails, none of it."""
    with sole_use(data), backup.opened_backup(path, data) as saved:
        hub = open_hub(data)
        with hub.write() as db:
            is_in_use = db.scalar(select(units.c.name).limit(1)) or db.scalar(select(users.c.name).offset(1))
            if is_in_use and not replace:
                raise InputError(f"{data}: its hub has units or users; restore into a new folder, or give --replace")
            backup.replace_rows(saved, db)
            audit.record(hub, db, audit.COMMAND_LINE, "restore", printable(path.name))
            _leave_token(hub, db)


def _leave_token(hub: Hub, db: Connection) -> None:
    token = tokens.issue(hub, db, "api", first_admin(db) or ADMIN, None, TOKEN_FILE).token
    write_durably(hub.data / TOKEN_FILE, f"{token}\n".encode(), 0o600)
