"""The lines and rows of a CSV file, which may be no table at all and never end its line."""

import csv
from collections import deque
from collections.abc import Iterator
from typing import TextIO

MAX_ROW_CHARACTERS = 1 << 20


class LongRowError(csv.Error):
    def __init__(self, line: int) -> None:
        super().__init__(f"the row at line {line} does not end within {MAX_ROW_CHARACTERS:,} characters")


class RowReader:
    """Iterating gives raw lines, for finding the header. `rows` goes on from there."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._put_back: deque[str] = deque()
        self.line = 0  # the number of the last one read
        self.characters = 0  # read so far
        self._end_row()

    def __iter__(self) -> Iterator[str]:
        for line in self._lines():
            self._end_row()
            yield line

    def next_lines(self, most: int, most_characters: int) -> list[str]:
        lines, end = [], self.characters + most_characters
        for line in self:
            lines.append(line)
            if len(lines) == most or self.characters >= end:
                break
        return lines

    def put_back(self, lines: list[str]) -> None:
        """The last lines that were read, to be read again."""
        self._put_back.extendleft(reversed(lines))
        self.line -= len(lines)
        self.characters -= sum(map(len, lines))
        self._end_row()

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
            self.characters += len(line)
            if self.characters > self._row_limit:
                raise LongRowError(self._row_line)
            yield line

    def _end_row(self) -> None:
        self._row_line, self._row_limit = self.line + 1, self.characters + MAX_ROW_CHARACTERS
