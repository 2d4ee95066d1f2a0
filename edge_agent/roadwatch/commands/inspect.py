import argparse
import json
from dataclasses import asdict
from pathlib import Path

from roadwatch.base.text import printable
from roadwatch.errors import InputError
from roadwatch.install.dates import Dates, dates_of
from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import DEFAULT_BUNDLE, Bundle, parse_bundle, read_bundle
from roadwatch.models.export_record import record_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", nargs="?", type=Path, metavar="BUNDLE", help="default: the packaged bundle")
    parser.add_argument("--json", action="store_true", help="the whole manifest but for its self-test")


def run(args: argparse.Namespace) -> int:
    path = args.bundle or DEFAULT_BUNDLE
    content = read_bundle(path)
    bundle, dates = parse_bundle(content, str(path), for_tables=True), dates_of(content, str(path))
    if args.json:
        fields = {name: value for name, value in bundle.manifest.to_fields().items() if name != "self_test"}
        print(json.dumps({"id": bundle.id, "dates": dates and dates._asdict(), **fields}, indent=1))
        return 0
    try:
        print(describe(bundle, dates))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{args.bundle}: it loads, but its provenance is malformed; --json shows it") from error
    return 0


def describe(bundle: Bundle, dates: Dates | None = None) -> str:
    manifest, provenance = bundle.manifest, bundle.manifest.provenance
    dialect = manifest.rules.dialect
    facts = {
        "Bundle": f"{bundle.id}, format {manifest.format}; its hashes and self-test hold",
        "Classes": ", ".join(manifest.classes),
        "Features": f"{len(manifest.features)}, of version {manifest.feature_version}",
        "Flows": "roadwatch's own" if dialect == NATIVE else f"cut as {dialect}, and scored when they end",
        "Thresholds": ", ".join(f"{name} {value:.4g}" for name, value in asdict(manifest.thresholds).items()),
        "Reasons": "by TreeSHAP" if bundle.explainer else "by occlusion",
        "Baseline": "adapted to a site" if manifest.baseline else "none",
        "Trained on": _training_data(provenance["data"]) if "data" in provenance else "not recorded",
    }
    if manifest.table:
        facts["Flows"] = f"none: it only scores tables, since {manifest.table['obstacle']}"
    if steps := provenance.get("improvements"):
        facts["Improved"] = "; then ".join("from {from} with {captures:,} captures".format(**step) for step in steps)
    if dates and dates.bundle:
        facts["Age"] = str(dates)
    lines = [f"{name:<12}{printable(text)}" for name, text in facts.items()]
    return "\n".join(lines + (["", record_text(provenance["export"])] if "export" in provenance else []))


def _training_data(data: dict[str, str | int]) -> str:
    if "title" in data:
        return "; ".join(str(data[name]) for name in ("title", "credit") if data[name])
    return "{real_captures:,} real captures from {real_networks} networks, and {simulated_captures:,} simulated".format(
        **data
    )
