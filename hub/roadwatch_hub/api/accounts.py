"""Users, tokens and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from roadwatch_hub.accounts import audit, tokens, users
from roadwatch_hub.values import Id, Line, Name, Page, Paging
from roadwatch_hub.web.access import Admin, TheHub, Viewer

router = APIRouter(prefix="/api", tags=["accounts"])
Paged = Annotated[Paging, Query()]


class NewRole(BaseModel):
    role: users.Role


class NewUser(NewRole):
    name: Name
    password: str | None = Field(default=None, description="Leave it out, and give the user a login link.")


class TokenRequest(BaseModel):
    user: Name
    label: Line = ""
    days: int | None = Field(default=None, ge=1, le=3650, description="Until it expires.")


class Link(BaseModel):
    url: str


@router.get("/me")
def me(user: Viewer) -> users.User:
    """Whose token this is."""
    return user


@router.get("/users")
def list_users(hub: TheHub, _user: Admin, paging: Paged) -> Page[users.User]:
    return users.list_users(hub, paging)


@router.post("/users", status_code=201)
def add_user(hub: TheHub, user: Admin, new: NewUser) -> users.User:
    return users.add_user(hub, user.name, new.name, new.role, new.password)


@router.patch("/users/{name}")
def set_role(hub: TheHub, user: Admin, name: str, new: NewRole) -> users.User:
    return users.set_role(hub, user.name, name, new.role)


@router.post("/users/{name}/link")
def login_link(hub: TheHub, user: Admin, name: str) -> Link:
    """It logs the user in once, within a day, to choose a password."""
    return Link(url=tokens.login_link(hub, user.name, name))


@router.delete("/users/{name}", status_code=204)
def remove_user(hub: TheHub, user: Admin, name: str) -> None:
    users.remove_user(hub, user.name, name)


@router.get("/tokens")
def list_tokens(hub: TheHub, _user: Admin, paging: Paged) -> Page[tokens.Token]:
    return tokens.list_tokens(hub, paging)


@router.post("/tokens", status_code=201)
def add_token(hub: TheHub, user: Admin, asked: TokenRequest) -> tokens.NewToken:
    """A token has its user's role. The hub cannot show it again."""
    return tokens.add_token(hub, user.name, asked.user, asked.label, asked.days)


@router.delete("/tokens/{token}", status_code=204)
def revoke_token(hub: TheHub, user: Admin, token: Id) -> None:
    tokens.revoke_token(hub, user.name, token)


@router.get("/audit")
def audit_log(hub: TheHub, _user: Admin, paging: Paged) -> Page[audit.Entry]:
    """Who did what, the latest first."""
    return audit.list_entries(hub, paging)
