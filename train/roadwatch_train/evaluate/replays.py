"""Replays many captures through a bundle, on any executor, and from the cache where it can."""

import json
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import astuple
from functools import lru_cache, partial
from pathlib import Path

from roadwatch.models.bundle import Bundle, parse_bundle
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.data.captures.traffic import packet_batches
from roadwatch_train.evaluate.evaluation import replay
from roadwatch_train.evaluate.matching import Observed, Outcome, Reported, incidents_of, outcome_of
from roadwatch_train.workers.cache import Cache
from roadwatch_train.workers.files import local_copy


@lru_cache(maxsize=2)
def loaded(content: bytes) -> Bundle:
    """A task is given a bundle's bytes, since its sessions cannot be pickled."""
    return parse_bundle(content, "the bundle")


def evaluate_captures(content: bytes, captures: Sequence[Capture], executor: Executor, cache: Cache) -> list[Outcome]:
    paths, bundle_id = [capture.path for capture in captures], loaded(content).id
    keys = [("incidents", bundle_id, sha256_of(path)) for path in paths]
    replayed = cache.map(executor, partial(_replayed, content), paths, keys, "Replaying")
    outcomes = []
    for capture, (observed, *incidents) in zip(captures, map(json.loads, replayed), strict=True):
        reported = [Reported(*(tuple(one) if isinstance(one, list) else one for one in each)) for each in incidents]  # type: ignore[arg-type]
        outcomes.append(outcome_of(capture, reported, Observed(*observed)))
    return outcomes


def _replayed(content: bytes, path: Path) -> bytes:
    alerts, observed = replay(loaded(content), packet_batches(local_copy(path)))
    return json.dumps([astuple(observed), *map(astuple, incidents_of(alerts))]).encode()
