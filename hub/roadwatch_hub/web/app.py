"""Makes the web application from the features' routers."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import DataError, OperationalError
from starlette.exceptions import HTTPException

from roadwatch import __version__
from roadwatch.errors import InputError
from roadwatch_hub.accounts.logins import Logins
from roadwatch_hub.hub import Hub
from roadwatch_hub.values import first_fault
from roadwatch_hub.web.access import check_csrf
from roadwatch_hub.web.guard import Guard, database_down, refusal


class Refusal(BaseModel):
    detail: str


def create_app(hub: Hub) -> FastAPI:
    # FastAPI's own documentation pages load scripts from outside.
    app = FastAPI(
        title="roadwatch hub",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(check_csrf)],
        responses={"4XX": {"model": Refusal, "description": "Refused"}},
    )
    app.state.hub, app.state.logins = hub, Logins(hub)
    for feature in hub.features:
        for router in feature.routers:
            app.include_router(router)
    for kind in (InputError, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(OperationalError, database_down)
    app.add_exception_handler(DataError, _refuse_value)
    app.add_middleware(Guard, hub=hub)
    return app


def _refuse_value(request: Request, _error: Exception) -> Response:
    return refusal(request, 400, "the request holds a value that the database cannot take")


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, error.detail)
    if isinstance(error, RequestValidationError) and any(map(_is_unread_json, error.errors())):
        return refusal(request, 422, "send JSON, with the header `Content-Type: application/json`")
    if isinstance(error, RequestValidationError | ValidationError):
        return refusal(request, 422, first_fault(error.errors()))
    return refusal(request, getattr(error, "status", 400), str(error))


def _is_unread_json(fault: dict[str, object]) -> bool:
    """As `curl -d` sends it."""
    return fault["type"] == "model_attributes_type" and isinstance(fault["input"], bytes)
