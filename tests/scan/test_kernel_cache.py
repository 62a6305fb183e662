"""A fault of Numba's cache costs a compilation, and nothing more."""

import pytest

from tests.support import run_python

pytestmark = pytest.mark.slow

KERNEL = "from genx_metric.kernels.native import kernel\n@kernel\ndef run():\n    return {}\n"
RUN = """
import resource, sys
sys.path.append(sys.argv[1])
import example
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
print(example.run(), sum(example.run.stats.cache_hits.values()))
"""


def value_and_hits(folder, most_bytes=2**30):
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    return [*map(int, run_python(RUN, folder, most_bytes, env=cache).split())]


def test_a_kernel_runs_on_a_full_disk_and_its_earlier_version_never_returns(tmp_path):
    (tmp_path / "example.py").write_text(KERNEL.format(1))
    assert value_and_hits(tmp_path) == [1, 0]
    [index] = tmp_path.rglob("*.nbi")
    (tmp_path / "example.py").write_text(KERNEL.format(22))
    assert value_and_hits(tmp_path, most_bytes=index.stat().st_size + 100) == [22, 0]
    assert value_and_hits(tmp_path) == [22, 0]


def test_a_damaged_cache_is_made_again(tmp_path):
    (tmp_path / "example.py").write_text(KERNEL.format(1))
    value_and_hits(tmp_path)
    for path in tmp_path.rglob("*.nb[ic]"):
        path.write_bytes(path.read_bytes()[:50])
    assert [value_and_hits(tmp_path), value_and_hits(tmp_path)] == [[1, 0], [1, 1]]
