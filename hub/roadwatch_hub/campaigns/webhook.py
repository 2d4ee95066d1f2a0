"""Posts one notification for each campaign. What is still to be posted is in the database, so a restart loses none."""

import logging
import ssl
from collections.abc import Mapping
from typing import Any

import httpx
from sqlalchemy import select

from roadwatch.base.text import printable
from roadwatch_hub.campaigns.queries import Campaign, campaign_of
from roadwatch_hub.campaigns.tables import campaigns
from roadwatch_hub.hub import Hub
from roadwatch_hub.values import HOUR

TIMEOUT_SECONDS = 10
FIRST_RETRY_SECONDS = 10  # it doubles each time, up to an hour
MAX_TRIES = 80  # which take about three days
AT_ONCE = 20

log = logging.getLogger(__name__)


def notify(hub: Hub) -> None:
    column, url = campaigns.c, hub.settings.webhook.url
    if not url:
        return
    with hub.read() as db:
        query = select(campaigns).where(column.notify_at <= hub.now()).order_by(column.notify_at, column.id)
        waiting = db.execute(query.limit(AT_ONCE)).mappings().all()
    for row in waiting:
        error = _post(url, notification(hub, campaign_of(row, hub.now())), f"roadwatch-campaign-{row['id']}")
        with hub.write() as db:
            db.execute(campaigns.update().where(column.id == row["id"]).values(_outcome(row, error, hub.now())))
        if error:
            log.warning("the webhook did not take campaign %d: %s", row["id"], error)
            break  # the others would fare no better just now


def notification(hub: Hub, campaign: Campaign) -> dict[str, Any]:
    link = f"{hub.url}/campaigns/{campaign.id}"
    what = ", ".join(campaign.classes[:3]) or f"Probes of {', '.join(campaign.services[:3]) or 'a few ports'}"
    who = f"from {campaign.source}" if campaign.source else "at the same moment"
    # A unit chooses its classes' names, and chat programs take these signs for markup.
    text = printable(f"{what} {who}, at {campaign.unit_count:,} units so far").translate(dict.fromkeys(b"<>&@[]", " "))
    fields = campaign.model_dump(mode="json", exclude={"notified_at", "notify_error"})
    return {"event_type": "campaign", "text": f"roadwatch: {text}. {link}", "url": link, "campaign": fields}


def _post(url: str, body: dict[str, Any], key: str) -> str | None:
    """Returns why it failed. That never quotes the URL, which is often a secret."""
    headers = {"Idempotency-Key": key}
    trust = ssl.create_default_context()  # the system's, which has the operator's own authority; httpx's list has not
    try:
        with httpx.stream(
            "POST", url, json=body, headers=headers, timeout=TIMEOUT_SECONDS, verify=trust, trust_env=False
        ) as response:
            return None if response.is_success else f"it answered {response.status_code}"
    except httpx.TransportError as error:
        return printable(f"{type(error).__name__}: {error}"[:200])
    except httpx.InvalidURL:
        return "webhook.url is not a valid address"


def _outcome(row: Mapping[Any, Any], error: str | None, now: float) -> dict[str, Any]:
    tries = row["notify_tries"] + 1
    is_retried = error and tries < MAX_TRIES
    return {
        "notify_tries": tries,
        "notify_error": error,
        "notified_at": None if error else now,
        "notify_at": now + min(FIRST_RETRY_SECONDS * 2 ** (tries - 1), HOUR) if is_retried else None,
    }
