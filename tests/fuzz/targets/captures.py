"""Any bytes as a capture file: read or refused, and alike however they are batched."""

import logging
import os
from contextlib import contextmanager

import numpy as np

from fuzz.memory import alone
from fuzz.script import LAST_STAMP
from roadwatch.capture.files import read_frames
from roadwatch.capture.files.formats import MAGIC_BYTES, parser_for
from roadwatch.capture.files.stream import GZIP_MAGIC
from roadwatch.capture.frames import FRAME
from roadwatch.errors import InputError

SOURCES = ["capture/files/*.p[xy][dx]", "capture/files/[frs]*.py"]


def check(data):
    if parser := parser_for(data[:MAGIC_BYTES]):
        parser.parse(alone(data), np.empty(64, FRAME))
    # The whole reader is far slower than its compiled part, so it gets one input in eight, and all that are zipped.
    if sum(data) % 8 == 0 or data.startswith(GZIP_MAGIC):
        with _file_of(data) as path:
            assert _outcome(path, 4096) == _outcome(path, 61)


def _outcome(path, batch_bytes):
    found = []
    try:
        for data, records, *_ in read_frames([path], batch_bytes=batch_bytes):
            for time, offset, captured, length, link in records.tolist():
                assert 0 <= time <= LAST_STAMP and captured <= length and offset + captured <= len(data)
                found.append((time, length, link, hash(bytes(data[offset : offset + captured]))))
    except InputError as refusal:
        assert str(refusal).isprintable()
        return str(refusal)
    return found


@contextmanager
def _file_of(data):
    logging.disable(logging.WARNING)
    try:
        with os.fdopen(os.memfd_create("capture"), "wb", buffering=0) as file:
            file.write(data)
            yield f"/proc/self/fd/{file.fileno()}"
    finally:
        logging.disable(logging.NOTSET)
