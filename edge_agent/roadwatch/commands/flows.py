import argparse
import sys
from pathlib import Path
from typing import TextIO

from roadwatch.atomic import replacing
from roadwatch.capture.files import read_frames
from roadwatch.errors import InputError
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.meter.flow_table import COLUMNS, finished_flows

# No field can hold a comma. Nine digits give back the same float32.
LINE = "%s,%d,%s,%d,%s,%.6f,%d,%d,%d,%d" + ",%.9g" * len(FEATURE_NAMES) + "\n"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="pcap or pcapng, gzipped or not; - is standard input")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the CSV; - is standard output")


def run(args: argparse.Namespace) -> int:
    if str(args.out) == "-":
        _write(args.files, sys.stdout)
        return 0
    if any(Path(file).resolve() == args.out.resolve() for file in args.files):
        raise InputError(f"{args.out}: is one of the captures, and would be overwritten")
    with replacing(args.out) as draft, draft.open("w") as out:
        _write(args.files, out)
    return 0


def _write(files: list[str], out: TextIO) -> None:
    rows = finished_flows(read_frames(files, progress=True))
    out.write(",".join(COLUMNS) + "\n")
    out.writelines(LINE % row for row in rows)
