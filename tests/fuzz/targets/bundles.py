"""The packaged bundle with changes. It is refused in one line, or else it detects and explains without fail.

Checksums and hashes would stop nearly every blind change, so the input is a list of edits, and they are made good
afterwards. An edited graph goes only to the check that comes before onnxruntime, which is not ours to fuzz.
"""

import hashlib
import io
import json
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import onnxruntime

from fuzz.targets.alerts import check_alerts
from roadwatch.errors import CheckError, InputError
from roadwatch.install.signatures import verify
from roadwatch.models.bundle import DEFAULT_BUNDLE, MANIFEST, parse_bundle
from roadwatch.models.graph_check import check_graph
from support.traffic import CLIENT, SERVER, as_array, tcp

SOURCES = [f"models/{name}.py" for name in ("bundle", "baseline_limits", "manifest", "session", "graph_check")]
SOURCES += ["models/treeshap.pyx"]
ZIP_BYTES, MANIFEST_BYTES, MANIFEST_VALUES, TABLE_BYTES, GRAPH_BYTES = PLACES = range(5)
ODD_VALUES = [
    *(None, True, 0, 1, -1, 0.5, 1e-320, 1e39, 1e308, 1 << 31, 1 << 64, 10**400, float("nan"), float("inf")),
    *("", "1", "Benign", "\x1b[2J\n", "\udcff", "x" * 70_000, [], [[]], [0, 0, 0], ["1", "2", "3"], {}, {"": {}}),
]
BASELINE = {"format": 1, "threshold": 1, "features": ["flow_bytes"], "kinds": [{"flags": ["flow_tcp"], "highs": [9]}]}
SCAN = as_array([tcp(port / 100, CLIENT, 40000, SERVER, port, "S") for port in range(1, 120)])

_GRAPH_CHECK, _check_once = "roadwatch.models.bundle.check_graph", cache(check_graph)
_sessions = {}
_new_session = onnxruntime.InferenceSession


def check(data):
    place, edits = data[0] % len(PLACES) if data else ZIP_BYTES, data[1:]
    if place == GRAPH_BYTES:
        with suppress(InputError, ValueError):
            check_graph(_with_bytes(_members()["gate.onnx"], edits), "gate")
        return
    content = _edited(place, edits)
    with suppress(CheckError):
        verify(content, "bundle", Path("/nonexistent"))
    try:
        with patch.object(onnxruntime, "InferenceSession", _session), patch(_GRAPH_CHECK, _check_once):
            bundle = parse_bundle(content, "bundle")
    except InputError as refusal:
        assert "\n" not in str(refusal) and len(str(refusal)) < 1000
    else:
        check_alerts(bundle, SCAN)


def _edited(place, edits):
    if place == ZIP_BYTES:
        return _with_bytes(DEFAULT_BUNDLE.read_bytes(), edits)
    members = dict(_members())
    manifest = json.loads(members[MANIFEST])
    if place == TABLE_BYTES:
        for name in (name for name in members if name != MANIFEST and not name.endswith(".onnx")):
            members[name] = _with_bytes(members[name], edits)
            manifest["hashes"][name] = hashlib.sha256(members[name]).hexdigest()
    if place == MANIFEST_VALUES:
        manifest["baseline"] = json.loads(json.dumps(BASELINE))
        for at in range(0, len(edits) - 5, 6):
            _change_value(manifest, *edits[at : at + 6])
    members[MANIFEST] = _with_bytes(json.dumps(manifest).encode(), edits if place == MANIFEST_BYTES else b"")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return content.getvalue()


def _with_bytes(content, edits):
    """An edit is a signed position and a byte. Headers and directories lie near the ends, so most positions do."""
    changed = bytearray(content)
    for at in range(0, len(edits) - 3, 4):
        position = int.from_bytes(edits[at : at + 2], signed=True) >> edits[at + 2] % 8
        changed[position % len(changed)] = edits[at + 3]
    return bytes(changed)


def _change_value(holder, depth, change, *turns):
    """Follows `turns` down the tree, and removes, repeats or replaces what is there."""
    for level, turn in enumerate(turns):
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = keys[turn % len(keys)] if keys else None
        if level == depth % len(turns) or key is None or not isinstance(holder[key], dict | list):
            break
        holder = holder[key]
    change %= len(ODD_VALUES) + 2
    if key is None:
        return
    if change == len(ODD_VALUES):
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps([*ODD_VALUES, None, holder[keys[0]]][change]))


@cache
def _members():
    with zipfile.ZipFile(DEFAULT_BUNDLE) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _session(onnx, *options, **named):
    """Parsing the same graphs again would take most of the time."""
    if onnx not in _sessions:
        _sessions[onnx] = _new_session(onnx, *options, **named)
    return _sessions[onnx]
