"""The pages, as a browser with no script gets them."""

import html
import re
from typing import get_type_hints
from urllib.parse import parse_qs, urlencode, urlsplit

from roadwatch.events import Facts
from roadwatch.install.declarations import sign_declarations
from roadwatch.install.signatures import new_key
from roadwatch_hub.demo.story import DECLARATIONS
from roadwatch_hub.fleet import judging
from roadwatch_hub.fleet.incidents import get_incident
from roadwatch_hub.fleet.units import get_unit
from support.hub import START, alert, heartbeat, presence

MARKUP = "<img src=x onerror=alert(1)>\"'{source}{{7*7}}\u202e"
FOR_ALL = ("/", "/incidents", "/campaigns", "/rollouts", "/report", "/mutes", "/groups", "/password")
FOR_ADMINS = ("/users", "/tokens", "/audit")


def text_of(response):
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text.partition("<body>")[2])).split())


def post(client, path, **fields):
    return client.post(path, data={"csrf": client.csrf, **fields})


def test_every_page_of_an_empty_hub_opens_and_keeps_to_the_content_policy(rig):
    browser = rig.browser()
    for page in (*map(browser.get, FOR_ALL + FOR_ADMINS), rig.stranger().get("/login")):
        assert page.status_code == 200
        assert not re.search(
            r"<style|\sstyle=|\son\w+=|<script(?! src=\"/static/)|(src|href)=\"(https?:)?//", page.text
        )
    assert "No unit has reported yet" in text_of(browser.get("/"))


def test_a_viewer_is_offered_no_action_and_no_admins_page(rig):
    rig.send("rsu-1", heartbeat(), alert())
    viewer = rig.browser("viewer")
    pages = [viewer.get(path).text for path in (*FOR_ALL, "/incidents/1", "/unit?name=rsu-1")]
    buttons = {button for page in pages for button in re.findall(r"<button[^>]*>([^<]*)", page)}
    assert buttons == {"Live", "Log out viewer", "Filter", "Show", "Print", "Set password"}
    assert [viewer.get(path).status_code for path in FOR_ADMINS] == [403] * 3


def test_the_fleet_lists_trouble_first_and_can_be_searched(rig):
    rig.send("a-well", heartbeat())
    rig.send("b-ill", heartbeat(problems=["interface eth1 is down"]))
    rig.send("c-blind", heartbeat(blind=True))
    rig.send("d-lost", heartbeat(), presence("lost"))
    rig.send("e-off", heartbeat(), presence("stopped"))

    def listed(query):
        return re.findall(r'<tr id="unit-([^"]*)"', rig.browser().get(f"/?{query}").text)

    assert listed("q=&state=&group=") == ["d-lost", "c-blind", "b-ill", "a-well", "e-off"]
    assert listed("q=ILL") == ["b-ill"]
    assert listed("state=attention") == ["d-lost", "c-blind", "b-ill"]
    assert "5 units. 3 need attention." in text_of(rig.browser().get("/"))


def test_long_lists_come_in_pages_that_keep_their_filter(rig):
    rig.send(
        "rsu-1", *(alert(f"{number:08x}", at=START - number) for number in range(60)), alert("f" * 8, name="Other")
    )
    judging.close(rig.hub, "sam", [60], "real")
    browser = rig.browser()
    first = browser.get("/incidents?class=Port+Scan&status=&path=x").text
    second = browser.get(html.unescape(re.search(r'rel="next" href="([^"]*)"', first)[1])).text
    shown = [re.findall(r'<tr id="incident-(\d+)"', page) for page in (first, second)]
    assert list(map(len, shown)) == [50, 10]
    assert sorted(map(int, shown[0] + shown[1])) == list(range(1, 61))


def test_a_bar_of_the_timeline_leads_to_its_incidents(rig):
    rig.send("rsu-1", alert("a" * 8, at=START - 5 * 86_400), alert("b" * 8, at=START - 60))
    browser = rig.browser()
    earlier, _ = re.findall(r'href="(/incidents\?period=[^"]*)"', browser.get("/incidents").text)
    assert re.findall(r'<tr id="incident-(\d+)"', browser.get(earlier).text) == ["1"]


def test_an_incident_has_its_facts_reasons_advice_and_its_source_elsewhere(rig):
    facts = {"port_count": 3, "ports_tried": "22-24", "ports_answered": [22]}
    rig.send("rsu-1", alert(details={"facts": facts}, in_iface="eth0"))
    rig.send("rsu-2", alert(name="Dictionary Attack"))
    rig.send("rsu-3", alert(src_ip="203.0.113.1"))
    text = text_of(rig.browser().get("/incidents/1"))
    for wanted in ("198.51.100.66 tried many ports on 192.0.2.20", "Port 22 answered", "eth0", "102 ports tried"):
        assert wanted in text
    assert "What to do. Close unused ports." in text
    assert "rsu-2" in text and "rsu-3" not in text


def test_all_that_a_unit_sends_stays_text(rig):
    name = MARKUP[:-1] + "/../?#"
    device = {"mac": MARKUP, "addresses": [MARKUP], "roles": [MARKUP], "state": MARKUP}
    inventory = {"devices": [device], "connections": [dict.fromkeys(("client", "server", "service", "state"), MARKUP)]}
    details = {"advice": MARKUP, "reasons": [{"text": MARKUP}], "facts": {"rightful_mac": MARKUP}}
    position = {"position": {"latitude": 1, "longitude": 2}}
    assert not rig.send(
        name,
        heartbeat(problems=[MARKUP], bundle=MARKUP, version=MARKUP, unit=position),
        alert(MARKUP, name=MARKUP, src_ip=MARKUP, dest_ip=MARKUP, proto=MARKUP, in_iface=MARKUP, details=details),
        {"timestamp": heartbeat()["timestamp"], "event_type": "inventory", "inventory": inventory},
    )
    browser = rig.browser()
    rig.now += 1
    for path in ("/", "/incidents", "/incidents/1", "/report", f"/unit?{urlencode({'name': name})}"):
        page = browser.get(path)
        assert "<img src=x onerror=alert(1)>" in text_of(page)
        assert "<img src=x" not in page.text
        assert "\u202e" not in page.text


def test_an_unchecked_field_of_any_kind_breaks_no_page(rig):
    browser = rig.browser()
    for turn, odd in enumerate([None, True, -1, 1e300, "x", "x" * 5000, [], [[]], {}, {"a": 1}]):
        further = dict.fromkeys(("rounds", "period", "more_sources", "facts"), odd)
        outer = dict.fromkeys(("proto", "dest_port", "vlan", "in_iface", "tunnel"), odd)
        facts = {name: odd for name in get_type_hints(Facts) if name not in ("bits_per_second", "port_count")}
        beat = heartbeat(health={"healthy": True, "notes": odd})
        assert not rig.send(f"{turn}", beat, alert("a", details=further, **outer), alert("b", details={"facts": facts}))
        for path in (f"/incidents/{2 * turn + 1}", f"/incidents/{2 * turn + 2}", f"/unit?name={turn}"):
            assert browser.get(path).status_code == 200, odd


def test_a_campaign_is_linked_from_its_incidents_and_the_fleet(rig):
    for unit in ("rsu-1", "rsu-2"):
        rig.send(unit, alert("a" * 8), alert("b" * 8, src_ip="192.168.1.9"))
    browser = rig.browser()
    assert all('href="/campaigns/1"' in browser.get(path).text for path in ("/", "/campaigns", "/incidents/1"))
    assert "The same source, 198.51.100.66, was seen at 2 units." in text_of(browser.get("/campaigns/1"))
    assert "2 units" in rig.api("viewer").get("/api/campaigns/1/summary").json()["plain"]
    reused = text_of(browser.get("/incidents/2"))
    assert "it may well be a different device" in reused
    assert "part of a campaign" not in reused


def test_a_rollout_is_started_and_rolled_back(rig):
    rig.send("rsu-1", heartbeat(unit={"hub": True, "rollouts": True}))
    admin = rig.browser()
    form = {"csrf": admin.csrf, "first": 1, "trial_seconds": 600, "extra_incidents": 3, "group": "", "first_units": ""}
    assert "is not signed" in admin.post("/rollouts", data=form, files={"file": DECLARATIONS}).text
    started = admin.post("/rollouts", data=form, files={"file": sign_declarations(DECLARATIONS, "", new_key())})
    assert "If they stay well for 10 minutes" in text_of(admin.get(started.headers["location"]))
    post(rig.browser("operator"), "/rollouts/1/roll-back")
    assert "operator rolled it back" in text_of(admin.get("/rollouts/1"))


def test_incidents_are_acknowledged_closed_and_opened_again(rig):
    rig.send("rsu-1", alert("a" * 8), alert("b" * 8))
    operator = rig.browser("operator")

    def statuses_after(action, ids, text=""):
        assert post(operator, "/incidents", action=action, ids=ids, text=text).status_code == 303
        return [get_incident(rig.hub, number).status for number in (1, 2)]

    assert statuses_after("acknowledge", [1, 2]) == ["acknowledged", "acknowledged"]
    assert statuses_after("false", [1], "Our own scanner") == ["false", "acknowledged"]
    assert statuses_after("real", [2]) == ["false", "real"]
    assert "Nothing is waiting" in text_of(operator.get("/incidents"))
    assert statuses_after("reopen", [2]) == ["false", "acknowledged"]
    assert re.search("operator closed it as false .* Our own scanner", text_of(operator.get("/incidents/1")))


def test_a_group_is_made_muted_and_heard_again(rig):
    for unit in ("rsu-1", "rsu-2", "rsu-3"):
        rig.send(unit, alert())
    operator = rig.browser("operator")
    post(operator, "/groups", names=["rsu-1"], lines=" rsu-2\r\n\r\n", group="a: b")
    post(operator, "/mutes", where="group:a: b", hours=1, reason="Road works", attacker="", **{"class": "Port Scan"})
    assert [get_incident(rig.hub, number).status for number in (1, 2, 3)] == ["muted", "muted", "new"]
    assert "Road works" in text_of(operator.get("/mutes"))
    post(operator, "/mutes/1/end")
    assert "Nothing is muted" in text_of(operator.get("/mutes"))


def test_a_unit_is_given_a_position_or_none(rig):
    rig.send("rsu-1", heartbeat())
    operator = rig.browser("operator")
    post(operator, "/unit", name="rsu-1", latitude="0", longitude="-1.5", note="Mill Lane")
    assert "<circle" in operator.get("/").text
    assert post(operator, "/unit", name="rsu-1", latitude="1", longitude="").status_code == 400
    post(operator, "/unit", name="rsu-1", latitude="", longitude="")
    assert get_unit(rig.hub, "rsu-1").latitude is None


def test_an_invited_user_chooses_a_password_and_logs_in(rig):
    invitation = post(rig.browser(), "/users", name="sam", role="operator")
    code = parse_qs(urlsplit(re.search(r"http\S*", text_of(invitation))[0]).query)["code"][0]
    sam = rig.stranger()
    assert sam.get(f"/login?code={code}").status_code == 200  # as a mail filter would, which must not use it up
    assert sam.post("/login", data={"code": code}).headers["location"] == "/password?if_none=1"
    sam.csrf = re.search(r'name="csrf" value="(\w+)"', sam.get("/password").text)[1]
    assert "differ" in post(sam, "/password", new="long enough to pass", again="long enough").text
    post(sam, "/password", new="long enough to pass", again="long enough to pass")
    again = rig.stranger()
    assert again.post("/login", data={"code": code}).status_code == 401
    login = again.post("/login", data={"name": "sam", "password": "long enough to pass", "next": "/incidents?q=a"})
    assert login.headers["location"] == "/incidents?q=a"
    assert "Log out sam" in text_of(again.get("/"))


def test_a_token_is_shown_once_and_revoked(rig):
    admin = rig.browser()
    token = re.search(r"rw_\S+", text_of(post(admin, "/tokens", name="admin", label="Wall display", days="")))[0]
    listing, headers = admin.get("/tokens").text, {"Authorization": f"Bearer {token}"}
    assert token not in listing
    assert rig.stranger().get("/api/units", headers=headers).status_code == 200
    post(admin, re.findall(r'action="(/tokens/\d+/revoke)"', listing)[-1])
    assert rig.stranger().get("/api/units", headers=headers).status_code == 401
    assert "Revoke token" in text_of(admin.get("/audit"))


def test_a_form_leads_back_only_to_the_hub(rig):
    rig.send("rsu-1", alert())
    operator = rig.browser("operator")
    for back in ("//example.org", "/\\example.org", "https://example.org", "/\t/example.org", ""):
        assert post(operator, "/incidents", action="acknowledge", ids=[1], back=back).headers["location"] == "/"


def test_a_bad_address_gets_a_page_that_says_why(rig):
    browser = rig.browser()
    for path, status, reason in (
        ("/nowhere", 404, "There is no such page."),
        ("/incidents/7", 404, "There is no incident 7."),
        ("/static/..%2Flogin.py", 404, "There is no such"),
        ("/incidents?period=x", 400, "Choose a period"),
        ("/?offset=-1", 422, "Offset"),
        ("/report?month=2026-13", 422, "Month"),
    ):
        page = browser.get(path)
        assert (page.status_code, reason in page.text) == (status, True), path


def test_an_inbox_of_old_incidents_has_a_timeline_of_their_time(rig):
    rig.send("rsu-1", alert(at=1_278_275_056), source="file")
    assert "1 incident from 4 Jul, 00:00 UTC" in rig.browser().get("/incidents").text
