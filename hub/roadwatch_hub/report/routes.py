"""The monthly report in the API, as JSON and as CSV."""

import csv
import io

from fastapi import APIRouter, Response

from roadwatch.base.text import csv_text
from roadwatch_hub.hub import Feature
from roadwatch_hub.report.figures import Figures, Month, Report, monthly_report
from roadwatch_hub.values import Line
from roadwatch_hub.web.access import TheHub, Viewer

COLUMNS = [
    *("coverage", "hours_watching", "hours_blind", "hours_silent", "hours_off", "hours_unknown"),
    *("incidents", "open", "muted", "real", "false", "acknowledged", "mean_seconds_to_acknowledge"),
]

router = APIRouter(prefix="/api/reports", tags=["reports"])
FEATURE = Feature(routers=[router])


@router.get("/{month}")
def get_report(hub: TheHub, _: Viewer, month: Month, group: Line | None = None) -> Report:
    """Coverage, incidents and the time to acknowledge in one month, such as 2026-03, which runs in UTC."""
    return monthly_report(hub, month, group)


@router.get("/{month}/csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def get_report_as_csv(hub: TheHub, _: Viewer, month: Month, group: Line | None = None) -> Response:
    """The same, with one row for each unit."""
    report, table = monthly_report(hub, month, group), io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["month", "unit", "group", *COLUMNS])
    writer.writerows([month, csv_text(one.name), csv_text(one.group), *_numbers(one)] for one in report.units)
    name = f"roadwatch-{'simulated-' if report.simulated else ''}{month}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    content = table.getvalue().encode("utf-8-sig")  # Excel needs the mark
    return Response(content, media_type="text/csv", headers=headers)


def _numbers(figures: Figures) -> list[float | None]:
    values = (getattr(figures, column) for column in COLUMNS)
    return [value and round(value, 4) for value in values]
