import csv
import io
import threading

import pytest

from roadwatch_hub.fleet import judging
from roadwatch_hub.fleet.models import UnitChange
from roadwatch_hub.fleet.units import change_units
from roadwatch_hub.report import recent
from roadwatch_hub.report.figures import bounds_of, monthly_report
from support.hub import alert, heartbeat, presence

JUNE, JULY = bounds_of("2026-06")
HOUR, DAY = 3600, 86_400


@pytest.fixture
def june(rig):
    """`=a` watches for 20 days, and is blind for 2, silent for 3 and off for 5. `b` joins for the last 10."""

    def send(day, unit, event):
        rig.now = JUNE + day * DAY
        assert not rig.send(unit, event(rig.now))

    send(-1, "=a", heartbeat)
    send(-0.5, "=a", lambda at: alert("0" * 8, at=at))
    for day, wait in ((1, 60), (2, 120), (3, 3000), (4, None)):
        send(day, "=a", lambda at, day=day: alert(f"{day}" * 8, at=at - HOUR))  # it reached the hub an hour late
        if wait:
            rig.now += wait
            judging.close(rig.hub, "sam", [day + 1], "false" if day == 1 else "real")
    send(5, "=a", lambda at: alert("5" * 8, at=at, details={"test": True}))
    send(20, "b", heartbeat)
    send(20, "=a", lambda at: heartbeat(at, blind=True))
    send(22, "=a", lambda at: presence("lost", at))
    send(25, "=a", lambda at: presence("stopped", at))
    send(30, "b", lambda at: alert("6" * 8, at=at))
    send(32, "c", heartbeat)
    change_units(rig.hub, "sam", ["b"], UnitChange(group="north"))
    return rig


def test_a_month_holds_its_own_hours_and_incidents(june):
    report = june.api("viewer").get("/api/reports/2026-06").json()
    a, b = report["units"]
    assert [a[f"hours_{state}"] / 24 for state in ("watching", "blind", "silent", "off")] == [20, 2, 3, 5]
    assert (a["coverage"], b["coverage"], report["fleet"]["coverage"]) == (20 / 25, 1, 30 / 35)
    assert [a[name] for name in ("incidents", "real", "false", "open", "acknowledged")] == [4, 2, 1, 1, 3]
    assert (a["mean_seconds_to_acknowledge"], report["median_seconds_to_acknowledge"]) == (1060, 120)
    assert [(one["name"], one["units"]) for one in report["groups"]] == [("", 1), ("north", 1)]
    assert (b["incidents"], report["complete"]) == (0, True)


def test_the_present_month_ends_now_and_a_group_stands_alone(june):
    report = monthly_report(june.hub, "2026-07", "north")
    assert (report.fleet.hours_watching, report.fleet.incidents, report.complete) == (48, 1, False)
    assert monthly_report(june.hub, "2026-08").units == []
    assert bounds_of("2026-12")[1] == bounds_of("2027-01")[0]


def test_the_hubs_own_absence_is_not_counted_as_coverage(rig, monkeypatch):
    monkeypatch.setattr(recent, "WAIT_SECONDS", 60)
    rig.now = JUNE
    rig.send("a", heartbeat(JUNE, unit={"heartbeat_seconds": 1200}))
    rig.restart_at(JULY - HOUR)
    rig.send("a", presence("lost"), source="retained")
    rig.now = JULY
    fleet = monthly_report(rig.hub, "2026-06").fleet
    assert (fleet.hours_watching, fleet.hours_unknown, fleet.hours_silent, fleet.coverage) == (1, 718, 1, 0.5)
    assert "30 days for the average unit" in rig.browser().get("/report?month=2026-06").text


def test_the_csv_has_a_row_for_each_unit_and_no_formula(june):
    answer = june.api("viewer").get("/api/reports/2026-06/csv")
    rows = list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
    assert [(row["unit"], row["coverage"], row["incidents"]) for row in rows] == [
        ("'=a", "0.8", "4"),
        ("b", "1.0", "0"),
    ]
    assert rows[1]["mean_seconds_to_acknowledge"] == ""


def test_the_page_gives_the_same_figures(june, monkeypatch):
    monkeypatch.setattr(recent, "WAIT_SECONDS", 60)
    page = june.browser("viewer").get("/report?month=2026-06&group=").text
    assert "<b>85.7%</b> Coverage" in page
    assert "<b>2 minutes</b> To acknowledge" in page


def test_the_page_does_not_wait_for_a_slow_report(june, monkeypatch):
    may_finish = threading.Event()
    monkeypatch.setattr(recent, "monthly_report", lambda *asked: may_finish.wait(60) and monthly_report(*asked))
    browser = june.browser()
    assert "Working the report out" in browser.get("/report?month=2026-06").text
    may_finish.set()
    monkeypatch.setattr(recent, "WAIT_SECONDS", 60)
    assert "85.7%" in browser.get("/report?month=2026-06").text
