"""Damage to a journal costs time, and never changes an array."""

import numpy as np
import pytest

from genx_metric.runtime.journal import Workspace

JOBS = [("first", 1), ("second", 2)]
EXPECTED = np.array([10, 11, 20, 21])


def run(folder, made):
    def work(jobs):
        for job in jobs:
            made.append(job)
            yield {"numbers": 10 * job + np.arange(2)}

    return Workspace(folder).run("stage", JOBS, work).arrays["numbers"]


@pytest.mark.slow
def test_a_line_with_any_wrong_bit_or_cut_anywhere_is_made_again(tmp_path):
    run(tmp_path, [])
    whole = (path := tmp_path / "stage" / "journal.jsonl").read_bytes()
    for at in range(whole.index(b"\n") + 1, len(whole)):
        flipped = [whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :] for bit in range(8)]
        for damaged in [*flipped, whole[:at]]:
            path.write_bytes(damaged)
            np.testing.assert_array_equal(run(tmp_path, made := []), EXPECTED, damaged, strict=True)
            assert (made, path.read_bytes()) == ([2], whole)


def test_a_file_that_is_deleted_between_shards_is_a_fault_of_the_folder(tmp_path):
    def work(jobs):
        for job in jobs:
            (tmp_path / "stage" / "numbers.npy").unlink(missing_ok=True)
            yield {"numbers": 10 * job + np.arange(2)}

    with pytest.raises(FileNotFoundError, match=r"deleted midway.*numbers\.npy"):
        Workspace(tmp_path).run("stage", JOBS, work)
    np.testing.assert_array_equal(run(tmp_path, []), EXPECTED)
