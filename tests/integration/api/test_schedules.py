"""Buffer collectives on real transports: every form, memory with gaps, and what is kept between calls."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest

from support.collectives import FORMS, Case
from support.harness import MPI, on_ranks
from tagwire._ops import blocking


@on_ranks(5)
def test_every_form_blocking_or_not(comm):
    core = MPI.COMM_WORLD.Dup()._live_().core
    for number, (form, items) in enumerate((form, items) for form in FORMS for items in (0, 5, 3000, 40_001)):
        case = Case(form, comm.size, items, number % comm.size, number % 3 == 0, number % 5 == 0)
        (first, first_is_right), (second, second_is_right) = case.prepare(core), case.prepare(core)
        task = core.start(first)
        blocking.run(core, second, form)
        blocking.run(core, (step for step in [[task]]), "wait")
        assert first_is_right() and second_is_right(), case


@on_ranks(2, "--receive-budget", "32MiB")
def test_derived_datatypes_are_not_copied_whole(comm):
    mpi, rows = MPI.COMM_WORLD.Dup(), 1 << 22
    columns = MPI.DOUBLE.Create_vector(rows, 2, 3).Commit()
    half = MPI.DOUBLE.Create_vector(rows // 2, 2, 3).Create_resized(0, rows // 2 * 24).Commit()
    own, other = np.full((rows, 3), comm.rank + 1.0), np.full((rows, 3), 9.0)
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
    before = peak_bytes()
    mpi.Bcast([other, 1, columns])
    mpi.Alltoall([own, 1, half], [other, 1, half])
    assert other[[0, -1]].tolist() == [[1, 1, 9], [2, 2, 9]]
    mpi.Iallreduce([own, 1, columns], [other, 1, columns]).Wait()
    assert other[[0, rows // 2, -1]].tolist() == [[3, 3, 9]] * 3
    assert peak_bytes() - before < columns.size / 4


def peak_bytes():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) << 10


@on_ranks(3)
def test_a_persistent_collective_keeps_the_programs_buffers_after_an_error(comm):
    mpi, fails = MPI.COMM_WORLD.Dup(), [True]

    def add(operand, total, datatype):
        if fails[0]:
            raise ZeroDivisionError
        np.frombuffer(total)[:] += np.frombuffer(operand)

    own, total = np.ones(600_000), np.zeros(600_000)
    request = mpi.Allreduce_init(own, total, MPI.Op.Create(add))
    request.Start()
    with pytest.raises((ZeroDivisionError, MPI.Exception)):
        request.Wait()
    fails[0] = False
    for value in (2, 5):
        own[:] = value
        request.Start()
        request.Wait()
        assert set(total) == {3 * value}


@on_ranks(2)
def test_a_finished_collective_keeps_nothing_of_the_programs(comm):
    def watched():
        mpi, own = MPI.COMM_WORLD.Dup(), np.ones(3)
        mpi.Allreduce(MPI.IN_PLACE, own)
        mpi.Ibcast(own).Wait()
        references = weakref.ref(own), weakref.ref(mpi._live_().core)
        mpi.Free()
        return references

    references = watched()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@on_ranks(2, "-x", "TAGWIRE_IO_THREADS=3")
def test_a_long_transfer_is_spread_over_libzmqs_threads(comm):
    data, room = np.arange(4 << 20), np.zeros(4 << 20, int)
    for step in range(10):
        MPI.COMM_WORLD.Sendrecv(data + step, 1 - comm.rank, 0, room, 1 - comm.rank, 0)
        assert (room == data + step).all()
    threads = [task for task in Path("/proc/self/task").iterdir() if "ZMQbg/IO" in (task / "comm").read_text()]
    work = [int((task / "schedstat").read_text().split()[0]) for task in threads]
    assert not work or (len(work) == 3 and min(work) > sum(work) / 30)


def test_a_rank_that_only_sends_does_not_run_far_ahead(run_job):
    program = """
        import numpy as np
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        requests = [comm.Igather(np.ones(4000), None) for _ in range(20 * comm.rank)]
        if comm.rank:
            print(sum(request.Test() for request in requests) < 10)
            comm.send(None, 0)
        else:
            comm.recv()
            requests = [comm.Igather(np.ones(4000), np.zeros(8000)) for _ in range(20)]
        MPI.Request.Waitall(requests)
    """
    assert run_job(program, 2).lines == ["True"]


def test_a_reduction_needs_no_numpy(run_job):
    program = """
        import array, sys
        from mpi4py import MPI
        total = array.array("d", [0.5] * 100_000)
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, total)
        print(set(total), "numpy" in sys.modules)
    """
    assert run_job(program, 2).lines == ["{1.0} False"] * 2


@on_ranks(3)
def test_one_array_can_be_both_buffers(comm):
    mpi = MPI.COMM_WORLD.Dup()
    for items in (2, 100_000):
        blocks = np.repeat(np.arange(3.0), items)
        mpi.Scatter(blocks, blocks[:items], 1)
        assert set(blocks[:items]) == {comm.rank}
        blocks[:] = comm.rank + 1
        mpi.Alltoall(blocks, blocks)
        assert blocks[::items].tolist() == blocks[items - 1 :: items].tolist() == [1, 2, 3]
        for call, factor in ((mpi.Exscan, max(comm.rank, 1)), (mpi.Scan, comm.rank + 1), (mpi.Allreduce, 3)):
            blocks[:] = 1
            call(blocks, blocks)
            assert set(blocks) == {factor}


@on_ranks(4, "--receive-budget", "32MiB")
def test_no_rank_holds_a_whole_operand_for_the_others(comm):
    mpi, own, part = MPI.COMM_WORLD.Dup(), np.ones(8 << 20), np.ones(2 << 20)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    mpi.Reduce_scatter_block(own, part)
    mpi.Exscan(MPI.IN_PLACE, own)
    assert (part[-1], own[-1]) == (4, max(comm.rank, 1))
    assert peak_bytes() - before < own.nbytes / 3


@pytest.mark.parametrize(("short_rank", "spare"), [(0, 3), (1, 0), (1, 1)])
def test_a_transfer_does_without_stripes_where_descriptors_are_short(run_job, short_rank, spare):
    program = f"""
        import os, resource, tagwire
        comm = tagwire.world()
        comm.barrier()
        if comm.rank == {short_rank}:
            os.close(lowest := os.dup(1))
            resource.setrlimit(resource.RLIMIT_NOFILE, (lowest + {spare}, lowest + {spare}))
        comm.barrier()
        for _ in range(5):
            length = len(comm.bcast(bytes(20 << 20)))
        print(length >> 20)
    """
    assert run_job(program, 2, "-x", "TAGWIRE_IO_THREADS=3", transport="zmq").lines == ["20"] * 2
