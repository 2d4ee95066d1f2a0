"""The lines and rows of a CSV file, which may be no table at all and never end its line."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from typing import TextIO

MAX_ROW_CHARACTERS = 1 << 20


class LongRowError(csv.Error):
    def __init__(self, line: int) -> None:
        super().__init__(f"the row at line {line} does not end within {MAX_ROW_CHARACTERS:,} characters")


def lines_of(text: str) -> list[str]:
    """As a file gives them. `str.splitlines` knows more ends of a line."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


class RowReader:
    """Iterating gives raw lines, for finding the header. `rows` goes on from there."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._put_back: deque[str] = deque()
        self.line = 0  # the number of the last one read
        self._end_row()

    def __iter__(self) -> Iterator[str]:
        for line in self._lines():
            self._end_row()
            yield line

    def next_text(self, characters: int) -> str:
        """About so many, in whole lines. They are not yet counted in `line`."""
        text = "".join(self._put_back) + self._file.read(characters)
        self._put_back.clear()
        text += self._file.readline(MAX_ROW_CHARACTERS + 1)
        if len(text) > MAX_ROW_CHARACTERS and len((lines := lines_of(text))[-1]) > MAX_ROW_CHARACTERS:
            raise LongRowError(self.line + len(lines))
        return text

    def count(self, lines: int) -> None:
        self.line += lines
        self._end_row()

    def put_back(self, lines: list[str]) -> None:
        """The last lines that were read, and that are not counted, to be read again."""
        self._put_back.extendleft(reversed(lines))

    def rows(self, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
        # The limit is on a row and not a line, since quotes let one row take any number of lines.
        for row in csv.reader(self._lines(), delimiter=separator, skipinitialspace=True, strict=strict):
            self._end_row()
            yield row

    def named_rows(self) -> Iterator[dict[str, str]]:
        """Of a comma-separated file that starts with its header. A missing cell is empty."""
        rows = filter(None, self.rows(","))
        header = next(rows, [])
        return (dict.fromkeys(header, "") | dict(zip(header, row, strict=False)) for row in rows)

    def _lines(self) -> Iterator[str]:
        while line := self._put_back.popleft() if self._put_back else self._file.readline(MAX_ROW_CHARACTERS + 1):
            self.line += 1
            self._row_characters += len(line)
            if self._row_characters > MAX_ROW_CHARACTERS:
                raise LongRowError(self._row_line)
            yield line

    def _end_row(self) -> None:
        self._row_line, self._row_characters = self.line + 1, 0
