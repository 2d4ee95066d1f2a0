import argparse
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from roadwatch.capture.files import read_frames
from roadwatch.capture.frames import Frames
from roadwatch.errors import InputError
from roadwatch.meter.settings import DIALECTS, NATIVE, FlowRules
from roadwatch.tables.flows import FlowMeter, columns_for
from roadwatch.tables.writer import LABEL_COLUMN, TABLE_FILE, Flows, Write, has_rows, start_csv, writing_table


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="pcap or pcapng, gzipped or not; - is standard input")
    add(
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help="CSV, or by its name .gz or .parquet; - is standard output",
    )
    add("--labels", type=Path, metavar="LABELS", help="a labels.csv, to label each row; with no FILE, all its captures")
    add(
        "--dialect",
        choices=DIALECTS,
        default=NATIVE,
        help="cut and describe flows as this build of CICFlowMeter does; default: %(default)s",
    )


def run(args: argparse.Namespace) -> int:
    if not (args.files or args.labels):
        raise InputError("name a capture, or a labels.csv with --labels")
    rules = FlowRules(dialect=args.dialect)
    columns = [*columns_for(rules), *([LABEL_COLUMN] if args.labels else [])]
    # Either checks its inputs now, before anything is written.
    if args.labels:
        fill = partial(_copy, _labelled(args.labels, args.files, rules))
    else:
        fill = partial(_meter, read_frames(args.files, progress=True), rules)
    if str(args.out) == "-":
        fill(start_csv(sys.stdout.buffer, columns))
        return 0
    with TABLE_FILE.replacing(args.out) as draft:
        with writing_table(draft, args.out, columns) as write:
            fill(write)
        if has_rows(args.out) and not has_rows(draft):
            raise InputError(f"{args.out}: is not replaced, because no flows were found")
    return 0


def _meter(batches: Iterable[Frames], rules: FlowRules, write: Write) -> None:
    meter = FlowMeter(rules, lambda rows: write(Flows(rows)))
    for frames in batches:
        meter.feed(frames)
    meter.finish()


def _copy(batches: Iterable[Flows], write: Write) -> None:
    for flows in batches:
        write(flows)


def _labelled(labels: Path, files: list[str], rules: FlowRules) -> Iterator[Flows]:
    """By an entry point, since labels belong to the workstation."""
    from importlib.metadata import entry_points

    if not (found := entry_points(group="roadwatch.labels", name="flows")):
        raise InputError("--labels needs roadwatch to be installed again: run `pip install .` in its checkout")
    batches: Iterator[Flows] = next(iter(found)).load()(labels, [Path(file) for file in files], rules)
    return batches
