"""Fuzzes each target in turn, and prints a table of run time, executions and line coverage. Exits 1 on a finding."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import atheris

from fuzz import lines, seeds
from fuzz.targets import NAMES, target

BUILD = Path("build/fuzz").resolve()
LONGEST_INPUT = {"captures": 1024, "packets": 259, "meter": 4096, "alerts": 4096, "bundles": 64}
SECONDS_PER_INPUT, MEMORY_MIB = 30, 2048
SANITIZED = {
    "PYTHONPATH": f"{BUILD / 'lib'}:{Path(__file__).parents[1]}",
    "PYTHONMALLOC": "malloc",
    "PYTHONHASHSEED": "0",
    "LD_PRELOAD": f"{atheris.path()}/asan_with_fuzzer.so libstdc++.so.6",  # the latter for onnxruntime's exceptions
    "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=2:quarantine_size_mb=32",  # Python frees little as it exits
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def main():
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("--only", choices=NAMES, action="append", help="may be repeated")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="libFuzzer's; 0 picks one")
    parser.add_argument("--no-coverage", action="store_true")
    args = parser.parse_args()
    print("| Target | Run time | Executions | Lines covered | Findings |\n|---|--:|--:|--:|---|", flush=True)
    passed = [fuzz(name, args) for name in args.only or NAMES]
    return 0 if all(passed) else 1


def fuzz(name, args):
    folder = BUILD / name
    corpus, log = folder / "corpus", folder / "log"
    shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True)
    for number, seed in enumerate(getattr(seeds, name)()):
        (corpus / f"seed-{number}").write_bytes(seed)
    for counters in BUILD.glob("temp*/**/*.gcda"):
        counters.unlink()

    options = {"max_total_time": args.seconds, "seed": args.seed, "max_len": LONGEST_INPUT[name]}
    options |= {"timeout": SECONDS_PER_INPUT, "rss_limit_mb": MEMORY_MIB, "artifact_prefix": f"{folder}/"}
    command = [sys.executable, "-m", "fuzz.worker", name, corpus, "-print_final_stats=1"]
    command += [f"-{option}={value}" for option, value in options.items()]
    started = time.monotonic()
    with log.open("w") as out:
        failed = subprocess.run(command, env=os.environ | SANITIZED, stdout=out, stderr=out).returncode
    seconds, output = time.monotonic() - started, log.read_text(errors="replace")

    executions = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", output)))
    if failed:
        print(*output.splitlines()[-90:], sep="\n", file=sys.stderr)
    covered = "" if failed or args.no_coverage else measure_coverage(name, corpus)
    print(
        f"| {name} | {seconds:.0f} s | {executions:,} | {covered} | {f'see {log}' if failed else 'none'} |", flush=True
    )
    return not failed


def measure_coverage(name, corpus):
    """Also lists the lines that never ran, beside the corpus."""
    sources = sorted({path for pattern in target(name).SOURCES for path in lines.PACKAGE.glob(pattern)})
    ran = lines.cython_lines(list(BUILD.glob("temp*/**/*.gcno")))
    if scripts := [source for source in sources if source.suffix == ".py" and source not in ran]:
        data_file = str(corpus.with_name("coverage"))
        subprocess.run([sys.executable, "-m", "fuzz.lines", name, corpus, data_file], check=True)
        ran |= lines.python_lines(data_file, scripts)
    every = {f"{source}:{line}": done for source in sources for line, done in ran.get(source, {}).items()}
    corpus.with_name("missed").write_text("".join(f"{place}\n" for place, done in every.items() if not done))
    return f"{sum(every.values()):,} of {len(every):,} ({sum(every.values()) / len(every):.0%})"


sys.exit(main())
