import argparse
import logging
from contextlib import suppress
from pathlib import Path

from roadwatch.base.text import printable
from roadwatch.errors import InputError
from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import BUNDLE_FILE, Bundle, parse_bundle
from roadwatch.models.export_record import record_text
from roadwatch.models.manifest import PREFILTER
from roadwatch_export.bundle.thresholds import FALSE_RATE
from roadwatch_export.verify.limits import LIMITS

log = logging.getLogger("roadwatch")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a folder that `train` wrote")
    add("--out", required=True, type=Path, metavar="BUNDLE")
    add("--model", type=str.lower, metavar="NAME", help="default: the best that fits the limits")
    add("--float", action="store_true", help="neither prune nor quantize")
    defaults = ", ".join(f"{name}={limit:g}" for name, limit in LIMITS.items())
    add("--limit", type=_limit, action="append", default=[], metavar="NAME=VALUE", help=f"defaults: {defaults}")


def run(args: argparse.Namespace) -> int:
    # Imported here, so that --help loads none of the libraries that fit models.
    from roadwatch_export.choice import export_run
    from roadwatch_export.stored.run import FrozenRun

    frozen = FrozenRun.open(args.run)
    if frozen.owns(args.out):
        raise InputError(f"{args.out}: belongs to the run; name another file for the bundle")
    with BUNDLE_FILE.replacing(args.out) as draft:
        content = export_run(frozen, args.model, LIMITS | dict(args.limit), keep_float=args.float)
        bundle = parse_bundle(content, "the exported bundle", for_tables=True)
        draft.write_bytes(content)
    print(record_text(bundle.manifest.provenance["export"]), end="\n\n")
    print(f"{printable(str(args.out))}: bundle {bundle.id}, {len(content) / 1024:,.0f} KiB")
    _warn(bundle, from_tables=frozen.facts["source"]["kind"] == "tables")
    return 0


def _warn(bundle: Bundle, *, from_tables: bool) -> None:
    manifest = bundle.manifest
    false_rate = manifest.provenance["export"]["after"]["false_positives"]
    if manifest.verdict == PREFILTER and false_rate > FALSE_RATE:
        log.warning(
            "it flags %.2f%% of the benign rows, not %g%%: most attacks have the very same score as those",
            *(100 * false_rate, 100 * FALSE_RATE),
        )
    if manifest.table:
        log.warning(
            "this bundle cannot run on packets: %s. It is for `score` and `evaluate` on tables",
            manifest.table["obstacle"],
        )
    elif from_tables:
        log.warning(
            "this model learnt from finished flows, so %s. Its score on its table does not predict another network: "
            "check it there with `roadwatch evaluate`",
            "it has never seen the early rows that it will be shown"
            if manifest.rules.dialect == NATIVE
            else "it answers only at flow end, which can be minutes after an attack begins",
        )


def _limit(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    with suppress(ValueError):
        if name in LIMITS and 0 < float(value) < float("inf"):
            return name, float(value)
    raise argparse.ArgumentTypeError(f"give one of {', '.join(LIMITS)}, then = and a positive number")
