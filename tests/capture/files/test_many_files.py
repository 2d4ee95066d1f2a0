"""Every file is checked before the first is read, which must leave nothing behind."""

import gc
import gzip
import tracemalloc

from roadwatch.base.budgets import MIB
from roadwatch.bench import workloads
from roadwatch.capture.files import read_frames


def test_checking_gzipped_files_keeps_no_buffers(tmp_path):
    path = tmp_path / "a.pcap.gz"
    path.write_bytes(gzip.compress(workloads.write(tmp_path / "a.pcap", workloads.flood(5000)).read_bytes(), 1))
    gc.disable()
    tracemalloc.start()
    try:
        read_frames([path] * 50)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < MIB
