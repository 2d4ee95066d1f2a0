"""The API's reference, as a page made from its OpenAPI description."""

from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from roadwatch_hub.web.access import Viewer

router = APIRouter(include_in_schema=False)
_templates = Environment(loader=PackageLoader("roadwatch_hub.api"), autoescape=True, trim_blocks=True)


@router.get("/docs")
def docs(request: Request, _user: Viewer) -> HTMLResponse:
    described = request.app.openapi()
    topics: dict[str, list[dict[str, Any]]] = {}
    for path, methods in sorted(described["paths"].items()):
        for method, operation in methods.items():
            topic = operation.get("tags", ["other"])[0]
            topics.setdefault(topic, []).append(operation | {"method": method.upper(), "path": path})
    page = _templates.get_template("docs.html")
    return HTMLResponse(page.render(topics=topics, schemas=described["components"]["schemas"], info=described["info"]))


@router.get("/docs.css")
def style(_user: Viewer) -> Response:
    return Response((files("roadwatch_hub.api") / "templates/docs.css").read_text(), media_type="text/css")
