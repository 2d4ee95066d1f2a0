"""Any one frame through the decoder, which must count it once. Neither it nor the recorder may read outside it."""

import numpy as np

from fuzz.memory import alone
from fuzz.script import read_script
from roadwatch.capture.frames import FRAME, Frames
from roadwatch.decode.packet import PACKET
from roadwatch.evidence.recorder import Recorder
from roadwatch.meter.decode import Decoder

SOURCES = ["meter/decode.pyx", "decode/*.pxd", "meter/intake/unwrap.pxd", "capture/view.pxd", "evidence/headers.pxd"]


def check(data):
    decoded(list(read_script(data))[:1])


def decoded(script):
    decoder, recorder = Decoder(), Recorder()
    packets = np.zeros(len(script), PACKET)
    for index, (time, link, length, frame) in enumerate(script):
        records = np.array([(time, 0, len(frame), length, link)], FRAME)
        frames = Frames(alone(frame), records)
        packets[index] = decoder.decode(frames)[0]
        recorder.record(packets[index : index + 1], frames, 0, 2**62)
    counts = decoder.counters()
    assert counts["pkts"] == len(script) == counts["decoded"] + counts["invalid"] + counts["skipped"]
    return packets
