"""What a unit's heartbeat says of its own settings."""

import json
from typing import Literal


def has_setting_on(heartbeat: str | None, name: Literal["hub", "metered", "rollouts"]) -> bool:
    """`heartbeat` is the event as it is stored."""
    match json.loads(heartbeat or "null"):
        case {"stats": {"unit": dict(settings)}}:
            return settings.get(name) is True
    return False
