"""What windows promise beyond mpi4py's. The conformance programs have the meaning of their calls."""

import gc
import os
import resource
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from support.harness import MPI, on_ranks


def raises(name, words, call, *args):
    with pytest.raises(MPI.Exception, match=words) as caught:
        call(*args)
    assert caught.value.Get_error_class() == getattr(MPI, name)


def each_flavor(count):
    """Windows of `count` zeros on each rank, with the zeros and the displacement of each rank's."""
    world = MPI.COMM_WORLD
    for flavor in ("allocated", "created", "dynamic"):
        own, starts = np.zeros(count, "i8"), [0] * world.size
        if flavor == "allocated":
            win = MPI.Win.Allocate(8 * count, comm=world)
            own = np.frombuffer(win, "i8")
        elif flavor == "created":
            win = MPI.Win.Create(own, comm=world)
        else:
            win = MPI.Win.Create_dynamic(comm=world)
            win.Attach(own)
            starts = world.allgather(MPI.Get_address(own))
        yield win, own, starts
        win.Free()


@on_ranks(3)
def test_an_access_outside_the_window_raises_at_the_call(comm):
    one, gaps = np.ones(1, "i8"), MPI.INT64_T.Create_vector(2, 1, 4).Commit()
    backwards = MPI.INT64_T.Create_vector(2, 1, -1).Commit()
    for win, own, starts in each_flavor(4):
        win.Lock_all()
        for rank, start in enumerate(starts):
            raises("ERR_RMA_RANGE", f"rank {rank}", win.Put, one, rank, start + 25)
            raises("ERR_RMA_RANGE", "Get needs", win.Get, np.ones(5, "i8"), rank, start)
            raises("ERR_RMA_RANGE", "needs", win.Accumulate, np.ones(2, "i8"), rank, (start, 1, gaps))
            raises("ERR_RMA_RANGE", "needs", win.Put, np.ones(2, "i8"), rank, (start, 1, backwards))
            raises("ERR_RMA_RANGE", "needs", win.Fetch_and_op, one, one.copy(), rank, start + 32)
            raises("ERR_RMA_RANGE", "needs", win.Compare_and_swap, one, one, one.copy(), rank, 1 << 70)
            raises("ERR_RMA_RANGE", "needs", win.Rput, one, rank, (start, 1 << 62, MPI.INT64_T))
        win.Unlock_all()
        comm.barrier()
        assert not own.any()


@on_ranks(3)
def test_an_access_outside_an_epoch_raises_at_the_call(comm):
    one, other, group = np.ones(1, "i8"), (comm.rank + 1) % comm.size, MPI.COMM_SELF.group
    for win, own, starts in each_flavor(1):
        put = (win.Put, one, other, starts[other])
        raises("ERR_RMA_SYNC", "call Fence, Lock, Lock_all or Start first", *put)
        raises("ERR_RMA_SYNC", "Flush needs an epoch", win.Flush, other)
        win.Fence()
        win.Fence(MPI.MODE_NOSUCCEED)
        raises("ERR_RMA_SYNC", "needs an epoch", *put)
        win.Lock(comm.rank)
        raises("ERR_RMA_SYNC", "whose lock this rank does not hold", *put)
        raises("ERR_RMA_SYNC", "call Unlock first", win.Fence)
        win.Unlock(comm.rank)
        raises("ERR_RMA_SYNC", "needs an epoch", *put)
        win.Post(group)
        win.Start(group)
        raises("ERR_RMA_SYNC", "not in the group", *put)
        win.Complete()
        win.Wait()
        comm.barrier()
        assert not own.any()
        win.Fence()
        win.Get(one, other, starts[other])
        raises("ERR_RMA_SYNC", "call Fence first", win.Lock, other)
        win.Fence()


@on_ranks(3)
def test_memory_that_was_detached_is_never_written(comm):
    """An origin on another worker cannot know at the call, and learns when it completes the access."""
    for win, own, starts in each_flavor(2):
        if win.flavor == MPI.WIN_FLAVOR_DYNAMIC:
            other = (comm.rank + 1) % comm.size
            win.Lock_all()
            win.Put(np.full(2, 1), other, starts[other])
            win.Flush(other)
            comm.barrier()
            win.Detach(own)
            comm.barrier()
            raises("ERR_RMA_RANGE", "tached", lambda: (win.Put(np.full(2, 2), other, starts[other]), win.Flush(other)))  # noqa: B023
            raises("ERR_RMA_RANGE", "attached no memory", win.Put, np.full(2, 3), other, starts[other])
            win.Unlock_all()
            comm.barrier()
            assert own.tolist() == [1, 1]


@on_ranks(3)
def test_one_access_can_span_several_attached_arrays(comm):
    win, arrays = MPI.Win.Create_dynamic(comm=MPI.COMM_WORLD), [np.zeros(3) for _ in range(50)]
    for array in arrays:
        win.Attach(array)
    other = (comm.rank + 1) % comm.size
    places = comm.allgather([MPI.Get_address(array) + 8 for array in arrays])[other]
    win.Fence()
    win.Put(np.arange(50.0), other, (0, 1, MPI.DOUBLE.Create_hindexed_block(1, places).Commit()))
    win.Fence()
    assert np.array(arrays).tolist() == [[0, number, 0] for number in range(50)]
    win.Free()


@on_ranks(3)
def test_an_array_outlives_its_window(comm):
    def released(win):
        memory = win.tomemory()
        array = np.ndarray(1 << 20, "u1", memory)
        memory.release()
        return array

    node = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
    for view in (
        lambda win: np.frombuffer(win.Shared_query(0)[0], "u1"),
        lambda win: np.ndarray(1 << 20, "u1", win.tomemory()),
        lambda win: np.frombuffer(win, "u1"),
        lambda win: np.ndarray(1 << 20, "u1", win),
        lambda win: np.asarray(memoryview(win)),
        lambda win: np.frombuffer(MPI.buffer.fromaddress(*win.attrs[:2]), "u1"),
        released,
    ):
        win = MPI.Win.Allocate_shared(1 << 20, comm=node)
        array = view(win)
        array[:] = 7
        win.Free()
        del win
        gc.collect()
        assert (array == 7).all()
        array[:] = 7


def _mapped_windows():
    return Path("/proc/self/maps").read_text().count("tagwire-window")


@on_ranks(3)
def test_windows_leave_no_memory_or_descriptors_behind(comm):
    def many():
        windows = [MPI.Win.Allocate(100, comm=MPI.COMM_WORLD) for _ in range(200)]
        descriptors = len(os.listdir("/proc/self/fd"))
        for win in windows:
            win.Free()
        return descriptors

    gc.collect()
    before = _mapped_windows(), len(os.listdir("/proc/self/fd"))
    assert many() <= before[1] + 20
    assert _mapped_windows() <= before[0] + 1  # The latest is kept for the next window.


@on_ranks(3)
def test_what_one_rank_cannot_allocate_raises_on_all(comm):
    world = MPI.COMM_WORLD
    for nbytes in (1 << 50, 1 << 70):
        raises("ERR_NO_MEM", "cannot get", MPI.Win.Allocate, nbytes if comm.rank == 1 else 8, 1, MPI.INFO_NULL, world)
    make = (MPI.Win.Create, None) if comm.rank else (MPI.Win.Allocate, 8)
    raises("ERR_RMA_FLAVOR", "different calls", *make, 1, MPI.INFO_NULL, world)
    if world.Split_type(MPI.COMM_TYPE_SHARED).size < comm.size:
        raises("ERR_RMA_SHARED", "Split_type", MPI.Win.Allocate_shared, 8, 1, MPI.INFO_NULL, world)
    MPI.Win.Allocate(8, comm=world).Free()


def _count_without_the_target(comm, win, start, occupy):
    done = Path(comm.bcast(f"{os.environ['TAGWIRE_HOME']}/{time.time_ns()}"))
    others = MPI.COMM_WORLD.Split(comm.rank > 0)
    if comm.rank == 0:
        occupy(done)
        return
    seen = np.zeros(1, "i8")
    for _ in range(5):
        win.Lock(0)
        win.Get(seen, 0, start)
        win.Flush(0)
        win.Accumulate(np.ones(1, "i8"), 0, start)
        win.Put(seen + 1, 0, (start + 8, 1, MPI.INT64_T.Create_vector(1, 1, 2).Commit()))
        win.Unlock(0)
    others.Barrier()
    done.touch()


def _compute_until(path):
    while not path.exists():
        sum(range(10_000))


def _sleep_until(path):
    while not path.exists():
        time.sleep(0.2)


@on_ranks(3)
def test_passive_access_needs_no_call_of_its_target(comm):
    for occupy in (_compute_until, _sleep_until):
        for win, own, starts in each_flavor(2):
            _count_without_the_target(comm, win, starts[0], occupy)
            comm.barrier()
            assert own.tolist() == ([0, 0] if comm.rank else [10, 10])


def test_allocated_windows_of_one_worker_need_not_even_its_gil(run_job):
    source = f"""
        import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        import tagwire
        from support.harness import hold_the_gil_until
        from integration.windows.test_accesses import *
        from integration.windows.test_accesses import _count_without_the_target
        comm = tagwire.world()
        win = MPI.Win.Allocate(16, comm=MPI.COMM_WORLD)
        _count_without_the_target(comm, win, 0, hold_the_gil_until)
        comm.rank or print(np.frombuffer(win, "i8"))
    """
    for flags in ((), ("--check",), ("-x", "TAGWIRE_SINGLE_COPY=0")):
        assert run_job(source, 3, *flags).lines == ["[10 10]"]


@on_ranks(3, "-x", "TAGWIRE_SINGLE_COPY=0")
def test_threads_and_ranks_add_to_one_array_atomically(comm):
    def add(win, start):
        for count in (1, 3, 20_001) * 10:
            win.Accumulate(np.ones(count, "i8"), 0, start)
            win.Flush(0)

    for win, own, starts in each_flavor(20_001):
        win.Lock_all()
        threads = [threading.Thread(target=add, args=(win, starts[0])) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        win.Unlock_all()
        comm.barrier()
        assert comm.rank or own.tolist() == [270, 180, 180] + [90] * 19_998


@on_ranks(2)
def test_an_origin_that_never_flushes_takes_bounded_memory(comm):
    for win, own, starts in each_flavor(4000):
        data, before = np.ones(2000, "i8"), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gaps = MPI.INT64_T.Create_vector(2, 1000, 2000).Commit()
        win.Lock_all()
        if comm.rank == 0:
            time.sleep(0.3)
        for _ in range(10_000 * comm.rank):
            win.Accumulate(data, 0, (starts[0], 1, gaps))
        win.Unlock_all()
        comm.barrier()
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 60 << 10
        assert comm.rank or own[2999] == 10_000


@on_ranks(3)
def test_a_loop_of_sync_sees_a_flag_that_another_rank_sets(comm):
    for win, own, starts in each_flavor(1):
        other = (comm.rank + 1) % comm.size
        win.Lock_all()
        for turn in range(comm.rank, 30, comm.size):
            while own[0] < turn:
                win.Sync()
            win.Accumulate(np.full(1, turn + 1), other, starts[other], MPI.REPLACE)
            win.Flush(other)
        win.Unlock_all()


@on_ranks(3)
def test_lock_all_does_not_deadlock_with_locks_taken_in_order(comm):
    win = MPI.Win.Allocate(8, comm=MPI.COMM_WORLD)
    for _ in range(200):
        if comm.rank == 1:
            win.Lock_all()
            win.Accumulate(np.ones(1, "i8"), 0)
            win.Unlock_all()
        else:
            for rank in range(comm.size):
                win.Lock(rank)
            for rank in range(comm.size):
                win.Unlock(rank)
    comm.barrier()
    assert np.frombuffer(win, "i8")[0] == (0 if comm.rank else 200)
    win.Free()


@on_ranks(3)
def test_a_new_window_never_shows_the_memory_of_an_old_one(comm):
    kept = []
    for turn in range(12):
        win = MPI.Win.Allocate(1 << 20 if turn == 7 else 80, comm=MPI.COMM_WORLD)
        own = np.frombuffer(win.tomemory(), "i8")
        assert not own.any()
        win.Fence()
        own[:] = turn + 1
        if turn % 4 == comm.rank and turn < 4:
            kept.append((turn + 1, own))
        del own
        win.Lock(0, MPI.LOCK_SHARED)
        win.Free()
    assert all((array == value).all() for value, array in kept)


@on_ranks(3, "-x", "TAGWIRE_SINGLE_COPY=0")
def test_long_fetches_take_little_of_their_targets_memory(comm):
    count = 8 << 20
    gaps, fetched = MPI.INT64_T.Create_vector(count // 4, 3, 4).Commit(), np.ones(count, "i8")
    for win, own, starts in each_flavor(count):
        own[:] = np.arange(count)
        comm.barrier()
        Path("/proc/self/clear_refs").write_text("5")
        before = _peak_mib()
        win.Lock_all()
        if comm.rank:
            win.Rget(fetched, 0, starts[0]).Wait()
            assert fetched[-1] == count - 1
            win.Rget_accumulate([None, 0, MPI.INT64_T], fetched, 0, (starts[0], 1, gaps), MPI.NO_OP).Wait()
            assert (fetched[: 3 * count // 4].reshape(-1, 3) == own.reshape(-1, 4)[:, :3]).all()
        win.Unlock_all()
        comm.barrier()
        assert comm.rank or _peak_mib() - before < 48


def _peak_mib():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10
