"""The monthly report, as a page to print."""

from functools import cache
from heapq import nsmallest

from fastapi import APIRouter, Request, Response

from roadwatch_hub.fleet import units
from roadwatch_hub.pages import words
from roadwatch_hub.pages.render import MAX_CHOICES, page
from roadwatch_hub.report.figures import Month, bounds_of, month_of
from roadwatch_hub.report.recent import RecentReports
from roadwatch_hub.values import Line
from roadwatch_hub.web.access import TheHub, Viewer

MONTHS_OFFERED = 14
LEAST_COVERED = 10

router = APIRouter(include_in_schema=False)
_recent = cache(RecentReports)


@router.get("/report")
def report(request: Request, hub: TheHub, _: Viewer, month: Month | None = None, group: Line = "") -> Response:
    months = [month_of(hub.now())]
    while len(months) < MONTHS_OFFERED:
        months.append(month_of(bounds_of(months[-1])[0] - 1))
    month = month or months[0]
    found = _recent(hub).get(month, group or None)
    short = [one for one in found.units if one.coverage is not None and one.coverage < 1] if found else []
    return page(
        request,
        "report",
        report=found,
        month=month,
        months={one: words.utc(bounds_of(one)[0], "%B %Y") for one in sorted({month, *months}, reverse=True)},
        group=group,
        groups=list(units.list_groups(hub))[:MAX_CHOICES],
        least_covered=nsmallest(LEAST_COVERED, short, key=lambda one: one.coverage or 0),
    )
