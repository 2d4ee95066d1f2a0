"""Prints the CPU time and memory of each command and of the Python API, and the answer times of the hub's API."""

import argparse
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.interfaces import hub_api
from benchmarks.interfaces.cases import CASES, Case
from benchmarks.interfaces.inputs import Input, write_inputs
from benchmarks.peers.programs import run_once
from roadwatch.errors import CheckError, InputError

ROW = "{:<72}{:>8}{:>10}{:>20}"
HUB_API = "hub API"


def main() -> int:
    args = _parse_arguments()
    folder = args.folder.resolve()
    inputs = write_inputs(folder, args.data.resolve())
    cases = [case for case in CASES if re.search(args.only, case.name)]
    print(ROW.format("", "CPU s", "peak MiB", "each CPU second"))
    with TemporaryDirectory(dir=folder) as scratch:
        for name in [*inputs, "data"]:
            Path(scratch, name).symlink_to(inputs[name].path if name in inputs else args.data.resolve())
        for case in cases:
            if "data/" in case.first + case.line and not args.data.is_dir():
                print(f"{case.name}: left out, as {args.data} is absent")
            else:
                _time(case, Path(scratch), inputs[case.reads] if case.reads else None)
        if re.search(args.only, HUB_API):
            hub_api.print_times(args.hub or Path(scratch, "served"), Path(scratch))
    return 0


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="keeps the inputs; needs 3 GB free")
    parser.add_argument("--data", type=Path, required=True, help="the real captures and tables, which may be absent")
    parser.add_argument("--only", default="", metavar="PATTERN", help=f"the rows whose name matches, or {HUB_API!r}")
    parser.add_argument("--hub", type=Path, metavar="DIR", help="a large hub's folder, as benchmarks/hub.py fills it")
    return parser.parse_args()


def _time(case: Case, scratch: Path, source: Input | None) -> None:
    if case.first:
        run_once(_shell(case.first, scratch), scratch)
    run = run_once(_shell(case.line, scratch), scratch)
    rate = f"{source.count / run.cpu_seconds:,.0f} {source.unit}" if source else ""
    print(ROW.format(case.name, f"{run.cpu_seconds:.2f}", f"{run.peak_mib:.0f}", rate).rstrip(), flush=True)


def _shell(line: str, folder: Path) -> list[str]:
    programs = str(Path(sys.executable).parent)
    return [
        "sh",
        "-ec",
        f'cd "$0"; PATH="$1:$PATH"; export XDG_CACHE_HOME="$0"; exec > /dev/null; {line}',
        str(folder),
        programs,
    ]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CheckError, InputError) as error:
        print(f"interfaces: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, CheckError) else 2)
