"""The kinds of value that queries, messages and the API share. Inside the hub a time is seconds since 1970."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer, StringConstraints, WithJsonSchema

from roadwatch.base.text import printable

HOUR, DAY = 3600, 86_400
LATEST_TIME = 7_258_118_400  # the year 2200
MAX_PAGE = 1000
T = TypeVar("T")


def seconds_of(value: Any) -> Any:
    """Takes ISO 8601 as well as a number. A time with no zone is in UTC."""
    if not isinstance(value, str) or value.replace(".", "", 1).isdigit():
        return value
    moment = datetime.fromisoformat(value)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


Time = Annotated[
    float,
    Field(ge=0, lt=LATEST_TIME),
    BeforeValidator(seconds_of),
    PlainSerializer(iso, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Id = Annotated[int, Field(ge=0, lt=2**63)]
# PostgreSQL stores no NUL, and no name needs a control character.
Name = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f\x7f]*$")]
Line = Annotated[str, StringConstraints(max_length=255, pattern=r"^[^\x00-\x1f\x7f]*$")]
Prose = Annotated[str, StringConstraints(max_length=4000, pattern=r"^[^\x00]*$")]


class Paging(BaseModel):
    limit: int = Field(default=100, ge=0, le=MAX_PAGE)
    offset: int = Field(default=0, ge=0, lt=2**31)


class Page(BaseModel, Generic[T]):
    total: int
    items: list[T]


def first_fault(faults: Sequence[Any]) -> str:
    """One line for what pydantic found. It leaves the value out, which may be huge or a secret."""
    place = ".".join(str(part)[:64] for part in faults[0]["loc"] if part not in ("body", "query", "path"))
    reason = faults[0]["msg"].removeprefix("Value error, ")[:200]
    return printable(f"{place}: {reason}" if place else reason)
