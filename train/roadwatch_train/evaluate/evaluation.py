"""Replays labelled captures through a bundle, and sums up the outcomes with their uncertainty."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from roadwatch.decode.packet import SECOND, Packets
from roadwatch.detector import Detector
from roadwatch.events import Alert
from roadwatch.incidents.classes import KNOWN_CLASSES
from roadwatch.models.bundle import Bundle
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.data.captures.traffic import packet_batches
from roadwatch_train.evaluate.intervals import poisson, wilson
from roadwatch_train.evaluate.matching import Finding, Observed, Outcome, match_incidents
from roadwatch_train.workers.files import local_copy

DAY = 86_400
LONGEST_GAP = 3600 * SECOND  # a longer one is a jump of the clock, or a pause in capturing
LONG, QUIET = 3600, 1  # seconds observed, and packets a second


def evaluate_capture(bundle: Bundle, capture: Capture) -> Outcome:
    return evaluate_packets(bundle, capture, packet_batches(local_copy(capture.path)))


def evaluate_packets(bundle: Bundle, capture: Capture, batches: Iterable[Packets]) -> Outcome:
    return match_incidents(capture, *replay(bundle, batches))


def replay(bundle: Bundle, batches: Iterable[Packets]) -> tuple[list[Alert], Observed]:
    detector = Detector(bundle, host="")
    alerts, count, span, latest = [], 0, 0, None
    for packets in filter(len, batches):
        times = packets["time"]
        # Steps back count against, so packets that are out of order add nothing.
        gaps = np.diff(times, prepend=times[0] if latest is None else latest)
        count, span, latest = count + len(times), span + int(gaps[abs(gaps) <= LONGEST_GAP].sum()), times[-1]
        alerts += detector.feed_packets(packets)
    alerts += detector.finish()
    observed = Observed(max(0, span) / SECOND, count, detector.counters()["flow"]["total"])
    # Its parts refer back to it, so the tables of dozens of detectors would otherwise wait for the garbage collector.
    vars(detector).clear()
    return alerts, observed


def fingerprint(capture: Capture) -> str:
    """Kept in the bundle, so that `evaluate` can tell training data from a test."""
    return sha256_of(capture.path)[:10]


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    benign = [outcome for outcome in outcomes if not outcome.capture.attacks]
    matched, overall = sum(len(outcome.matched) for outcome in outcomes), _found(findings)
    doubtful = [finding for outcome in outcomes for finding in outcome.doubtful]
    classes = sorted({finding.attack.name for finding in findings})
    return overall | {
        "ends_wrong": sum(finding.ends_wrong for finding in findings),
        "incidents": matched,
        "incidents_per_attack": round(matched / overall["found"], 2) if overall["found"] else None,
        "doubtful": _found([finding for finding in doubtful if finding.attack.name in KNOWN_CLASSES]),
        **_false(benign),
        "without_long_quiet": _false([outcome for outcome in benign if not _is_long_and_quiet(outcome.observed)]),
        "stray": sum(len(outcome.unmatched) for outcome in outcomes if outcome.capture.attacks),
        "blamed": sum(len(outcome.blamed) for outcome in outcomes),
        "classes": {name: _found([one for one in findings if one.attack.name == name]) for name in classes},
        "faults": [fault for outcome in outcomes for fault in _faults(outcome)],
    }


def _false(benign: Sequence[Outcome]) -> dict[str, Any]:
    false, days = sum(len(one.unmatched) for one in benign), sum(one.observed.seconds for one in benign) / DAY
    alarmed = [outcome.capture for outcome in benign if outcome.unmatched]
    return {
        "benign_captures": len(benign),
        "benign_networks": len({outcome.capture.network for outcome in benign}),
        "benign_days": round(days, 3),
        "false": false,
        "false_captures": len(alarmed),
        "false_captures_share": _rounded(wilson(len(alarmed), len(benign))),
        "false_networks": len({capture.network for capture in alarmed}),
        "false_per_capture": _rounded(poisson(false, len(benign))),
        "false_per_day": _rounded(poisson(false, days)),
    }


def _is_long_and_quiet(observed: Observed) -> bool:
    return observed.seconds > LONG and observed.packets < QUIET * observed.seconds


def _found(findings: list[Finding]) -> dict[str, Any]:
    found = [finding for finding in findings if finding.incidents]
    named = sum(finding.named for finding in found)
    delays = [finding.delay for finding in found if finding.attack.start]
    return {
        "attacks": len(findings),
        "found": len(found),
        "named": named,
        "found_share": _rounded(wilson(len(found), len(findings))),
        "named_share": _rounded(wilson(named, len(findings))),
        "median_delay_s": round(statistics.median(delays), 2) if delays else None,
        "longest_delay_s": round(max(delays), 2) if delays else None,
    }


def _rounded(estimate: dict[str, float] | None) -> dict[str, float] | None:
    return estimate and {name: round(float(estimate[name]), 4) for name in ("value", "low", "high")}


def _faults(outcome: Outcome) -> list[dict[str, str]]:
    unmatched = "stray" if outcome.capture.attacks else "false"
    faults = [("blamed" if incident in outcome.blamed else unmatched, str(incident)) for incident in outcome.unmatched]
    for finding in outcome.findings:
        if not finding.incidents:
            faults.append(("missed", finding.attack.name))
        elif not finding.named:
            faults.append(("misnamed", f"{finding.attack.name} as {finding.incidents[0].classes[-1]}"))
        elif finding.ends_wrong:
            faults.append(("ends wrong", f"{finding.attack.name} as {finding.incidents[0].classes[-1]}"))
    doubtful = (one.attack.name for one in outcome.doubtful if not one.incidents)
    faults += [("doubtful, missed", name) for name in doubtful if name in KNOWN_CLASSES]
    return [{"kind": kind, "file": outcome.capture.name, "what": what} for kind, what in faults]
