import argparse
import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from roadwatch.base.text import printable
from roadwatch.errors import InputError
from roadwatch_train.workers.options import add_worker_options, limit_threads

if TYPE_CHECKING:
    from roadwatch_train.baseline.fitting import Summary

INDENT = " " * 11

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", type=Path, metavar="DATA", help="samples or captures, or folders of them, one for each unit"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE")
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="to start from, in place of the packaged bundle")
    parser.add_argument("--config", type=Path, metavar="FILE", help="read captures with its limits and declarations")
    parser.add_argument(
        "--false-alarms-per-year", type=_rate, default=4.0, metavar="N", help="for each unit; default: %(default)g"
    )
    add_worker_options(parser, default_jobs=1)


def run(args: argparse.Namespace) -> int:
    limit_threads(args.jobs)
    # Imported here, so that --help loads no numerical library.
    from roadwatch.config.reader import detection_settings
    from roadwatch.meter.settings import NATIVE
    from roadwatch.models.bundle import BUNDLE_FILE, DEFAULT_BUNDLE, parse_bundle, read_bundle
    from roadwatch_train.baseline.fitting import fit_baseline
    from roadwatch_train.baseline.records import Records, data_files
    from roadwatch_train.run.executors import executors_for
    from roadwatch_train.run.playing import played

    source = args.model or DEFAULT_BUNDLE
    content = read_bundle(source)
    bundle = parse_bundle(content, str(source))
    if (dialect := bundle.manifest.rules.dialect) != NATIVE:
        raise InputError(f"{source}: its features are CICFlowMeter's ({dialect}), and a baseline needs roadwatch's own")
    files = data_files(args.data)
    with BUNDLE_FILE.replacing(args.out) as draft:
        settings = detection_settings(args.config, bundle)
        records = Records(files, bundle, settings, partial(played, content, settings, executors_for(args)))
        adapted, summary = fit_baseline(content, records, args.false_alarms_per_year)
        draft.write_bytes(adapted)
    if summary.longest_days < 7:
        log.warning("%.1f days is less than a week, so a weekly job may raise an Anomaly", summary.longest_days)
    print(_text(summary))
    name = printable(str(args.out))
    print(f"Wrote bundle {parse_bundle(adapted, name).id} to {name}. Sign it, then update the units.")
    return 0


def _rate(text: str) -> float:
    if not 0.01 <= float(text) <= 3650:
        raise argparse.ArgumentTypeError("must be from 0.01 to 3650")
    return float(text)


def _text(summary: "Summary") -> str:
    from roadwatch.outputs.text.summary import counted
    from roadwatch_train.baseline.fitting import CONFIDENCE

    lines = [
        f"Data       {summary.days:.1f} unit-days of {counted(summary.units, 'unit')}: {summary.rows:,} rows, "
        f"and {summary.attack_rows:,} left out as attacks",
        f"Threshold  for {summary.alarms_per_year:g} false alarms a year on each unit: "
        f"about {summary.factor:.1f} times the site's highest values",
    ]
    if summary.events:
        lines += [
            f"{INDENT}{counted(summary.events, 'event')} in the third quarter passed it. Such changes will raise alarms"
            " beyond that rate.",
            f"{INDENT}The largest, now taken as ordinary: {summary.largest_event}",
        ]
    lines.append(
        f"Check      {counted(summary.checked_alarms, 'alarm')} in the last {summary.checked_days:.1f} unit-days, "
        "which were held back"
    )
    if summary.checked_worst:
        lines.append(f"{INDENT}The worst, now taken as ordinary: {summary.checked_worst}")
    if summary.is_trial:
        lines.append(
            f"{INDENT}It had not seen that time of day, so the rate is NOT checked. Use this bundle only as a trial."
        )
    elif summary.proven_rate > summary.alarms_per_year:
        lines.append(
            f"{INDENT}That is too little to confirm the rate. It shows only that it is under "
            f"{summary.proven_rate:,.0f} a year, with {CONFIDENCE:.0%} confidence."
        )
    return "\n".join(lines)
