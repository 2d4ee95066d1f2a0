"""Users, tokens and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from roadwatch_hub.accounts import audit, tokens, users
from roadwatch_hub.accounts.users import Role
from roadwatch_hub.hub import Hub
from roadwatch_hub.pages.render import Field, go_to, page, wanted_by
from roadwatch_hub.values import MAX_PAGE, Id, Line, Name, Paging
from roadwatch_hub.web.access import Admin, TheHub

UserName = Annotated[Name, Form()]

router = APIRouter(include_in_schema=False)


@router.get("/users")
def user_list(request: Request, hub: TheHub, _: Admin) -> Response:
    return _users_page(request, hub)


@router.post("/users")
def add_user(request: Request, hub: TheHub, by: Admin, name: Field, role: Annotated[Role, Form()]) -> Response:
    return login_link(request, hub, by, users.add_user(hub, by.name, name.strip(), role).name)


@router.post("/users/link")
def login_link(request: Request, hub: TheHub, by: Admin, name: UserName) -> Response:
    return _users_page(request, hub, invited=(name, tokens.login_link(hub, by.name, name)))


@router.post("/users/role")
def set_role(hub: TheHub, by: Admin, name: UserName, role: Annotated[Role, Form()]) -> Response:
    users.set_role(hub, by.name, name, role)
    return go_to("/" if name == by.name and role != "admin" else "/users?saved=1")


@router.post("/users/remove")
def remove_user(hub: TheHub, by: Admin, name: UserName) -> Response:
    users.remove_user(hub, by.name, name)
    return go_to("/users")


@router.get("/tokens")
def token_list(request: Request, hub: TheHub, _: Admin) -> Response:
    return _tokens_page(request, hub)


@router.post("/tokens")
def add_token(
    request: Request,
    hub: TheHub,
    by: Admin,
    name: UserName,
    label: Annotated[Line, Form()],
    days: Annotated[int | None, Form(ge=1, le=3660)] = None,
) -> Response:
    return _tokens_page(request, hub, tokens.add_token(hub, by.name, name, label, days))


@router.post("/tokens/{token}/revoke")
def revoke_token(hub: TheHub, by: Admin, token: Id) -> Response:
    tokens.revoke_token(hub, by.name, token)
    return go_to("/tokens")


@router.get("/audit")
def audit_log(request: Request, hub: TheHub, _: Admin) -> Response:
    wanted = wanted_by(request, Paging)
    return page(request, "audit", entries=audit.list_entries(hub, wanted), wanted=wanted)


def _users_page(request: Request, hub: Hub, invited: tuple[str, str] | None = None) -> Response:
    wanted = wanted_by(request, Paging)
    found = users.list_users(hub, wanted)
    return page(request, "users", users=found, wanted=wanted, invited=invited, link_seconds=tokens.LINK_SECONDS)


def _tokens_page(request: Request, hub: Hub, made: tokens.NewToken | None = None) -> Response:
    wanted, owners = wanted_by(request, Paging), users.list_users(hub, Paging(limit=MAX_PAGE)).items
    return page(request, "tokens", tokens=tokens.list_tokens(hub, wanted), wanted=wanted, owners=owners, made=made)
