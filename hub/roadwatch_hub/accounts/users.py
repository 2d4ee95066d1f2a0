"""Users, their roles and their passwords. In every action, `by` is the name that the audit log gives."""

import re
import threading
import unicodedata
from typing import Literal, get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import BaseModel
from sqlalchemy import Connection, select

from roadwatch_hub.accounts import audit
from roadwatch_hub.errors import ConflictError, NotFoundError, RequestError
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import page_of
from roadwatch_hub.store.tables import tokens, users
from roadwatch_hub.values import Page, Paging, Time

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
NAME_PATTERN = re.compile(r"\w[\w.@+-]{0,63}")
MIN_PASSWORD, MAX_PASSWORD = 12, 256

_hasher = PasswordHasher()
_hashing = threading.Semaphore(2)  # each hash takes 64 MiB


class User(BaseModel):
    name: str
    role: Role
    has_password: bool
    created: Time

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


USERS = select(users.c.name, users.c.role, users.c.password_hash.is_not(None).label("has_password"), users.c.created)


def list_users(hub: Hub, paging: Paging) -> Page[User]:
    with hub.read() as db:
        return page_of(db, USERS.order_by(users.c.name), paging, User)


def user_named(db: Connection, name: str) -> User:
    if row := db.execute(USERS.where(users.c.name == name)).mappings().first():
        return User(**row)
    raise NotFoundError(f"there is no user {name!r}")


def add_user(hub: Hub, by: str, name: str, role: Role, password: str | None = None) -> User:
    if not NAME_PATTERN.fullmatch(name):
        raise RequestError("a user's name is up to 64 letters, digits and . @ + - _, with no space")
    hashed = None if password is None else _hash(password)
    with hub.write() as db:
        if db.scalar(select(users.c.name).where(users.c.name == name)):
            raise ConflictError(f"there is a user {name!r} already")
        db.execute(users.insert().values(name=name, role=role, password_hash=hashed, created=hub.now()))
        audit.record(hub, db, by, "add user", name, role)
        return user_named(db, name)


def set_role(hub: Hub, by: str, name: str, role: Role) -> User:
    with hub.write() as db:
        user_named(db, name)
        db.execute(users.update().where(users.c.name == name).values(role=role))
        _require_an_admin(db)
        audit.record(hub, db, by, "set role", name, role)
        return user_named(db, name)


def set_password(hub: Hub, by: str, name: str, password: str) -> None:
    hashed = _hash(password)
    with hub.write() as db:
        user_named(db, name)
        store_password(db, name, hashed)
        audit.record(hub, db, by, "set password", name)


def store_password(db: Connection, name: str, hashed: str | None) -> None:
    """Also ends the user's sessions and links, since whoever knew the old password may hold one."""
    db.execute(users.update().where(users.c.name == name).values(password_hash=hashed))
    db.execute(tokens.delete().where(tokens.c.user == name, tokens.c.kind != "api"))


def remove_user(hub: Hub, by: str, name: str) -> None:
    with hub.write() as db:
        user_named(db, name)
        db.execute(users.delete().where(users.c.name == name))
        _require_an_admin(db)
        audit.record(hub, db, by, "remove user", name)


def password_is_right(hub: Hub, name: str, password: str) -> bool:
    with hub.read() as db:
        hashed = db.scalar(select(users.c.password_hash).where(users.c.name == name))
    with _hashing:
        if not hashed:
            _hasher.hash(_encoded(password))  # so that the time taken does not tell which users exist
            return False
        try:
            return _hasher.verify(hashed, _encoded(password))
        except VerificationError:
            return False


def _hash(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise RequestError(f"a password has {MIN_PASSWORD} to {MAX_PASSWORD} characters")
    with _hashing:
        return _hasher.hash(_encoded(password))


def _encoded(password: str) -> bytes:
    """Keyboards compose accents in different ways."""
    return unicodedata.normalize("NFC", password).encode(errors="surrogatepass")


def _require_an_admin(db: Connection) -> None:
    if not db.scalar(select(users.c.name).where(users.c.role == "admin").limit(1)):
        raise ConflictError("that would leave the hub with no admin")
