import argparse
from pathlib import Path

from roadwatch.api import replay
from roadwatch.outputs.terminal import FORMATS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="pcap or pcapng, gzipped or not; - is standard input")
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="in place of the packaged bundle")
    parser.add_argument("--format", choices=FORMATS, default="text", help="eve is Suricata's JSON lines")


def run(args: argparse.Namespace) -> int:
    render = FORMATS[args.format]()
    for event in replay(*args.files, model=args.model, progress=True):
        if text := render(event):
            print(text, flush=True)
    return 0
