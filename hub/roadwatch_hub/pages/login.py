"""Logging in and out, and a user's own password."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from roadwatch_hub.accounts.users import MAX_PASSWORD, MIN_PASSWORD
from roadwatch_hub.errors import NotFoundError, RequestError
from roadwatch_hub.pages.render import Field, go_to, is_simulated, page
from roadwatch_hub.web import access
from roadwatch_hub.web.access import TheHub, Viewer

STATIC = {file.name: file for file in Path(__file__).with_name("static").iterdir()}

router = APIRouter(include_in_schema=False)


@router.get("/static/{name}")
def static_file(name: str, _: Viewer) -> Response:
    if name not in STATIC:
        raise NotFoundError("there is no such file")
    return FileResponse(STATIC[name], headers={"Cache-Control": "private, max-age=300"})


@router.get("/login")
def login_form(request: Request, next: str = "", code: str = "", style: bool = False) -> Response:
    """A link's code is used by the form and not by the visit, which a mail filter may make first."""
    if style:  # this is the only page that a stranger may load, so its style is here too
        return FileResponse(STATIC["base.css"])
    return page(request, "login", next=next, code=code, name="", fault="")


@router.post("/login")
def log_in(
    request: Request, hub: TheHub, name: Field = "", password: Field = "", code: Field = "", next: Field = ""
) -> Response:
    response = go_to("/password?if_none=1" if code and not is_simulated(hub) else next)
    try:
        if code:
            access.log_in_by_link(request, response, code)
        else:
            access.log_in(request, response, name, password)
    except RequestError as error:
        return page(request, "login", error.status, next=next, code="", name=name, fault=str(error))
    return response


@router.post("/logout")
def log_out(request: Request, _: Viewer) -> Response:
    response = go_to("/login")
    access.log_out(request, response)
    return response


@router.get("/password")
def password_form(request: Request, user: Viewer, if_none: bool = False) -> Response:
    return go_to("/") if if_none and user.has_password else _password_page(request)


@router.post("/password")
def change_password(request: Request, _: Viewer, old: Field = "", new: Field = "", again: Field = "") -> Response:
    response = go_to("/password?changed=1")
    try:
        if new != again:
            raise RequestError("the two new passwords differ")
        access.change_password(request, response, old, new)
    except RequestError as error:
        return _password_page(request, error.status, str(error))
    return response


def _password_page(request: Request, status: int = 200, fault: str = "") -> Response:
    return page(request, "password", status, fault=fault, shortest=MIN_PASSWORD, longest=MAX_PASSWORD)
