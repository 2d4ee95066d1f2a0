"""The health check. It is open to all, so it tells nothing of the fleet."""

from fastapi import APIRouter
from sqlalchemy import select

from roadwatch_hub.store.tables import counters
from roadwatch_hub.web.access import TheHub

router = APIRouter(tags=["hub"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
def health(hub: TheHub) -> dict[str, str]:
    """Answers 200 while the hub can read its database. It needs no token."""
    with hub.read() as db:
        db.execute(select(counters).limit(1)).all()
    return {"status": "ok"}
