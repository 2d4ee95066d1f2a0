from roadwatch_hub.fleet import incidents, units
from roadwatch_hub.fleet.models import IncidentFilter, UnitFilter
from support.hub import alert, heartbeat


def test_a_unit_that_is_not_heard_turns_silent(rig):
    assert rig.send("rsu-1", heartbeat(), alert()) == []
    assert units.get_unit(rig.hub, "rsu-1").state == "healthy"
    rig.wait(300)
    assert units.list_units(rig.hub, UnitFilter()).items[0].state == "silent"
    assert incidents.get_incident(rig.hub, incidents.list_incidents(rig.hub, IncidentFilter()).items[0].id).timeline
    assert units.overview(rig.hub).states["silent"] == 1
    assert incidents.timeline(rig.hub, IncidentFilter())[-1].count == 1
    assert rig.stranger().get("/healthz").status_code == 200
    assert rig.stranger().get("/api/x").status_code == 401
    assert rig.browser().get("/openapi.json").status_code == 200
