"""What a route asks for: the hub, and a user of some role. A route that asks for none is still closed to strangers."""

import hashlib
import hmac
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer

from roadwatch_hub.accounts import users
from roadwatch_hub.accounts.logins import Logins
from roadwatch_hub.accounts.tokens import SESSION_SECONDS
from roadwatch_hub.accounts.users import Role, User
from roadwatch_hub.errors import ForbiddenError
from roadwatch_hub.hub import Hub

COOKIE = "roadwatch_session"
OPEN_PATHS = ("/healthz", "/login")
BEARER = HTTPBearer(auto_error=False)  # only for OpenAPI to tell of; the guard has read the token
READING = ("GET", "HEAD")
# The only writes that a viewer may ask for. They change nothing but the viewer's own login.
VIEWER_POSTS = ("/logout", "/password", "/api/score")


async def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


class _Needs:
    def __init__(self, role: Role) -> None:
        self.role = role

    async def __call__(self, request: Request, _scheme: Annotated[object, Depends(BEARER)]) -> User:
        user: User = request.state.user
        if not user.may(self.role):
            raise ForbiddenError(f"this takes an {self.role}, and {user.name} has the role {user.role}")
        return user


TheHub = Annotated[Hub, Depends(hub_of)]
Viewer = Annotated[User, Depends(_Needs("viewer"))]
Operator = Annotated[User, Depends(_Needs("operator"))]
Admin = Annotated[User, Depends(_Needs("admin"))]


def csrf_token(request: Request) -> str:
    """For a form's hidden field `csrf`, or a script's header X-CSRF-Token."""
    return hashlib.sha256(f"csrf {request.cookies.get(COOKIE, '')}".encode()).hexdigest()


async def check_csrf(request: Request) -> None:
    if request.method in READING or not request.state.by_cookie or request.scope["path"] in OPEN_PATHS:
        return
    given = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
    if not isinstance(given, str) or not hmac.compare_digest(given.encode(), csrf_token(request).encode()):
        raise ForbiddenError("the form is out of date; load the page again")


def log_in(request: Request, response: Response, name: str, password: str) -> None:
    _set_cookie(request, response, _logins(request).by_password(name.strip(), password, _address(request)))


def log_in_by_link(request: Request, response: Response, code: str) -> None:
    _set_cookie(request, response, _logins(request).by_link(code, _address(request)))


def log_out(request: Request, response: Response) -> None:
    _logins(request).log_out(request.state.user.name, request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE)


def change_password(request: Request, response: Response, old: str, new: str) -> None:
    """The user's own. `old` is not looked at if there is none yet. Their other sessions end."""
    user: User = request.state.user
    if not request.state.by_cookie:  # or a token could be turned into a login that outlives it
        raise ForbiddenError("a token cannot set a password; log in")
    if user.has_password:
        _logins(request).check_password(user.name, old, _address(request))
    users.set_password(request.app.state.hub, user.name, user.name, new)
    log_in(request, response, user.name, new)


def _set_cookie(request: Request, response: Response, session: str) -> None:
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, session, max_age=SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)


def _logins(request: Request) -> Logins:
    logins: Logins = request.app.state.logins
    return logins


def _address(request: Request) -> str:
    return request.client.host if request.client else "unknown"
