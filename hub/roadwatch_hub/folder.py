"""Opens a hub's data folder, and sets it up the first time."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from roadwatch.base.atomic import make_folder, write_durably
from roadwatch_hub.accounts import audit, tokens, users
from roadwatch_hub.features import FEATURES
from roadwatch_hub.hub import Feature, Hub
from roadwatch_hub.settings import Settings, load_settings
from roadwatch_hub.store.tables import metadata
from roadwatch_hub.values import Paging

ADMIN = "admin"
TOKEN_FILE = "admin-token"


def open_hub(
    data: Path,
    settings: Settings | None = None,
    features: Sequence[Feature] = FEATURES,
    now: Callable[[], float] = time.time,
) -> Hub:
    make_folder(data, 0o700)
    hub = Hub(data, settings or load_settings(data), features, now)
    with hub.write() as db:
        metadata.create_all(db)
    if not users.list_users(hub, Paging(limit=0)).total:
        users.add_user(hub, audit.HUB, ADMIN, "admin")
        token = tokens.add_token(hub, audit.HUB, ADMIN, TOKEN_FILE).token
        write_durably(data / TOKEN_FILE, f"{token}\n".encode(), 0o600)
    return hub
