import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from roadwatch.base.budgets import MIB
from roadwatch.errors import InputError
from roadwatch.incidents.classes import ANOMALY, KNOWN_CLASSES, OF_THE_INVENTORY
from roadwatch.models.bundle import DEFAULT_BUNDLE, MANIFEST, MAX_BYTES, PATHS, load_bundle, parse_bundle
from roadwatch.models.manifest import BENIGN
from roadwatch_export.bundle.pack import archive


def changed(manifest=None, **members):
    with zipfile.ZipFile(DEFAULT_BUNDLE) as file:
        original = {name: file.read(name) for name in file.namelist()}
    fields = json.loads(original[MANIFEST])
    if manifest:
        manifest(fields)
    return archive(original | {MANIFEST: json.dumps(fields).encode()} | members)


def test_the_packaged_bundle_knows_every_class():
    attacks = [name for name in KNOWN_CLASSES if name not in (ANOMALY, *OF_THE_INVENTORY)]
    assert load_bundle().manifest.classes == [BENIGN, *attacks]


def test_the_packaged_bundle_is_the_one_that_the_model_card_describes():
    data = load_bundle().manifest.provenance["data"]
    assert data["sha256"][:16] in (Path(__file__).parents[2] / "docs/reference/model-card.md").read_text()


def with_prefilter(graph):
    digest = {"gate.onnx": hashlib.sha256(graph).hexdigest()}
    return changed(lambda fields: fields["hashes"].update(digest), **{"gate.onnx": graph})


def with_paths(field, number):
    with zipfile.ZipFile(DEFAULT_BUNDLE) as file:
        paths, stored = np.load(io.BytesIO(file.read(PATHS))), io.BytesIO()
    paths[field][-1] = number
    np.save(stored, paths)
    digest = {PATHS: hashlib.sha256(stored.getvalue()).hexdigest()}
    return changed(lambda fields: fields["hashes"].update(digest), **{PATHS: stored.getvalue()})


def nudged_self_test(fields):
    fields["self_test"]["namer"][0][0] += 0.01


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a bundle"),
        (lambda: DEFAULT_BUNDLE.read_bytes()[:5000], "not a bundle"),
        (lambda: changed(**{"gate.onnx": b"junk"}), "gate.onnx does not match its hash"),
        (lambda: with_prefilter(b"junk"), "damaged"),
        (lambda: changed(lambda fields: fields.update(format=2)), "needs a newer roadwatch"),
        (lambda: changed(lambda fields: fields.update(feature_version=0)), "train it again"),
        (lambda: changed(lambda fields: fields["features"].append("ttl")), "does not measure: 'ttl'"),
        (lambda: changed(lambda fields: fields["classes"].pop()), "do not fit"),
        (lambda: changed(lambda fields: fields["features"].pop()), "do not fit the manifest's features"),
        (lambda: changed(lambda fields: fields.update(format="x" * 70_000)), "bundle format"),
        (lambda: with_paths("value", np.inf), "impossible numbers"),
        (lambda: with_paths("share", np.nan), "impossible numbers"),
        (lambda: changed(nudged_self_test), "classifier fails its self-test"),
        (lambda: changed(lambda fields: fields["rules"].update(recent_window=0)), "recent_window"),
        (lambda: changed(lambda fields: fields["rules"].update(active_timeout=60)), "active_timeout"),
        (lambda: changed(lambda fields: fields["thresholds"].update(alert="high")), "thresholds"),
        (lambda: changed(lambda fields: fields["usual"].popitem()), "usual"),
        (lambda: changed(lambda fields: fields["rules"].update(dialect="cic-2020")), "does not measure"),
        (lambda: changed(lambda fields: fields["rules"].update(dialect="netflow")), "dialect must be"),
        (lambda: changed(lambda fields: fields.update(tolerance=1)), "tolerance"),
        (lambda: changed(lambda fields: fields.update(batch_rows=-1)), "batch_rows"),
        (lambda: changed(lambda fields: fields["self_test"].update(rows=[])), "self-test must have"),
        (lambda: changed(lambda fields: fields["self_test"].update(gate=[])), "prefilter fails its self-test"),
        (lambda: changed(lambda fields: fields["provenance"].update(pad=" " * MIB)), "manifest may be at most"),
        (lambda: changed(padding=bytes(MAX_BYTES)), "may unpack to at most"),
        (lambda: with_prefilter(b"\xca\x01\x00"), "gate.onnx has functions of its own"),
    ],
)
def test_a_bundle_that_cannot_be_honoured_gets_one_line(content, message):
    with pytest.raises(InputError, match=message) as refusal:
        parse_bundle(content(), "x.bundle")
    assert str(refusal.value).startswith("x.bundle: ")
    assert "\n" not in str(refusal.value) and len(str(refusal.value)) < 500


@pytest.mark.parametrize(
    "key", ["colour", "rules.colour", "thresholds.colour", "thresholds.prefilter", "rules.dialect"]
)
def test_a_manifest_of_a_later_release_is_not_called_damaged(key):
    section, _, name = key.rpartition(".")
    with pytest.raises(InputError, match=f"{key if name != 'dialect' else 'green'}.* needs a newer") as refusal:
        parse_bundle(changed(lambda fields: fields.get(section, fields).update({name: "green"})), "x.bundle")
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize(
    "points",
    [[], [[0.5, 0.9], [0.9, 0.8]], [[0.9, 0.5], [0.5, 0.8]], [[0.5, 0.5], [0.9, 1]], [[0.5], [0.9]], "high", 1],
)
def test_a_confidence_map_must_rise_and_stay_under_certainty(points):
    with pytest.raises(InputError):
        parse_bundle(changed(lambda fields: fields.update(confidence=points)), "b")


def test_a_manifest_without_a_confidence_map_is_written_without_its_key():
    manifest = parse_bundle(changed(lambda fields: fields.pop("confidence", None)), "b").manifest
    assert "confidence" not in json.loads(manifest.to_json())
