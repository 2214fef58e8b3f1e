"""Sessions without Init and after Finalize, and what the library tells of its host and its objects."""

import ctypes
import os

import pytest

from support.harness import MPI, on_ranks

USE = """
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
import numpy as np, sys

def use(path):
    session = MPI.Session.Init()
    comm = MPI.Intracomm.Create_from_group(session.Create_group("mpi://WORLD"), "library", MPI.Info.Create({"a": "b"}))
    rank, after = comm.rank, (comm.rank + 1) % comm.size
    assert comm.info["a"] == "b" and comm.Agree(1) == 1

    room = bytearray(2 << 20)
    session.Attach_buffer(room)
    comm.Bsend(np.full(1 << 20, rank, "B"), after)
    flushed, data = session.Iflush_buffer(), np.zeros(1 << 20, "B")
    comm.Recv(data)
    flushed.Wait()
    session.Flush_buffer()
    assert session.Detach_buffer() is room and (data == (rank - 1) % comm.size).all()

    window = MPI.Win.Allocate(1, comm=comm)
    window.Fence()
    window.Put(bytes([rank]), after)
    window.Fence()
    assert window.tomemory()[0] == data[0]
    window.Free()
    file = MPI.File.Open(comm, path, MPI.MODE_CREATE | MPI.MODE_WRONLY)
    file.Write_ordered(bytes([rank]))
    file.Close()
    generalized = MPI.Grequest.Start()
    generalized.Complete()
    generalized.Wait()
    assert MPI.MESSAGE_NO_PROC.recv() is None

    try:
        MPI.COMM_WORLD.Barrier()
    except MPI.Exception as error:
        print("not running" in str(error), MPI.Is_initialized(), MPI.Is_finalized())
    comm.Disconnect()
    session.Finalize()
"""


@pytest.mark.parametrize("route", ["auto", "mixed"])
def test_a_session_is_all_that_a_program_needs(run_job, tmp_path, route):
    program = USE + "use(sys.argv[1])\nMPI.Init()\nMPI.COMM_WORLD.Barrier()\nMPI.Finalize()\nuse(sys.argv[1])"
    result = run_job(program, 3, "--check", args=[tmp_path / "ranks"], transport=route)
    assert sorted(result.lines) == ["True False False"] * 3 + ["True True True"] * 3
    assert (tmp_path / "ranks").read_bytes() == bytes(range(3))


@on_ranks(2)
def test_errors_go_through_the_sessions_handler(comm):
    codes = []
    session = MPI.Session.Init(errhandler=MPI.Session.Create_errhandler(lambda _, code: codes.append(code)))
    with pytest.raises(MPI.Exception, match="only mpi://WORLD and mpi://SELF"):
        session.Create_group("everyone")
    assert list(map(MPI.Get_error_class, codes)) == [MPI.ERR_ARG]
    with pytest.raises(MPI.Exception, match="is for a Session"):
        MPI.COMM_SELF.Set_errhandler(session.Get_errhandler())
    with pytest.raises(MPI.Exception, match="none of MPI_THREAD_SINGLE"):
        MPI.Session.Init(MPI.Info.Create({"thread_level": "many"}))
    copy = MPI.Session(session)
    session.free()
    for call in copy.Get_num_psets, copy.Get_info, copy.Finalize:
        with pytest.raises(MPI.Exception, match="has been finalized"):
            call()


@on_ranks(2)
def test_hardware_resources_follow_the_affinity_and_guide_a_split(comm):
    world, allowed = MPI.COMM_WORLD, os.sched_getaffinity(0)
    guide = MPI.Info.Create({"mpi_hw_resource_type": "hwloc://PU"})
    first, last = min(world.allreduce(allowed, set.union)), max(world.allreduce(allowed, set.union))
    try:
        for cpus, together in ({first}, 2), ({first if world.rank else last}, 1 + (first == last)):
            os.sched_setaffinity(0, cpus)
            assert set(MPI.Get_hw_resource_info().values()) == {"true"}
            assert world.Split_type(MPI.COMM_TYPE_HW_GUIDED, 0, guide).size == together
        os.sched_setaffinity(0, {first, last})
        assert MPI.Get_hw_resource_info()["hwloc://PU"] == str(first == last).lower()
        assert bool(world.Split_type(MPI.COMM_TYPE_HW_GUIDED, 0, guide)) == (first == last)
    finally:
        os.sched_setaffinity(0, allowed)


@on_ranks(2)
def test_the_address_of_an_object_holds_its_handle(comm):
    made = [MPI.COMM_WORLD.Dup(), MPI.INT.Create_contiguous(2), MPI.Info.Create(), MPI.Session.Init()]
    for each in [MPI.COMM_WORLD, MPI.COMM_NULL, MPI.DOUBLE, MPI.SUM, MPI.REQUEST_NULL, MPI.Comm(made[0]), *made]:
        assert ctypes.c_int.from_address(MPI._addressof(each)).value == each.toint()
    status = MPI.Status()
    status.tag = 7
    assert ctypes.string_at(MPI._addressof(status), MPI._sizeof(status)) == bytes(status.tomemory())
    assert ctypes.c_void_p.from_address(MPI._addressof(MPI.FILE_NULL)).value is None
    with pytest.raises(TypeError):
        MPI._addressof(3)


def test_groups_may_span_a_world_and_its_children(run_job):
    program = """
        import sys
        from mpi4py import MPI

        parent = MPI.Comm.Get_parent()
        bridge = parent or MPI.COMM_WORLD.Spawn(sys.executable, [__file__], 3)
        own = MPI.Session.Init().Create_group("mpi://WORLD")
        assert (own.rank, own.size) == (bridge.rank, bridge.size)
        again = MPI.Intercomm.Create_from_groups(own, 0, bridge.remote_group, 0)
        assert again.Compare(bridge) == MPI.CONGRUENT and again.allreduce(1) == bridge.remote_size
        pair = (bridge.remote_group, own) if parent else (own, bridge.remote_group)
        print(MPI.Intracomm.Create_from_group(MPI.Group.Union(*pair)).allgather(bool(parent)))
        bridge.Disconnect()
    """
    assert run_job(program, 2).lines == ["[False, False, True, True, True]"] * 5
