"""How many false incidents `train --from` removes on traffic that it has not seen, and how many real attacks it loses.

    python benchmarks/improvement.py BUNDLE ORDINARY/labels.csv ATTACKS/labels.csv... [--split time]

BUNDLE must not have been trained on ORDINARY. Each network there is split in two: into every second capture by name, or
into the two halves of each capture's packets. If the second part has false incidents, the bundle is improved with the
first part, and then tested on the second and on all the attacks.
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from scapy.utils import RawPcapReader, RawPcapWriter

from roadwatch_train.data.captures.labels import read_labels
from roadwatch_train.evaluate.replays import evaluate_captures
from roadwatch_train.workers.cache import Cache, default_folder
from roadwatch_train.workers.local import OnDemand

LEAST_REMOVED, MOST_LOST = 0.8, 1


def outcomes(bundle, captures):
    return evaluate_captures(bundle.read_bytes(), captures, OnDemand(), Cache(default_folder()))


def false_incidents(bundle, captures):
    return sum(len(outcome.unmatched) for outcome in outcomes(bundle, captures))


def found(bundle, captures):
    findings = ((one.capture.name, finding) for one in outcomes(bundle, captures) for finding in one.findings)
    return {(name, finding.attack) for name, finding in findings if finding.incidents}


def halves(capture, folder):
    with RawPcapReader(str(capture.path)) as reader:
        packets = list(reader)
    for number, part in enumerate((packets[: len(packets) // 2], packets[len(packets) // 2 :])):
        path = folder / f"{number}-{capture.name.replace('/', '-')}.pcap"
        with RawPcapWriter(str(path), linktype=reader.linktype, nano=reader.nano) as writer:
            writer.write_header(None)
            for frame, facts in part:
                writer.write_packet(frame, sec=facts.sec, usec=facts.usec, wirelen=facts.wirelen)
        yield replace(capture, path=path)


def parts(captures, split, folder):
    if split == "time":
        return zip(*(halves(capture, folder) for capture in captures), strict=True)
    return (captures[::2], captures[1::2]) if split == "captures" else (captures[1::2], captures[::2])


def improved(bundle, captures, folder):
    """The new bundle, and the seconds that `train` and `export` took."""
    labels, run, out = folder / "labels.csv", folder / "run", folder / "improved.bundle"
    labels.write_text("file,class\n" + "".join(f"{capture.path.resolve()},Benign\n" for capture in captures))
    began = time.monotonic()
    for command in (["train", labels, "--from", bundle, "--out", run, "--overwrite"], ["export", run, "--out", out]):
        done = subprocess.run([sys.executable, "-m", "roadwatch", *command], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
    return out, time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("ordinary", type=Path)
    parser.add_argument("attacks", type=Path, nargs="+")
    parser.add_argument("--split", choices=("captures", "other-captures", "time"), default="captures")
    parser.add_argument("--network", action="append", help="only this one")
    args = parser.parse_args()
    networks = defaultdict(list)
    for capture in sorted(read_labels(args.ordinary), key=lambda capture: capture.name):
        networks[capture.network].append(capture)
    attacks = [capture for path in args.attacks for capture in read_labels(path) if capture.attacks]
    known, before, after, most_lost = found(args.bundle, attacks), 0, 0, 0
    for network, captures in sorted(networks.items()):
        if network not in (args.network or networks) or not false_incidents(args.bundle, captures):
            continue
        with TemporaryDirectory() as name:
            first, second = parts(captures, args.split, Path(name))
            if not (first and (raised := false_incidents(args.bundle, second))):
                continue
            better, seconds = improved(args.bundle, first, Path(name))
            left, now = false_incidents(better, second), found(better, attacks)
        lost = [f"{attack.name} in {file}" for file, attack in known - now]
        before, after, most_lost = before + raised, after + left, max(most_lost, len(lost))
        print(f"{network}: false incidents {raised} -> {left}; attacks found {len(known)} -> {len(now)}", end="; ")
        print(f"{seconds:.0f} s; lost: {', '.join(lost) or 'none'}", flush=True)
    if not before:
        sys.exit("the bundle raises no false incident on these networks")
    print(f"All: {before} -> {after} false incidents, {1 - after / before:.0%} removed; at most {most_lost} lost")
    return int(1 - after / before < LEAST_REMOVED or most_lost > MOST_LOST)


if __name__ == "__main__":
    sys.exit(main())
