"""Has the simulator write captures, and replays them through the detector as if they had just happened."""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from roadwatch.api import replay

SCENES = (
    *("cabinet-quiet", "cabinet-scan", "cabinet-thin-scan", "cabinet-guessing", "cabinet-flood", "cabinet-spoofing"),
    *("fleet-polling", "one-way-route", "v2x-flood", "v2x-sybil"),
)
TAKES = 3  # of each scene, so that units differ a little
_FILE_HEADER_BYTES = 24
_RECORD = struct.Struct("<IIII")  # seconds, microseconds, bytes kept, bytes on the wire


class Traffic:
    def __init__(self, folder: Path) -> None:
        self._captures, self.evidence = folder / "captures", folder / "evidence"

    def simulate(self) -> None:
        """By its command, since the hub imports nothing of the workstation's."""
        options = ["--out", str(self._captures), "--seed", "1", "--per-scene", str(TAKES), "--scene", *SCENES]
        subprocess.run(
            [sys.executable, "-P", "-m", "roadwatch", "simulate", *options], check=True, stdout=subprocess.DEVNULL
        )

    def play(self, scene: str, take: int, unit: str, end: float) -> list[Any]:
        """The events of a capture that ends at `end`. The last is its statistics."""
        capture = (self._captures / scene / f"{take % TAKES}.pcap").read_bytes()
        with tempfile.NamedTemporaryFile(suffix=".pcap") as file:
            file.write(_ending_at(capture, int(end)))
            file.flush()
            return list(replay(file.name, host=unit, evidence=self.evidence / unit))


def _ending_at(capture: bytes, end: int) -> bytearray:
    """The packets themselves are moved in time, so that an incident's evidence agrees with its alerts."""
    moved, records, offset = bytearray(capture), [], _FILE_HEADER_BYTES
    while offset < len(capture):
        records.append((offset, record := _RECORD.unpack_from(capture, offset)))
        offset += _RECORD.size + record[2]
    shift = end - 1 - record[0]
    for offset, (seconds, *rest) in records:
        _RECORD.pack_into(moved, offset, seconds + shift, *rest)
    return moved
