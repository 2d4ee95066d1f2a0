import argparse
from pathlib import Path

from roadwatch.atomic import replacing
from roadwatch.errors import InputError
from roadwatch_export.fitted import Fitted
from roadwatch_export.pack import pack, verify


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a folder that `train` wrote")
    parser.add_argument("--out", required=True, type=Path, metavar="BUNDLE")
    parser.add_argument("--model", default="xgboost", choices=["xgboost"], metavar="NAME", help="default: xgboost")


def run(args: argparse.Namespace) -> int:
    folder = args.run / "models" / args.model
    if not folder.is_dir():
        raise InputError(f"{args.run}: holds no trained {args.model} model; `roadwatch train` writes one")
    fitted = Fitted.load(folder)
    content = pack(fitted)
    bundle = verify(content, fitted)
    with replacing(args.out) as draft:
        draft.write_bytes(content)
    print(f"{args.out}: bundle {bundle.id}, {len(content) / 1024:,.0f} KiB, checked on {len(fitted.check_rows):,} rows")
    return 0
