"""The API for evidence, and its part in the hub."""

from fastapi import APIRouter, Response

from roadwatch_hub.evidence import fetching
from roadwatch_hub.hub import Feature, Handler, Task
from roadwatch_hub.web.access import Operator, TheHub, Viewer

PCAPNG = "application/x-pcapng"

router = APIRouter(prefix="/api/incidents/{incident}", tags=["incidents"])


@router.get("/evidence")
def get_evidence(hub: TheHub, _user: Viewer, incident: int) -> fetching.Evidence:
    return fetching.get_evidence(hub, incident)


@router.post("/evidence", status_code=202)
def request_evidence(hub: TheHub, user: Operator, incident: int) -> fetching.Evidence:
    """Asks the unit for it. A unit that is away is asked when it comes back, for up to a week."""
    return fetching.request_evidence(hub, user.name, incident)


@router.get("/evidence.pcapng", response_class=Response, responses={200: {"content": {PCAPNG: {}}}})
def download_evidence(hub: TheHub, _user: Viewer, incident: int) -> Response:
    name, content = fetching.evidence_file(hub, incident)
    return Response(content, media_type=PCAPNG, headers={"Content-Disposition": f'attachment; filename="{name}"'})


FEATURE = Feature(
    routers=[router],
    handlers=[Handler("evidence", fetching.parse_reply, fetching.store_replies)],
    tasks=[Task(2, fetching.send_requests)],
    on_false=fetching.request_for_training,
)
