"""Numbers as programs and spreadsheets write them: with either decimal mark, and with digits in groups."""

import math
import re
from collections.abc import Iterable
from itertools import islice

UNDEFINED = {"", "na", "n/a", "null", "none", "<na>", "-", "#n/a", "#name?", "#num!", "#div/0!", "#value!", "∞", "-∞"}
SPACERS = " '\u2019\u00a0\u202f"
WRITTEN_WITH = {
    mark: re.compile(rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?$")
    for mark, grouping in (".,", ",.")
}
VOTES = 1000
# The minus sign, and the full-width signs and digits of an East Asian keyboard.
LOOKALIKES = {"\u2212": "-"} | {chr(ord(plain) + 0xFEE0): plain for plain in "+,-.0123456789"}
_TIDY = str.maketrans(dict.fromkeys(SPACERS, "") | LOOKALIKES)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most cells that can be read only one way, so that a stray cell is the one to be refused.

    None while there is no such cell: later rows may still show it.
    """
    readings = (_marks(cell) for cell in cells if "." in cell or "," in cell)
    votes = list(islice((marks for marks in readings if len(marks) == 1), VOTES))
    return max(".,", key=votes.count) if votes else None


def is_ambiguous(cell: str, separator: str) -> bool:
    """Of 1,234 and 1.234 while no cell has shown the mark. Where commas separate the cells, a point is decimal."""
    return ("," in cell or ("." in cell and separator != ",")) and len(_marks(cell)) == 2


def to_number(cell: str, mark: str | None, separator: str) -> float:
    """NaN where a cell is empty or says so. A ValueError says what else it is."""
    text = _tidy(cell)
    if text.lower() in UNDEFINED:
        return math.nan
    if mark is None and is_ambiguous(text, separator):
        raise ValueError("could have a decimal mark or a thousands separator; save numbers without separators")
    if mark and WRITTEN_WITH[mark].fullmatch(text):
        text = text.replace("," if mark == "." else ".", "").replace(",", ".")
    elif mark == "," and "." in text:
        raise ValueError("has a decimal point, where other cells have a comma")
    try:
        return float(text)
    except ValueError:
        raise ValueError("is not a number") from None


def _marks(cell: str) -> str:
    return "".join(mark for mark, pattern in WRITTEN_WITH.items() if pattern.match(_tidy(cell)))


def _tidy(cell: str) -> str:
    text = cell.strip().translate(_TIDY)
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text
