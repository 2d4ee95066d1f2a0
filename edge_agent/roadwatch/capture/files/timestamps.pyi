from collections.abc import Iterable, Iterator

from roadwatch.capture.frames import Frames

class TimestampRepair:
    @property
    def replaced(self) -> int: ...
    def apply(self, batches: Iterable[Frames]) -> Iterator[Frames]: ...
