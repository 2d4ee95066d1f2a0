"""Ways round two faults of Debian 13's onnxruntime, which is the only one for 32-bit Arm."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from roadwatch.models.graph_check import fields_of

VERSION = "1.21"  # Debian gives no third number
# Field numbers in onnx.proto: of the model, graph and node; of an attribute; of a tensor.
_GRAPH, _NODE, _OPERATOR, _ATTRIBUTE = 7, 1, 4, 5
_NAME, _TENSOR, _INTEGERS = 1, 5, 8
_DIMENSIONS, _RAW_DATA = 1, 9
_STDERR = 2

Field = tuple[int, int | bytes]


@contextmanager
def without_schema_errors() -> Iterator[None]:
    """Its first session registers every operator a second time, and says so in hundreds of lines."""
    stderr = os.dup(_STDERR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(stderr, _STDERR)
        os.close(stderr)


def with_distinct_children(onnx: bytes) -> bytes:
    """The same model, in a form that it scores rightly.

    A TreeEnsemble numbers its splits and its leaves separately. Where a root's children are split N and leaf N, this
    version takes the whole tree for one leaf. Such a root is given a copy of its leaf, which has a new number.
    """
    return _changed(onnx, _GRAPH, lambda graph: _changed(graph, _NODE, _mended))


def _mended(node: bytes) -> bytes:
    fields = _read(node)
    if (_OPERATOR, b"TreeEnsemble") not in fields:
        return node
    attributes = {_name(value): value for number, value in fields if number == _ATTRIBUTE and isinstance(value, bytes)}
    true, false = _integers(attributes["nodes_truenodeids"]), _integers(attributes["nodes_falsenodeids"])
    roots = [root for root in _integers(attributes["tree_roots"]) if true[root] == false[root]]
    if not roots:
        return node

    targets, copied = _integers(attributes["leaf_targetids"]), []
    true_is_leaf, false_is_leaf = _integers(attributes["nodes_trueleafs"]), _integers(attributes["nodes_falseleafs"])
    for root in roots:
        if true_is_leaf[root] != false_is_leaf[root]:
            side = true if true_is_leaf[root] else false
            copied.append(side[root])
            targets.append(targets[side[root]])
            side[root] = len(targets) - 1
    for name, integers in (("nodes_truenodeids", true), ("nodes_falsenodeids", false), ("leaf_targetids", targets)):
        others = [field for field in _read(attributes[name]) if field[0] != _INTEGERS]
        attributes[name] = _written([*others, *((_INTEGERS, integer) for integer in integers)])
    attributes["leaf_weights"] = _changed(attributes["leaf_weights"], _TENSOR, lambda old: _with_copies(old, copied))
    others = [field for field in fields if field[0] != _ATTRIBUTE]
    return _written([*others, *((_ATTRIBUTE, attribute) for attribute in attributes.values())])


def _with_copies(tensor: bytes, copied: list[int]) -> bytes:
    fields = dict(_read(tensor))
    count, data = int(fields[_DIMENSIONS]), bytes(fields[_RAW_DATA])
    size = len(data) // count
    data += b"".join(data[place * size :][:size] for place in copied)
    fields[_DIMENSIONS], fields[_RAW_DATA] = count + len(copied), data
    return _written(fields.items())


def _name(attribute: bytes) -> str:
    return next(bytes(value).decode() for number, value in fields_of(memoryview(attribute)) if number == _NAME)


def _integers(attribute: bytes) -> list[int]:
    return [int(value) for number, value in _read(attribute) if number == _INTEGERS]


def _changed(message: bytes, wanted: int, change: Callable[[bytes], bytes]) -> bytes:
    return _written(
        (number, change(value) if number == wanted and isinstance(value, bytes) else value)
        for number, value in _read(message)
    )


def _read(message: bytes) -> list[Field]:
    fields = fields_of(memoryview(message))
    return [(number, value if isinstance(value, int) else bytes(value)) for number, value in fields]


def _written(fields: Iterable[Field]) -> bytes:
    """For messages that hold no field of fixed width, as these do not."""
    message = bytearray()
    for number, value in fields:
        if isinstance(value, int):
            message += _varint(number << 3) + _varint(value)
        else:
            message += _varint(number << 3 | 2) + _varint(len(value)) + value
    return bytes(message)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
