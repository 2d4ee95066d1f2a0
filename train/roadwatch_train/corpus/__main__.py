"""Fetches, checks and cuts the packaged bundle's captures, and builds a bundle from them as `make bundle` does."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from roadwatch.base.children import module_command
from roadwatch.base.text import printable
from roadwatch.errors import InputError
from roadwatch_train.corpus.fetching import fetch_set
from roadwatch_train.corpus.manifest import LABELS, read_rows, record_set

SETS = "captures", "attacks", "ordinary"  # in the order of `make bundle`, on which the models depend


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m roadwatch_train.corpus", description=__doc__)
    add = parser.add_argument
    add("--manifest", type=Path, default=Path("train/corpus"), metavar="DIR", help="default: %(default)s")
    add("--out", type=Path, default=Path("build/corpus"), metavar="DIR", help="default: %(default)s")
    add("--host", default="https://github.com", metavar="URL", help="or a mirror; default: %(default)s")
    add("--per-scene", type=int, default=12, metavar="N", help="simulated captures to add; default: %(default)s")
    add("--fetch-only", action="store_true", help="build no bundle")
    add("--record", type=Path, metavar="DIR", help="in place of all that, write the manifest from the sets in DIR")
    args = parser.parse_args(argv)
    try:
        return _record(args.record, args.manifest) if args.record else _rebuild(args)
    except (InputError, OSError) as error:
        _say(str(error))
        return 2
    except subprocess.CalledProcessError as error:
        return error.returncode


def _record(captures: Path, manifest: Path) -> int:
    for name in _sets_in(captures):
        record_set(captures / name, manifest / name)
    return 0


def _rebuild(args: argparse.Namespace) -> int:
    """A capture that cannot be had is named and left out, and the exit status is then 1."""
    data, lost, listing = args.out / "data", 0, []
    for name in _sets_in(args.manifest):
        for file, why in fetch_set(args.manifest / name, data / name, args.host).items():
            _say(f"{name}/{file} is left out: {why}")
            lost += 1
        if read_rows(data / name / LABELS):
            listing.append(data / name / LABELS)
    if not listing:
        raise InputError("no capture could be fetched")
    if not args.fetch_only:
        if args.per_scene:
            _roadwatch("simulate", "--out", args.out / "simulated", "--per-scene", args.per_scene)
            listing.append(args.out / "simulated" / LABELS)
        _roadwatch("train", *listing, "--out", args.out / "run", "--overwrite", "--models", "xgboost")
        _roadwatch("export", args.out / "run", "--out", args.out / "rebuilt.bundle")
    _say(f"the manifest's captures are in {data}" + f", but for the {lost} named above" * bool(lost))
    return int(bool(lost))


def _sets_in(folder: Path) -> list[str]:
    if not (names := [name for name in SETS if (folder / name).is_dir()]):
        raise InputError(f"{folder}: has none of the folders {', '.join(SETS)}; run this in the roadwatch checkout")
    return names


def _roadwatch(*arguments: object) -> None:
    subprocess.run([*module_command("roadwatch"), *map(str, arguments)], check=True)


def _say(text: str) -> None:
    print(f"roadwatch: {printable(text)}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
