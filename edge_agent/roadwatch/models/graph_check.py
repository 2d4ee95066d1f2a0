"""Refuses an ONNX graph that could do more than arithmetic on its own bytes, before onnxruntime sees it.

The `onnx` package would cost a unit 19 MiB, so this reads the protobuf itself. Field numbers are those of onnx.proto.
"""

import re
from collections.abc import Iterator

from roadwatch.errors import InputError

DOMAINS = {"", "ai.onnx", "ai.onnx.ml"}
# What `export` writes. None of them loops, holds a graph or names a file.
OPERATORS = {
    *("TreeEnsemble", "TreeEnsembleClassifier", "LinearClassifier", "Normalizer", "TopK"),
    *("Abs", "Add", "Div", "Log", "Mul", "Pow", "Sign", "Sub", "Sum", "ReduceMean", "Relu", "Sigmoid", "Softmax"),
    *("Conv", "Gemm", "MatMul", "MatMulInteger", "MaxPool", "GlobalAveragePool", "QuantizeLinear", "DequantizeLinear"),
    *("Cast", "Concat", "Constant", "Gather", "Identity", "Reshape", "Shape", "Slice", "Split", "Squeeze"),
    *("Transpose", "Unsqueeze"),
}
MOST_FIELDS = 100_000  # some hundred times what a real graph has

_PARTS = {
    "model": {7: "graph", 8: "opset"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 10: "tensor"},
    "opset": {},
    "tensor": {},
}
_FORBIDDEN = {
    "model": {20: "training graphs", 25: "functions of its own"},
    "graph": {15: "sparse tensors"},
    "attribute": {6: "a subgraph", 11: "a subgraph", 22: "sparse tensors", 23: "sparse tensors"},
    "tensor": {13: "data in an outside file"},
}
_NAMES = {("opset", 1): DOMAINS, ("node", 7): DOMAINS, ("node", 4): OPERATORS}
_DATA_LOCATION = "tensor", 14
# A tree ensemble's attributes are long runs of floats (field 7), integers (8) and short strings (9).
_PLAIN_RUN = re.compile(rb"(?s:\x40[\x80-\xff]{0,9}[\x00-\x7f]|\x3d.{4}|\x4a(?:\x04.{4}|\x09.{9}|\x0a.{10}))*+")
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def check_graph(onnx: bytes, name: str) -> None:
    pending, seen = [("model", memoryview(onnx))], 0
    while pending:
        kind, message = pending.pop()
        for number, value in fields_of(message, kind):
            if (seen := seen + 1) > MOST_FIELDS:
                raise InputError(f"{name} is more intricate than a bundle's graph may be")
            if what := _forbidden(kind, number, value):
                raise InputError(f"{name} has {what}, which a bundle may not")
            if isinstance(value, memoryview) and number in _PARTS[kind]:
                pending.append((_PARTS[kind][number], value))


def _forbidden(kind: str, number: int, value: int | memoryview) -> str | None:
    if (kind, number) == _DATA_LOCATION and value != 0:
        return "data in an outside file"
    if (kind, number) in _NAMES and isinstance(value, memoryview):
        text = str(value[:60], "utf-8", "replace")
        return None if text in _NAMES[kind, number] else f"an operator outside the permitted set ({text!r})"
    return _FORBIDDEN.get(kind, {}).get(number)


def fields_of(message: memoryview, kind: str = "") -> Iterator[tuple[int, int | memoryview]]:
    """Of the kind "attribute", the plain values are passed over."""
    at = 0
    while at < len(message):
        if kind == "attribute" and (run := _PLAIN_RUN.match(message, at)) and run.end() > at:
            at = run.end()
            continue
        tag, at = _varint(message, at)
        number, wire = divmod(tag, 8)
        if tag >> 32 or wire not in (0, 2, *_FIXED_BYTES):
            raise ValueError("a graph is not ONNX")
        value, at = (_FIXED_BYTES[wire], at) if wire in _FIXED_BYTES else _varint(message, at)
        if wire == 0:
            yield number, value
            continue
        if at + value > len(message):
            raise ValueError("a graph is cut short")
        yield number, message[at : at + value]
        at += value


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("a graph is cut short")
