from collections.abc import Sequence

from roadwatch.meter.batch import Values

def split_lines(
    text: str, separator: str, mark: str, width: int, numeric_at: Sequence[int], text_at: Sequence[int]
) -> tuple[Values, list[list[str]]]: ...
