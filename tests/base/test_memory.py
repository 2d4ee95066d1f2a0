import numpy as np
import pytest

from roadwatch.base.memory import enforced_cap, tidy_after_loading
from roadwatch.models.bundle import load_bundle


@pytest.mark.parametrize(
    ("own", "file", "content", "cap"),
    [
        ("0::/a.slice/b", "a.slice/b/memory.max", "1024\n", 1024),
        ("0::/a.slice/b", "a.slice/b/memory.max", "max\n", None),
        ("0::/a.slice/b", "a.slice/b/cpu.max", "", None),  # a kernel booted without the memory controller
        ("4:memory:/b\n0::/b", "memory/b/memory.limit_in_bytes", "2048\n", 2048),
        ("4:memory:/b\n0::/b", "memory/b/memory.limit_in_bytes", "9223372036854771712\n", None),
    ],
)
def test_the_memory_cap_is_read_from_the_kernel(tmp_path, own, file, content, cap):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(content)
    (tmp_path / "own").write_text(own)
    assert enforced_cap(tmp_path, tmp_path / "own") == cap


def test_models_load_and_score_as_before_once_their_code_is_unmapped():
    bundle = load_bundle()
    rows = bundle.as_metered(np.array(bundle.manifest.self_test["rows"], np.float32))
    before = bundle.classifier(rows)
    tidy_after_loading()
    assert np.array_equal(bundle.classifier(rows), before)
    assert np.array_equal(load_bundle().classifier(rows), before)
