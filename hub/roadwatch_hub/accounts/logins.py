"""Logging in and out, with a limit on wrong guesses."""

import threading
from collections import deque

from sqlalchemy import Connection, select

from roadwatch_hub.accounts import audit, tokens, users
from roadwatch_hub.errors import LoginError, TooManyError
from roadwatch_hub.hub import Hub
from roadwatch_hub.store import tables

WINDOW_SECONDS = 15 * 60
# Wrong guesses in the window. One address's guesses at a name do not lock its owner out from another.
PER_PAIR, PER_NAME, PER_ADDRESS, IN_ALL = 5, 25, 25, 5000


class Logins:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._lock = threading.Lock()
        self._guesses: deque[tuple[float, str, str]] = deque()

    def by_password(self, name: str, password: str, address: str) -> str:
        """Returns the new session's secret."""
        self.check_password(name, password, address)
        with self._hub.write() as db:
            return self._start_session(db, name, address)

    def by_link(self, code: str, address: str) -> str:
        with self._hub.write() as db:
            if user := tokens.holder(self._hub, db, "reset", code):
                users.store_password(db, user.name, None)
            elif user := tokens.holder(self._hub, db, "link", code):
                tokens.withdraw(db, "link", code)
            else:
                raise LoginError("this link has been used or has expired; ask an admin for another")
            return self._start_session(db, user.name, address)

    def check_password(self, name: str, password: str, address: str) -> None:
        name = name if users.NAME_PATTERN.fullmatch(name) else "(no name)"
        guess = self._count_guess(name, address)  # first, so that guesses made at once all count
        if not users.password_is_right(self._hub, name, password):
            with self._hub.write() as db:
                # What was typed for a name may be a password.
                known = db.scalar(select(tables.users.c.name).where(tables.users.c.name == name)) or "(unknown)"
                audit.record(self._hub, db, known, "fail to log in", address)
            raise LoginError("the name or the password is wrong")
        with self._lock:
            self._guesses = deque(one for one in self._guesses if one[1:] != guess)

    def log_out(self, name: str, session: str) -> None:
        with self._hub.write() as db:
            tokens.withdraw(db, "session", session)
            audit.record(self._hub, db, name, "log out", name)

    def _count_guess(self, name: str, address: str) -> tuple[str, str]:
        now = self._hub.now()
        with self._lock:
            while self._guesses and self._guesses[0][0] <= now - WINDOW_SECONDS:
                self._guesses.popleft()
            at_name = [origin for _, target, origin in self._guesses if target == name]
            from_address = sum(origin == address for _, _, origin in self._guesses)
            counts = (at_name.count(address), len(at_name), from_address, len(self._guesses))
            if any(n >= most for n, most in zip(counts, (PER_PAIR, PER_NAME, PER_ADDRESS, IN_ALL), strict=True)):
                raise TooManyError(f"too many wrong passwords; try again in {WINDOW_SECONDS // 60} minutes")
            self._guesses.append((now, name, address))
        return name, address

    def _start_session(self, db: Connection, name: str, address: str) -> str:
        audit.record(self._hub, db, name, "log in", address)
        return tokens.issue(self._hub, db, "session", name, tokens.SESSION_SECONDS).token
