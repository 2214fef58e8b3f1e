"""examples/shared_file.py writes what one process would."""

import numpy as np
import pytest

from support.paths import ROOT

EXAMPLE = ROOT / "examples/shared_file.py"


@pytest.mark.parametrize(
    ("ranks", "route", "side"), [(1, "auto", 5), (4, "auto", 301), (3, "zmq", 2), (6, "mixed", 100)]
)
def test_the_file_is_one_array_that_numpy_loads(run_job, tmp_path, ranks, route, side):
    path = tmp_path / "table.npy"
    path.write_bytes(bytes(1 << 20))
    result = run_job(EXAMPLE, ranks, args=[path, "--side", side], transport=route)
    table = np.gcd.outer(np.arange(1, side + 1), np.arange(1, side + 1))
    assert np.array_equal(np.load(path), table)
    assert path.stat().st_size == 128 + table.nbytes
    assert result.lines == [f"{path} has {side} x {side} numbers, of which {(table == 1).sum()} are 1"]
