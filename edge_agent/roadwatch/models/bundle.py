"""Loads a bundle, and refuses one that this agent cannot run exactly as it was trained."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from roadwatch.base.budgets import MIB
from roadwatch.base.file_kinds import FileKind
from roadwatch.base.memory import return_freed_memory
from roadwatch.base.reading import read_at_most
from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch.meter.dialects import features_for
from roadwatch.meter.features import DEFINITION_VERSION, Feature
from roadwatch.meter.settings import DIALECTS, NATIVE, NO_METER, FlowRules
from roadwatch.models.baseline_limits import BaselineLimits, limits_of
from roadwatch.models.graph_check import check_graph
from roadwatch.models.manifest import CLASSIFIER, FORMAT_VERSION, ROLE_WORDS, ROLES, Manifest, unknown_keys
from roadwatch.models.session import Model, columns_of
from roadwatch.models.table_bundles import table_features
from roadwatch.models.treeshap import TreeShap

DEFAULT_BUNDLE = Path(__file__).parents[1] / "default.bundle"
MANIFEST = "manifest.json"
PATHS = "namer-paths.npy"
MAX_BYTES = 64 * MIB  # packed or unpacked
MAX_MANIFEST_BYTES = MIB
MAX_SELF_TEST_ROWS = 256


@dataclass(frozen=True)
class Bundle:
    id: str  # changes with the content
    manifest: Manifest
    features: tuple[Feature, ...]  # of the rows that the meter makes under its rules
    prefilter: Model  # one score: is this row worth a closer look?
    classifier: Model  # a probability for each class
    anomaly: Model  # one score: how unlike ordinary traffic is it?
    explainer: TreeShap | None  # for a classifier of trees
    baseline_limits: BaselineLimits | None

    def as_metered(self, inputs: Values) -> Values:
        """Rows of just the manifest's features, laid out as the meter's are."""
        metered = [feature.name for feature in self.features]
        if metered == self.manifest.features:
            return inputs
        values = np.zeros((len(inputs), len(metered)), np.float32)
        values[:, columns_of(self.manifest.features, metered)] = inputs
        return values

    def usual_row(self, row: Values) -> Values:
        """A copy with the median of ordinary traffic for each feature that the models read."""
        usual = self.manifest.usual
        pairs = zip(self.features, row, strict=True)
        return np.array([usual[one.name][1] if one.name in usual else own for one, own in pairs], np.float32)


def _is_bundle(file: BinaryIO) -> bool:
    """Of any format, whether or not it loads."""
    try:
        members = {member.filename: member for member in zipfile.ZipFile(file).infolist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False
    # zipfile also finds a zip that ends another file, such as a capture of its download.
    is_whole_file = any(member.header_offset == 0 for member in members.values())
    return is_whole_file and {MANIFEST, f"{CLASSIFIER}.onnx"} <= members.keys()


BUNDLE_FILE = FileKind("a bundle", _is_bundle)


def load_bundle(path: str | os.PathLike[str] | None = None, *, for_tables: bool = False) -> Bundle:
    """The packaged bundle unless `path` is given."""
    path = Path(path or DEFAULT_BUNDLE)
    return parse_bundle(read_bundle(path), str(path), for_tables=for_tables)


def read_bundle(path: Path) -> bytes:
    content = read_at_most(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a bundle may be at most {MAX_BYTES // MIB} MiB")
    return content


def parse_bundle(
    content: bytes,
    name: str,
    most_bytes: int = MAX_BYTES,
    *,
    for_tables: bool = False,
    tidy: Callable[[], None] = return_freed_memory,
) -> Bundle:
    """Unless it is wanted `for_tables`, a bundle that cannot run on packets is refused.

    `tidy` is called between the steps that take much more memory than they keep, and after the last.
    """
    try:
        bundle = _parse(content, most_bytes, tidy)
        if (table := bundle.manifest.table) and not for_tables:
            raise InputError(f"it cannot run on packets, and only scores tables: {table['obstacle']}")
    except InputError as error:
        raise InputError(f"{name}: {str(error)[:400]}") from error  # it may quote the manifest
    except Exception as error:  # zipfile, json, numpy and onnxruntime have no common kind of error
        raise InputError(f"{name}: not a bundle, or a damaged one ({' '.join(str(error).split())[:200]})") from error
    tidy()
    return bundle


def _parse(content: bytes, most_bytes: int, tidy: Callable[[], None]) -> Bundle:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > most_bytes:
        raise InputError(f"a bundle may unpack to at most {most_bytes // MIB} MiB")
    if archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise InputError(f"a manifest may be at most {MAX_MANIFEST_BYTES // MIB} MiB")
    manifest_bytes = _unpack(archive, MANIFEST)
    manifest = _parse_manifest(manifest_bytes)
    features = table_features(manifest.table, manifest.features) if manifest.table else features_for(manifest.rules)
    metered = [feature.name for feature in features]

    def member(name: str) -> bytes:
        data = _unpack(archive, name)
        if hashlib.sha256(data).hexdigest() != manifest.hashes[name]:
            raise InputError(f"{name} does not match its hash, so the bundle is damaged")
        return data

    def model(name: str) -> Model:
        check_graph(graph := member(name), name)
        tidy()
        return Model(graph, manifest.features, metered, manifest.batch_rows)

    models = {role: model(f"{role}.onnx") for role in ROLES}
    tidy()
    _self_test(models, manifest)
    prefilter, classifier, anomaly = models.values()
    explainer = None
    if PATHS in manifest.hashes:
        explainer = TreeShap(np.load(io.BytesIO(member(PATHS)), allow_pickle=False), manifest.features, metered)
    bundle_id = hashlib.sha256(manifest_bytes).hexdigest()[:12]
    return Bundle(bundle_id, manifest, features, prefilter, classifier, anomaly, explainer, limits_of(manifest))


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    """No further than the size that it declares, which zipfile can keep to for these two methods only."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is compressed by another method than deflate")
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _parse_manifest(text: bytes) -> Manifest:
    fields = json.loads(text)
    if fields["format"] != FORMAT_VERSION:
        raise InputError(f"bundle format {fields['format']!r} needs a newer roadwatch; this one reads {FORMAT_VERSION}")
    if fields["feature_version"] != DEFINITION_VERSION:
        raise InputError(
            f"its features are of version {fields['feature_version']!r}, and this roadwatch measures "
            f"version {DEFINITION_VERSION}; train it again"
        )
    if unknown := unknown_keys(fields):
        raise InputError(f"its manifest has the key {unknown[0]!r}, which needs a newer roadwatch")
    if (dialect := fields["rules"].get("dialect", NATIVE)) == NO_METER:
        return Manifest.from_fields(fields)
    if dialect not in DIALECTS:
        raise InputError(f"its dialect must be one of {', '.join(DIALECTS)}; {dialect!r} needs a newer roadwatch")
    metered = {feature.name for feature in features_for(FlowRules(**fields["rules"]))}
    if unknown := sorted(set(fields["features"]) - metered):
        raise InputError(f"it needs a feature that this roadwatch does not measure: {unknown[0]!r}")
    return Manifest.from_fields(fields)


def _self_test(models: dict[str, Model], manifest: Manifest) -> None:
    rows = np.array(manifest.self_test["rows"], np.float32)
    if not 1 <= len(rows) <= MAX_SELF_TEST_ROWS:
        raise InputError(f"a self-test must have from 1 to {MAX_SELF_TEST_ROWS} rows")
    if rows.shape[1:] != (len(manifest.features),):
        raise InputError("the self-test's rows do not fit the manifest's features")
    for role, model in models.items():
        scores, expected = model.run(rows), np.array(manifest.self_test[role])
        if scores.shape != (len(rows), len(manifest.classes) if role == CLASSIFIER else 1):
            raise InputError(f"the {ROLE_WORDS[role]}'s outputs do not fit the manifest's classes")
        if scores.shape != expected.shape or not np.abs(scores - expected).max() <= manifest.tolerance:
            raise InputError(f"the {ROLE_WORDS[role]} fails its self-test with this onnxruntime")
