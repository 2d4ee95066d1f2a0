import argparse
from pathlib import Path

from roadwatch.atomic import replacing
from roadwatch.errors import InputError
from roadwatch_export.fitted import Fitted
from roadwatch_export.pack import pack, verify
from roadwatch_export.stored.run import DETECTOR, FrozenRun

EXPORTABLE = f"only the {DETECTOR} detector of a run on labelled captures can be exported"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a folder that `train` wrote")
    parser.add_argument("--out", required=True, type=Path, metavar="BUNDLE")
    parser.add_argument("--model", default=DETECTOR, metavar="NAME", help=f"default: %(default)s; {EXPORTABLE}")


def run(args: argparse.Namespace) -> int:
    if args.model != DETECTOR:
        raise InputError(f"--model {args.model}: {EXPORTABLE}")
    frozen = FrozenRun.open(args.run)
    if not frozen.has_detector:
        why = "was trained on flow tables" if frozen.facts["source"]["kind"] == "tables" else "holds no detector"
        raise InputError(
            f"{args.run}: {why}, and {EXPORTABLE}; `roadwatch train labels.csv --models {DETECTOR}` makes one"
        )
    fitted = Fitted.load(frozen.detector_folder())
    content = pack(fitted)
    bundle = verify(content, fitted)
    with replacing(args.out) as draft:
        draft.write_bytes(content)
    print(f"{args.out}: bundle {bundle.id}, {len(content) / 1024:,.0f} KiB, checked on {len(fitted.check_rows):,} rows")
    return 0
