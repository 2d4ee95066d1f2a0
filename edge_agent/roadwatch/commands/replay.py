import argparse
import logging
import sys
from pathlib import Path

import roadwatch.detector  # noqa: F401  `replay` would import it only after the tidying
from roadwatch.api import replay
from roadwatch.base.memory import tidy_after_loading
from roadwatch.blindness.rule import is_unusable, totals_of
from roadwatch.errors import InputError
from roadwatch.events import Stats
from roadwatch.models.bundle import load_bundle
from roadwatch.outputs.text.terminal import FORMATS

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="pcap or pcapng, gzipped or not; - is standard input")
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="in place of the packaged bundle")
    parser.add_argument("--config", type=Path, metavar="FILE", help="use its detection settings, but not its outputs")
    parser.add_argument("--evidence", type=Path, metavar="DIR", help="write each incident's headers to DIR/ID.pcapng")
    parser.add_argument("--site", type=Path, metavar="DIR", help="learn and judge as a unit, with its state in DIR")
    parser.add_argument("--format", choices=FORMATS, default="text", help="eve is Suricata's JSON lines")


def run(args: argparse.Namespace) -> int:
    render = FORMATS[args.format]()
    # On a terminal that it shares with the progress bar, a result first wipes the bar, which then redraws itself.
    start_of_line = "\r\x1b[K" if sys.stdout.isatty() and sys.stderr.isatty() else ""
    folders = {"evidence": args.evidence, "site": args.site}
    bundle = load_bundle(args.model)
    tidy_after_loading()  # before the tables are made, or it would add to the peak
    for event in replay(*args.files, model=bundle, config=args.config, **folders, progress=True):
        if text := render(event):
            print(start_of_line + text, flush=True)
        if event["event_type"] == "stats":
            _report_blindness(event["stats"], is_printed=args.format == "text")
    return 0


def _report_blindness(stats: Stats, *, is_printed: bool) -> None:
    reasons = "; ".join(stats["blindness"]["reasons"])
    if is_unusable(totals_of(stats)):
        raise InputError(f"nothing usable is left of the capture: {reasons}")
    if reasons and not is_printed:
        log.warning("most of the traffic could not be judged: %s", reasons)
