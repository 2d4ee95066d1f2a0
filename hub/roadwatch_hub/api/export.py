"""Incidents that were closed as false, as labelled captures for `roadwatch train --from`."""

import csv
import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from sqlalchemy import select

from roadwatch.base.text import csv_text
from roadwatch_hub.accounts import audit
from roadwatch_hub.evidence.tables import evidence
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.tables import incidents, units
from roadwatch_hub.web.access import Operator, TheHub

FOLDER = "false-incidents"
ZIP = "application/zip"

router = APIRouter(prefix="/api/exports", tags=["incidents"])


@router.get("/false-incidents", response_class=StreamingResponse, responses={200: {"content": {ZIP: {}}}})
def export_false_incidents(hub: TheHub, user: Operator) -> StreamingResponse:
    """A zip of their fetched evidence, which a labels.csv calls Benign. not-fetched.csv lists those that have none."""

    def chunks() -> Iterator[bytes]:
        with tempfile.TemporaryFile(dir=hub.data) as file:
            write_export(hub, file)
            file.seek(0)
            while chunk := file.read(1 << 20):
                yield chunk

    with hub.write() as db:
        audit.record(hub, db, user.name, "export", "false incidents")
    headers = {"Content-Disposition": f'attachment; filename="{FOLDER}.zip"'}
    return StreamingResponse(chunks(), media_type=ZIP, headers=headers)


def write_export(hub: Hub, file: IO[bytes]) -> None:
    column = incidents.c
    query = select(column.id, column.unit, column.class_name, units.c.simulated, evidence.c.content)
    query = query.select_from(incidents.join(units).outerjoin(evidence)).where(column.status == "false", ~column.test)
    labels, missing = [], []
    with hub.read() as db, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, unit, reported, is_simulated, capture in db.execute(query.execution_options(yield_per=20)):
            if capture:
                archive.writestr(f"{FOLDER}/{number}.pcapng", capture)
                # Each unit is a network, so that cross-validation keeps its captures together.
                network = "simulated" if is_simulated else f"unit {unit}"
                labels.append((f"{number}.pcapng", network, "Benign", number, reported))
            else:
                missing.append((number, unit, reported))
        archive.writestr(f"{FOLDER}/labels.csv", _table(("file", "network", "class", "incident", "reported"), labels))
        archive.writestr(f"{FOLDER}/not-fetched.csv", _table(("incident", "unit", "reported"), missing))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *([csv_text(str(cell)) for cell in row] for row in rows)])
    return text.getvalue()
