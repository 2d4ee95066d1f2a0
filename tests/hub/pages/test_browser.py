"""The demo fleet in Chromium: `make test-hub`."""

import re

import pytest

from support.chromium import launched_chromium
from support.hub_servers import HubServer
from support.lab import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.browser]
expect = pytest.importorskip("playwright.sync_api", reason="`make test-hub` installs it").expect

PAGES = [
    *("/", "/incidents?status=", "/incidents/1", "/unit?name=main-04", "/campaigns", "/campaigns/1", "/rollouts"),
    *("/rollouts/2", "/report", "/mutes", "/groups", "/users", "/tokens", "/audit", "/password", "/nowhere"),
]
UNNAMED_FIELDS = """[...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")]
    .filter((field) => !field.labels.length && !field.ariaLabel).map((field) => field.outerHTML)"""


@pytest.fixture(scope="module")
def chromium():
    with launched_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with HubServer(tmp_path_factory.mktemp("demo"), "--demo") as started:
        started.url = f"http://127.0.0.1:{started.port}"
        yield started


@pytest.fixture(scope="module")
def session(server, chromium):
    """Logs in as a newcomer does, by the link that the demo prints."""
    page = chromium.new_page()
    page.goto(wait_for(lambda: re.search(r"http\S*code=\S*", server.log.read_text()))[0])
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px"  # a stranger gets the style too
    page.get_by_role("button", name="Continue").press("Enter")
    expect(page.get_by_role("heading", name="Fleet")).to_be_visible()
    state = page.context.storage_state()
    page.close()
    return state


@pytest.fixture
def page(server, chromium, session):
    """Fails on any error of the script's, breach of the content policy, or request to another site."""
    page, faults = chromium.new_page(base_url=server.url, storage_state=session), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Failed to load" in message.text or faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def api(server):
    with server.client() as client:
        yield client


def newest(api, query):
    return api.get(f"/api/incidents?{query}").json()["items"][0]["id"]


def test_every_page_fits_a_phone_and_a_laptop_and_names_its_fields(page):
    for path in PAGES:
        assert page.goto(path).ok == (path != "/nowhere")
        expect(page.get_by_text("Simulated fleet.")).to_be_visible()
        assert page.evaluate(UNNAMED_FIELDS) == [], path
        for width in (340, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_the_pages_follow_a_dark_setting_and_print_light(page):
    def ink():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).color"))[0])

    page.emulate_media(color_scheme="dark")
    page.goto("/report")
    assert ink() > 200
    page.emulate_media(media="print")
    assert ink() < 50
    expect(page.get_by_role("navigation")).to_be_hidden()
    with page.expect_download() as download:
        page.emulate_media(media="screen")
        page.get_by_role("link", name="Download CSV").click()
    assert "ring-01" in download.value.path().read_text()


def test_search_narrows_the_fleet_as_you_type_and_the_map_leads_to_a_unit(page):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("junction 13")
    expect(page.locator("#unit-list tbody tr")).to_have_count(1)
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.locator(".map a").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("ring-13")


def test_the_inbox_changes_under_the_reader_and_keeps_their_tick_and_place(page, api):
    page.goto("/incidents")
    gone = newest(api, "status=new&unit=main-01")
    kept = newest(api, "status=new&unit=ring-01")
    tick = page.get_by_label(f"Tick incident {kept}")
    tick.press("Space")
    api.post(f"/api/incidents/{gone}/close", json={"verdict": "real"}).raise_for_status()
    expect(page.locator(f"#incident-{gone}")).to_have_count(0)
    api.post(f"/api/incidents/{gone}/reopen", json={}).raise_for_status()
    expect(page.locator(f"#incident-{gone}")).to_contain_text("Acknowledged")
    expect(tick).to_be_focused()
    assert page.locator("tbody :checked").evaluate_all("boxes => boxes.map((box) => +box.value)") == [kept]
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(f"#incident-{kept}")).to_contain_text("Acknowledged")


def test_an_incident_is_closed_by_keyboard_alone(page, api):
    number = newest(api, "status=new&unit=ring-02")
    page.goto(f"/incidents/{number}")

    def tab_to(wanted):
        for _ in range(12):
            page.keyboard.press("Tab")
            if wanted.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("the keyboard does not reach it")

    tab_to(page.get_by_role("link", name="Skip to the content"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Comment"))
    page.keyboard.type("Our own audit")
    tab_to(page.get_by_role("button", name="Close as false"))
    page.keyboard.press("Enter")
    expect(page.locator("#steps")).to_contain_text("Our own audit")
    assert api.get(f"/api/incidents/{number}").json()["status"] == "false"


def test_evidence_is_fetched_from_the_unit_while_a_comment_is_being_typed(page, api):
    page.goto(f"/incidents/{newest(api, 'unit=ring-03')}")
    page.get_by_role("button", name="Fetch from the unit").click()
    page.get_by_label("Comment").fill("Half a thought")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes().startswith(b"\n\r\r\n")
    expect(page.get_by_label("Comment")).to_have_value("Half a thought")


def test_a_lost_connection_shows_and_an_ended_session_leads_to_the_login(page):
    page.goto("/campaigns")
    page.context.set_offline(True)
    expect(page.locator("#live")).to_have_text("No connection")
    page.context.set_offline(False)
    expect(page.locator("#live")).to_have_text("Live")
    page.context.clear_cookies()
    expect(page.get_by_role("heading", level=1)).to_have_text("Log in to roadwatch")
