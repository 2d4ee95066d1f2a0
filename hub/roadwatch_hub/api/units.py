"""Units."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from roadwatch_hub.fleet import units
from roadwatch_hub.fleet.models import Model, Overview, Period, Place, Unit, UnitChange, UnitDetail, UnitFilter
from roadwatch_hub.values import MAX_PAGE, Name, Page, Paging
from roadwatch_hub.web.access import Admin, Operator, TheHub, Viewer

router = APIRouter(prefix="/api", tags=["units"])


class UnitsChange(Model):
    units: list[Name] = Field(max_length=MAX_PAGE)
    change: UnitChange


@router.get("/fleet")
def fleet(hub: TheHub, _user: Viewer) -> Overview:
    """Counts of units by state, group, version and bundle, and how the link to the broker is."""
    return units.overview(hub)


@router.get("/places")
def list_places(hub: TheHub, _user: Viewer, wanted: Annotated[UnitFilter, Query()]) -> list[Place]:
    """Every unit that has a position, for a map. It is not paged."""
    return units.list_places(hub, wanted)


@router.get("/units")
def list_units(hub: TheHub, _user: Viewer, wanted: Annotated[UnitFilter, Query()]) -> Page[Unit]:
    """Those that need attention come first."""
    return units.list_units(hub, wanted)


@router.patch("/units", status_code=204)
def change_units(hub: TheHub, user: Operator, asked: UnitsChange) -> None:
    """Changes several units at once, as to put them in a group."""
    units.change_units(hub, user.name, asked.units, asked.change)


@router.get("/units/{name:path}/history")
def unit_history(hub: TheHub, _user: Viewer, name: str, paging: Annotated[Paging, Query()]) -> Page[Period]:
    """The stretches in which its state, version and bundle stayed the same, the latest first."""
    return units.unit_history(hub, name, paging)


@router.get("/units/{name:path}")
def get_unit(hub: TheHub, _user: Viewer, name: str) -> UnitDetail:
    """With its latest statistics and its inventory."""
    return units.get_unit(hub, name)


@router.patch("/units/{name:path}")
def change_unit(hub: TheHub, user: Operator, name: str, change: UnitChange) -> UnitDetail:
    """A position that the unit itself reports takes the place of one that is set here."""
    units.change_units(hub, user.name, [name], change)
    return units.get_unit(hub, name)


@router.delete("/units/{name:path}", status_code=204)
def forget_unit(hub: TheHub, user: Admin, name: str) -> None:
    """Deletes it with its incidents and history. It comes back if it is heard again."""
    units.forget_unit(hub, user.name, name)
