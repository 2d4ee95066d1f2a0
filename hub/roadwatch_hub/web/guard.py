"""Stands before every route. It turns strangers away before their request is read, and sets the content policy."""

import logging
from urllib.parse import urlencode

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from sqlalchemy.exc import OperationalError
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roadwatch.base.budgets import MIB
from roadwatch_hub.accounts import tokens
from roadwatch_hub.accounts.users import User
from roadwatch_hub.errors import ForbiddenError, LoginError, RequestError, TooLargeError
from roadwatch_hub.hub import Hub
from roadwatch_hub.web.access import COOKIE, OPEN_PATHS, READING, VIEWER_POSTS

STRANGER_BYTES, USER_BYTES = 8192, 32 * MIB  # of a request's body
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

log = logging.getLogger(__name__)


def refusal(request: Request, status: int, reason: str) -> Response:
    """JSON for the API, and a page for a person."""
    hub: Hub = request.app.state.hub
    pages = [feature.error_page for feature in hub.features if feature.error_page]
    if pages and not request.scope["path"].startswith("/api/"):
        return pages[0](request, status, reason)
    return JSONResponse({"detail": reason}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def database_down(_request: Request, error: Exception) -> Response:
    log.error("the database failed: %s", getattr(error, "orig", error))
    return JSONResponse({"detail": "the hub cannot use its database; its log says why"}, 503)


class Guard:
    def __init__(self, app: ASGIApp, hub: Hub) -> None:
        self._app, self._hub = app, hub

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return None  # the hub has no WebSocket
        request = Request(scope)
        request.state.user = None

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = POLICY
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer: ASGIApp = self._app
        try:
            request.state.user = await run_in_threadpool(self._user, request)
            _check(request)
        except RequestError as error:
            answer = await run_in_threadpool(_turn_away, request, error)
        except OperationalError as error:
            answer = database_down(request, error)
        await answer(scope, _bounded(receive, _room(request)), send_with_headers)

    def _user(self, request: Request) -> User | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_token = scheme.lower() == "bearer"
        # A proxy before the hub may ask for a password of its own, which the browser then sends along.
        request.state.by_cookie = not is_token
        if not (secret := token.strip() if is_token else request.cookies.get(COOKIE)):
            return None
        with self._hub.read() as db:
            return tokens.holder(self._hub, db, "api" if is_token else "session", secret)


def _check(request: Request) -> None:
    user, path = request.state.user, request.scope["path"]
    if not user and path not in OPEN_PATHS:
        raise LoginError("log in, or send a valid token as `Authorization: Bearer TOKEN`")
    if "\0" in path or b"%00" in request.scope["query_string"]:
        raise RequestError("the address holds a NUL character")
    if request.method in READING:
        return
    if request.state.by_cookie and _is_from_another_site(request):
        raise ForbiddenError("another site sent this request")
    if path not in (*OPEN_PATHS, *VIEWER_POSTS) and not user.may("operator"):
        raise ForbiddenError("a viewer can change nothing")
    if int(request.headers.get("content-length", 0)) > _room(request):
        raise TooLargeError(_too_large(_room(request)))


def _is_from_another_site(request: Request) -> bool:
    """This also guards the login, which has no session for a CSRF token to belong to."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")  # over plain HTTP, a browser sends only this
    return origin not in (None, f"{request.url.scheme}://{request.headers.get('host')}", request.app.state.hub.url)


def _turn_away(request: Request, error: RequestError) -> Response:
    path, query = request.scope["path"], request.url.query
    if isinstance(error, LoginError) and request.state.by_cookie and not path.startswith(("/api/", "/openapi")):
        wanted = {"next": f"{path}?{query}" if query else path} if request.method in READING and path != "/" else {}
        return RedirectResponse(f"/login?{urlencode(wanted)}".rstrip("?"), 303)
    return refusal(request, error.status, str(error))


def _room(request: Request) -> int:
    return USER_BYTES if request.state.user else STRANGER_BYTES


def _too_large(room: int) -> str:
    return f"the request is over {room:,} bytes"


def _bounded(receive: Receive, room: int) -> Receive:
    """For a body that is sent in chunks, with no length given."""
    taken = 0

    async def receive_within_room() -> Message:
        nonlocal taken
        message = await receive()
        taken += len(message.get("body", b""))
        if taken > room:
            raise HTTPException(413, _too_large(room))
        return message

    return receive_within_room
