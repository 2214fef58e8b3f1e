"""The ways in which bytes cross shared memory, and the compiled arithmetic of short reductions."""

import numpy as np
import pytest

from support.harness import on_ranks

ALIGNMENTS = """
    import numpy as np, tagwire
    comm = tagwire.world()

    def array(nbytes, offset):
        room = np.zeros(nbytes + 8192, np.uint8)
        return room[-room.ctypes.data % 4096 + offset :][:nbytes]

    for nbytes in (65_536, 131_072, 131_073, 700_001, 5_000_003):
        for offset in (0, 1, 16, 31, 32, 4080):
            expected = np.frombuffer(np.random.default_rng([nbytes, offset]).bytes(nbytes), np.uint8)
            mine = array(nbytes, offset * comm.rank)
            if comm.rank == 0:
                mine[:] = expected
                comm.send_buffer(mine, 1)
            else:
                comm.recv_into(mine, 0)
                assert (mine == expected).all() and np.count_nonzero(mine.base) == np.count_nonzero(expected)
    print("done")
"""

SHORT_REDUCTIONS = """
    from functools import reduce
    import numpy as np
    from mpi4py import MPI
    comm = MPI.COMM_WORLD
    operations = [(MPI.SUM, np.add), (MPI.PROD, np.multiply), (MPI.MIN, np.minimum), (MPI.MAX, np.maximum)]

    for dtype in ("f8", "f4", "i8", "i4", "u2"):
        for length in (0, 1, 7, 200, 2000):
            operands = np.random.default_rng(length).integers(-3, 4, (comm.size, length)).astype(dtype)
            if dtype[0] == "f":
                operands[-1, ::3] = operands[0, 1::5] = np.nan
            for op, ufunc in operations * 2:
                blocking, in_place, later = (operands[comm.rank].copy() for _ in range(3))
                comm.Allreduce(operands[comm.rank], blocking, op)
                # Ranks may spell one call in different ways, and so take different paths through it.
                comm.Allreduce(MPI.IN_PLACE, [in_place, None] if comm.rank % 2 else in_place, op)
                comm.Iallreduce(operands[comm.rank], later, op).Wait()
                for result in (blocking, in_place, later):
                    np.testing.assert_array_equal(result, reduce(ufunc, operands))
    print("done")
"""


@pytest.mark.parametrize("single_copy", ["1", "0"])
def test_large_messages_arrive_whole_at_every_alignment(run_job, single_copy):
    assert run_job(ALIGNMENTS, 2, "-x", f"TAGWIRE_SINGLE_COPY={single_copy}").lines == ["done"] * 2


@pytest.mark.parametrize(("size", "route"), [(1, "auto"), (2, "zmq"), (5, "auto"), (5, "mixed"), (10, "auto")])
def test_short_reductions_agree_with_numpy(run_job, size, route):
    assert run_job(SHORT_REDUCTIONS, size, transport=route).lines == ["done"] * size


def test_communicators_that_are_dropped_leave_nothing_behind(run_job):
    program = """
        import tracemalloc, tagwire
        comm = tagwire.world()
        comm.dup()
        tracemalloc.start()
        for _ in range(3000):
            comm.dup()
        print(tracemalloc.get_traced_memory()[0])
    """
    assert max(map(int, run_job(program, 2).lines)) < 100_000


@on_ranks(1)
def test_arrays_of_every_kind_are_sent_as_their_bytes_in_c_order(comm):
    codes = ["b", "B", "i", "l", "f", "d", ">d", ">i", "h", "D"]
    arrays = [np.arange(24).astype(code) for code in codes]
    arrays += [np.frombuffer(bytes(range(25)), "d", offset=1), np.broadcast_arrays(np.ones(3), np.ones((1, 3)))[0]]
    for whole in arrays:
        rows = whole.reshape(3, -1)
        for array in (whole, whole[::2], whole[:0], rows, rows.T, rows[0, 0, ...]):
            comm.send_buffer(array, 0)
            assert comm.recv().data == array.tobytes()
    frozen = np.zeros(3)
    frozen.flags.writeable = False
    with pytest.raises(TypeError, match="read-only"):
        comm.recv_into(frozen)
