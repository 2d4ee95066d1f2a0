"""Scores flow rows, with the code of `roadwatch score`."""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from roadwatch_hub.web.access import TheHub, Viewer

if TYPE_CHECKING:
    from roadwatch.models.bundle import Bundle

MAX_ROWS = 10_000

router = APIRouter(prefix="/api", tags=["scoring"])
_scoring = threading.Lock()  # so that it takes one core at most from the fleet's work


class Rows(BaseModel):
    rows: list[dict[str, Any]] = Field(max_length=MAX_ROWS, description="By column, each a number or its text.")
    reasons: bool = Field(default=True, description="They take a few milliseconds for each row of an attack.")


class Score(BaseModel):
    class_name: str = Field(alias="class")
    score: float
    anomaly_score: float
    reasons: list[dict[str, Any]] = Field(default=[], description="As in an alert. A Benign row has none.")


class Scores(BaseModel):
    items: list[Score]


@cache
def bundle_at(path: Path | None) -> "Bundle":
    from roadwatch.models.bundle import load_bundle  # onnxruntime, which a hub that never scores does without

    return load_bundle(path, for_tables=True)


@router.post("/score")
def score(hub: TheHub, _user: Viewer, asked: Rows) -> Scores:
    """One item for each row, in order, by the bundle that the setting `model` names. Nothing is stored."""
    from roadwatch import api

    with _scoring:
        items = api.score(asked.rows, bundle_at(hub.settings.model), reasons=asked.reasons)
    return Scores.model_validate({"items": items})
