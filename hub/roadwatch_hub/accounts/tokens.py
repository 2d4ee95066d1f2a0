"""The secrets that stand for a user: API tokens, browsers' sessions and one-use login links. Only hashes are kept."""

import hashlib
import secrets
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, or_, select

from roadwatch_hub.accounts import audit
from roadwatch_hub.accounts.users import USERS, User, user_named
from roadwatch_hub.errors import NotFoundError
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import page_of
from roadwatch_hub.store.tables import tokens, users
from roadwatch_hub.values import DAY, HOUR, Page, Paging, Time

Kind = Literal["api", "session", "link", "reset"]  # the last is a link that also clears the password
SESSION_SECONDS = 12 * HOUR
LINK_SECONDS = DAY


class Token(BaseModel):
    id: int
    user: str
    label: str
    created: Time
    expires: Time | None


class NewToken(Token):
    token: str  # shown this once


def issue(hub: Hub, db: Connection, kind: Kind, user: str, seconds: float | None, label: str = "") -> NewToken:
    secret, now = f"rw_{secrets.token_urlsafe(32)}", hub.now()
    row = {"user": user_named(db, user).name, "label": label, "created": now, "expires": seconds and now + seconds}
    made = db.execute(tokens.insert().values(hash=_hash(secret), kind=kind, **row).returning(tokens.c.id))
    return NewToken.model_validate(row | {"id": made.scalar_one(), "token": secret})


def holder(hub: Hub, db: Connection, kind: Kind, secret: str) -> User | None:
    current = or_(tokens.c.expires.is_(None), tokens.c.expires > hub.now())
    query = USERS.join(tokens, tokens.c.user == users.c.name).where(_matching(kind, secret), current)
    row = db.execute(query).mappings().first()
    return User(**row) if row else None


def withdraw(db: Connection, kind: Kind, secret: str) -> None:
    db.execute(tokens.delete().where(_matching(kind, secret)))


def add_token(hub: Hub, by: str, user: str, label: str, days: int | None = None) -> NewToken:
    with hub.write() as db:
        token = issue(hub, db, "api", user, days and days * DAY, label)
        audit.record(hub, db, by, "add token", f"token {token.id}", f"for {user}: {label}")
        return token


def list_tokens(hub: Hub, paging: Paging) -> Page[Token]:
    with hub.read() as db:
        return page_of(db, select(tokens).where(tokens.c.kind == "api").order_by(tokens.c.id), paging, Token)


def revoke_token(hub: Hub, by: str, token: int) -> None:
    with hub.write() as db:
        revoking = tokens.delete().where(tokens.c.id == token, tokens.c.kind == "api")
        if not 0 <= token < 2**63 or not db.execute(revoking).rowcount:
            raise NotFoundError(f"there is no token {token}")
        audit.record(hub, db, by, "revoke token", f"token {token}")


def login_link(hub: Hub, by: str, user: str, *, reset: bool = True) -> str:
    """For a user who has no password yet, or has forgotten it. It replaces any earlier link of its kind."""
    kind: Kind = "reset" if reset else "link"
    with hub.write() as db:
        db.execute(tokens.delete().where(tokens.c.user == user, tokens.c.kind == kind))
        code = issue(hub, db, kind, user, LINK_SECONDS).token
        audit.record(hub, db, by, "make login link", user)
    return f"{hub.url}/login?code={code}"


def _matching(kind: Kind, secret: str) -> ColumnElement[bool]:
    return (tokens.c.hash == _hash(secret)) & (tokens.c.kind == kind)


def _hash(secret: str) -> str:
    """A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
