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


READ_ONLY = """
import errno, sys, warnings
def refuse_writing(event, args):
    is_write = event == "open" and args[2] & 3 and not isinstance(args[0], int)
    if is_write or event == "os.mkdir":
        raise OSError(errno.EROFS, "Read-only file system")
sys.path.append(sys.argv[1])
import genx_metric.kernels.native
sys.addaudithook(refuse_writing)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    import example, other
    print(example.run(), other.run(), sum(example.run.stats.cache_hits.values()))
print(*(own.message for own in caught), sep="\\n")
"""


@pytest.mark.parametrize("chosen", [False, True], ids=["in the package", "NUMBA_CACHE_DIR"])
def test_a_read_only_image_uses_the_kernels_it_has_and_says_once_that_it_lacks_some(
    tmp_path, chosen
):
    for name, value in (("example", 1), ("other", 2)):
        (tmp_path / f"{name}.py").write_text(KERNEL.format(value))
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache") * chosen, "PYTHONDONTWRITEBYTECODE": "1"}
    values, warning = run_python(READ_ONLY, tmp_path, env=env).splitlines()
    assert values == "1 2 0" and "Set NUMBA_CACHE_DIR" in warning
    run_python("import example, other; example.run(), other.run()", env=env, cwd=tmp_path)
    assert run_python(READ_ONLY, tmp_path, env=env).split() == ["1", "2", "1"]
