"""Who may do what. The walks take their routes from the application, so a new route is covered by itself."""

import re

import pytest
from sqlalchemy import select

from roadwatch_hub.accounts import audit, tokens, users
from roadwatch_hub.accounts.logins import PER_PAIR, WINDOW_SECONDS, Logins
from roadwatch_hub.errors import ConflictError, LoginError, RequestError, TooManyError
from roadwatch_hub.store.tables import metadata
from roadwatch_hub.values import DAY, Paging
from roadwatch_hub.web.access import COOKIE
from support.hub import alert, heartbeat

PASSWORD = "caf\u00e9 on the ring road"


def routes(rig):
    declared = [route for feature in rig.hub.features for router in feature.routers for route in router.routes]
    built_in = [route for route in rig.stranger().app.routes if hasattr(route, "methods")]
    found = {(method, re.sub(r"\{.*?\}", "1", route.path)) for route in declared + built_in for method in route.methods}
    assert {("GET", "/"), ("GET", "/openapi.json"), ("POST", "/api/incidents/1/close")} < found
    return sorted(found)


def contents(rig):
    with rig.hub.read() as db:
        return {table.name: db.execute(select(table)).all() for table in metadata.sorted_tables}


def test_every_route_but_the_login_and_the_health_check_refuses_a_stranger(rig):
    rig.send("1", alert(), heartbeat())
    with rig.hub.write() as db:
        expired = tokens.issue(rig.hub, db, "api", "admin", -1).token
        link = tokens.issue(rig.hub, db, "link", "admin", DAY).token
    before = contents(rig)
    for headers in ({}, {"Authorization": f"Bearer {expired}"}, {"Cookie": f"{COOKIE}={link}"}):
        let_in = set()
        with rig.stranger() as client:
            for method, path in routes(rig):
                if (method, path) != ("POST", "/login"):
                    answer = client.request(method, path, headers=headers)
                    if answer.status_code != 401 and not answer.headers.get("location", "").startswith("/login"):
                        let_in.add(path)
        assert let_in == {"/login", "/healthz"}
    assert contents(rig) == before


def test_a_viewer_can_change_nothing(rig):
    rig.send("1", alert(), heartbeat())
    api, browser = rig.api("viewer"), rig.browser("viewer")
    browser.headers["X-CSRF-Token"] = browser.csrf
    before, not_forbidden = contents(rig), set()
    for method, path in routes(rig):
        for client in [browser] if method in ("GET", "HEAD") else [api, browser]:
            if path not in ("/login", "/logout"):
                status = client.request(method, path).status_code
                if method not in ("GET", "HEAD") and status != 403:
                    not_forbidden.add(path)
    assert not_forbidden == {"/password", "/api/score"}  # their own; and one that stores nothing
    assert contents(rig) == before


def test_an_operator_cannot_manage_accounts_forget_a_unit_or_start_a_rollout(rig):
    client = rig.api("operator")
    for_admins = [one for one in routes(rig) if re.match(r"(/api)?/(users|tokens|audit)", one[1])]
    for method, path in [*for_admins, ("DELETE", "/api/units/1"), ("POST", "/api/rollouts")]:
        assert client.request(method, path).status_code == 403, (method, path)


def test_every_write_with_a_cookie_needs_that_sessions_csrf_token_and_the_hubs_own_page(rig):
    client, other = rig.browser(), rig.browser()
    for method, path in routes(rig):
        if method not in ("GET", "HEAD") and path != "/login":
            assert client.request(method, path, data={"csrf": other.csrf}).status_code == 403, (method, path)
    rig.send("rsu-1", alert())
    for site, status in (("cross-site", 403), ("same-site", 403), ("same-origin", 200)):
        headers = {"X-CSRF-Token": client.csrf, "Sec-Fetch-Site": site}
        assert client.post("/api/incidents/1/acknowledge", headers=headers).status_code == status
    assert rig.stranger().post("/login", headers={"Origin": "http://other.example"}).status_code == 403
    assert rig.stranger().post("/login", data={"code": "x"}, headers={"Origin": "http://testserver"}).status_code == 401


def test_answers_carry_a_strict_policy_and_requests_are_bounded(rig):
    stranger = rig.stranger()
    for answer in (stranger.get("/login"), stranger.get("/api/units"), rig.browser().get("/docs")):
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and not re.search("unsafe|http|\\*", policy)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert stranger.post("/login", content=b"x" * 9000, headers=form).status_code == 413
    assert stranger.post("/login", content=iter([b"x" * 9000]), headers=form).status_code == 413


def test_no_secret_is_stored_and_there_is_no_default_password(rig):
    token_file = rig.hub.data / "admin-token"
    assert token_file.stat().st_mode & 0o777 == 0o600
    with pytest.raises(LoginError):
        Logins(rig.hub).by_password("admin", "", "127.0.0.1")
    users.set_password(rig.hub, "admin", "admin", PASSWORD)
    session = Logins(rig.hub).by_password("admin", PASSWORD.replace("\u00e9", "e\u0301"), "127.0.0.1")
    stored = repr(contents(rig))
    assert "$argon2id$" in stored
    assert not any(secret in stored for secret in (PASSWORD, session, token_file.read_text().strip()))


def test_guessing_is_limited_without_locking_the_owner_out(rig, monkeypatch):
    monkeypatch.setattr(users, "password_is_right", lambda _hub, _name, password: password == PASSWORD)
    logins = Logins(rig.hub)
    for _ in range(PER_PAIR):
        with pytest.raises(LoginError):
            logins.by_password("admin", "a guess", "192.0.2.9")
    with pytest.raises(TooManyError):
        logins.by_password("admin", PASSWORD, "192.0.2.9")
    assert logins.by_password("admin", PASSWORD, "192.0.2.10")
    rig.now += WINDOW_SECONDS
    assert logins.by_password("admin", PASSWORD, "192.0.2.9")
    assert [one.action for one in audit.list_entries(rig.hub, Paging()).items].count("fail to log in") == PER_PAIR


def test_a_link_works_once_and_clears_a_forgotten_password_with_its_sessions(rig):
    earlier, client = rig.browser("operator"), rig.stranger()
    users.set_password(rig.hub, "admin", "operator", PASSWORD)
    assert earlier.get("/api/me").status_code == 401
    code = tokens.login_link(rig.hub, "admin", "operator").partition("code=")[2]
    assert "httponly" in client.post("/login", data={"code": code}).headers["set-cookie"].lower()
    assert client.get("/api/me").json()["has_password"] is False
    assert rig.stranger().post("/login", data={"code": code}).status_code == 401
    rig.now += tokens.SESSION_SECONDS
    assert client.get("/api/me").status_code == 401


def test_the_last_admin_stays_and_a_short_password_is_refused(rig):
    with pytest.raises(ConflictError):
        users.set_role(rig.hub, "admin", "admin", "viewer")
    with pytest.raises(ConflictError):
        users.remove_user(rig.hub, "admin", "admin")
    with pytest.raises(RequestError, match="12 to"):
        users.add_user(rig.hub, "admin", "maria", "viewer", "short")
    assert [(one.name, one.role) for one in users.list_users(rig.hub, Paging()).items] == [("admin", "admin")]
