"""roadwatch from Python. docs/reference/python.md has examples."""

import os
import socket
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadwatch.blindness.rule import assess_blindness, totals_of
from roadwatch.capture.files import read_frames
from roadwatch.errors import InputError
from roadwatch.events import Event, SightingsEvent, stats_event
from roadwatch.meter.settings import NATIVE, FlowRules, MeterLimits
from roadwatch.tables.flows import flow_records

if TYPE_CHECKING:
    from roadwatch.models.bundle import Bundle

File = str | os.PathLike[str]


def replay(
    *files: File,
    model: "File | Bundle | None" = None,
    host: str | None = None,
    limits: MeterLimits | None = None,
    config: File | None = None,
    evidence: File | None = None,
    site: File | None = None,
    sightings: Callable[[SightingsEvent], object] | None = None,
    progress: bool = False,
) -> Iterator[Event]:
    """The EVE events of capture files read as one stream: alerts as they arise, then one of statistics.

    `config` gives the detection settings, of which `host` and `limits` override theirs.
    `evidence` is a folder, which gets INCIDENT.pcapng for each incident.
    With `site`, it learns and judges as a unit does, and keeps its state in that folder.
    `sightings` is called with each digest that a unit would send to a hub.
    """
    # Imported here, so that `flows` does without onnxruntime.
    from roadwatch.detector import Detector
    from roadwatch.evidence.folder import EvidenceFolder
    from roadwatch.models.bundle import Bundle, load_bundle
    from roadwatch.site.folder import SiteFolder

    bundle = model if isinstance(model, Bundle) else load_bundle(model)
    if bundle.manifest.table:
        raise InputError("this bundle cannot run on packets, and only scores tables")
    settings: dict[str, Any] = {"host": socket.gethostname()}
    if config:
        from roadwatch.config.reader import detection_settings

        settings = detection_settings(config, bundle)
    settings |= {name: value for name, value in (("host", host), ("limits", limits)) if value}
    detector = Detector(bundle, **settings)
    if evidence is not None:
        detector.evidence_into(EvidenceFolder(Path(evidence)).add)
    detector.sightings_into(sightings)
    read: Counter[str] = Counter()
    with nullcontext() if site is None else SiteFolder(Path(site)).replaying(detector.site) as save_if_due:
        for frames in read_frames(files, progress=progress, counts=read):
            yield from detector.feed(frames)
            if save_if_due:
                save_if_due()
        yield from detector.finish()
    stats = detector.counters()
    if read["damaged"]:
        stats["files"] = dict(read)
    stats["blindness"] = assess_blindness(totals_of(stats))
    yield stats_event(stats, detector.stamp, detector.host)


def flows(*files: File, dialect: str = NATIVE, progress: bool = False) -> Iterator[dict[str, Any]]:
    """One record for each flow in capture files, as it ends. The keys are the columns of `roadwatch flows`."""
    return flow_records(read_frames(files, progress=progress), FlowRules(dialect=dialect))


def score(rows: Any, model: "File | Bundle | None" = None, *, reasons: bool = True) -> list[dict[str, Any]]:
    """The class, score, anomaly_score and reasons of each row: dictionaries, or a pandas or polars data frame."""
    from roadwatch.incidents.reasons.table_rows import scored_records
    from roadwatch.models.bundle import Bundle, load_bundle

    bundle = model if isinstance(model, Bundle) else load_bundle(model, for_tables=True)
    return list(scored_records(bundle, rows, with_reasons=reasons))
