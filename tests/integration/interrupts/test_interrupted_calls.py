"""What an interrupted call leaves behind while its peers are elsewhere, and what the program sees of its handlers."""

import contextlib
import operator
import os
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tagwire
from support.harness import MPI, hold_the_gil_until, on_ranks


def give_up(*_):
    raise TimeoutError


@contextlib.contextmanager
def interrupted_after(seconds):
    previous = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    with pytest.raises(TimeoutError):
        yield
    signal.signal(signal.SIGALRM, previous)


@on_ranks(2)
def test_an_interrupted_send_arrives_whole_and_once_whether_or_not_it_is_repeated(comm):
    with tempfile.TemporaryDirectory() as own:
        folder = Path(comm.bcast(own))
        for case, (nbytes, repeats) in enumerate((n, r) for n in (100_000, 900_000, 20_000_000) for r in (0, 1)):
            comm.barrier()
            if comm.rank == 0:
                data = bytearray(b"a" * nbytes)
                with interrupted_after(0.2):
                    comm.send_buffer(data, 1, sync=True)
                data[:] = b"b" * nbytes
                data.clear()  # This raises if the memory is still lent.
                (folder / str(case)).touch()
                if repeats:
                    comm.send_buffer(b"a" * nbytes, 1, sync=True)
                comm.send("next", 1)
            else:
                hold_the_gil_until(folder / str(case))  # So this rank answers nothing.
                assert [comm.recv(0).data, comm.recv(0).data] == [b"a" * nbytes, "next"]
        comm.barrier()


def test_an_interrupted_send_is_whole_for_a_receiver_that_joins_later(run_job, transport, tmp_path):
    program = f"""
        import os, signal, time
        import numpy as np, tagwire
        if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
            comm, field = tagwire.world(), np.ones(100_000)
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            try:
                comm.send(dict(field=field), 1)
            except KeyboardInterrupt:
                field[:] = 2
            open({str(tmp_path / "gate")!r}, "w").close()
        else:
            while not os.path.exists({str(tmp_path / "gate")!r}):
                time.sleep(0.01)
            print(np.unique(tagwire.world().recv().data["field"]))
    """
    assert run_job(program, 2, transport=transport).lines == ["[1.]"]


@on_ranks(3)
def test_an_interrupted_collective_that_is_not_repeated_still_serves_the_others(comm):
    mpi = MPI.COMM_WORLD.Dup()
    for n in (4, 300_000):
        own, total = np.full(n, comm.rank + 1.0), np.zeros(n)
        if comm.rank == 0:
            with interrupted_after(0.2):
                mpi.Allreduce(own, total)
            own[:] = total[:] = -1
        comm.barrier()
        if comm.rank:
            mpi.Allreduce(own, total)
        mpi.Barrier()
        assert set(total) == {6 if comm.rank else -1}


class SlowToLoad:
    loads = 0

    def __reduce__(self):
        return load_slowly_once, ()


def load_slowly_once():
    SlowToLoad.loads += 1
    time.sleep(600 * (SlowToLoad.loads % 2))
    return "loaded"


def object_receives(comm, mpi):
    """Each is a send, and what prepares the call that receives its object."""
    return [
        (comm.send, lambda: lambda: comm.recv().data),
        (comm.send, lambda: lambda request=comm.irecv(): request.wait().data),  # noqa: B008
        (mpi.send, lambda: mpi.recv),
        (mpi.send, lambda: mpi.irecv().wait),
    ]


@on_ranks(1)
def test_an_interrupt_ends_a_slow_unpickling_and_the_message_stays(comm):
    mpi = MPI.COMM_WORLD.Dup()
    for send, prepare in [*object_receives(comm, mpi), (mpi.send, lambda: mpi.mprobe().recv)]:
        send(SlowToLoad(), 0)
        receive = prepare()
        with interrupted_after(0.2):
            receive()
        assert receive() == "loaded"


@on_ranks(2)
def test_a_signal_during_a_reductions_function_is_handled_once_and_spoils_nothing(comm):
    seen = []

    def add(left, right):
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(0.01)
        return left + right

    previous = signal.signal(signal.SIGUSR1, lambda number, frame: seen.append((number, frame.f_code.co_name)))
    assert comm.allreduce(1, add) == 2
    assert [number for number, _ in seen] == ([] if comm.rank else [signal.SIGUSR1])
    assert "add" not in [name for _, name in seen]
    signal.signal(signal.SIGUSR1, previous)


def test_a_program_gets_back_the_handlers_that_it_set(run_job):
    program = """
        import asyncio, os, signal, threading, tagwire
        def early(*_): pass
        def late(*_): pass
        signal.signal(signal.SIGUSR1, early)
        thread = threading.Thread(target=tagwire.world)
        thread.start()
        thread.join()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert signal.signal(signal.SIGUSR1, late) is early
        assert signal.signal(signal.SIGUSR1, signal.SIG_IGN) is late
        assert signal.getsignal(signal.SIGUSR1) is signal.SIG_IGN

        async def main():
            seen = asyncio.Queue()
            asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, seen.put_nowait, "seen")
            os.kill(os.getpid(), signal.SIGUSR2)
            print(await seen.get())

        asyncio.run(main())
    """
    assert run_job(program, 1).lines == ["seen"]


class Doubling:
    """Changes its array where it lies, and is interrupted just after that."""

    def __init__(self):
        self.array = np.ones(100_000)

    def __setstate__(self, state):
        self.array = state["array"]
        self.array *= 2
        signal.raise_signal(signal.SIGALRM)


@on_ranks(1)
def test_a_message_with_arrays_is_loaded_only_once(comm):
    mpi = MPI.COMM_WORLD.Dup()
    for send, prepare in object_receives(comm, mpi):
        send(Doubling(), 0)
        receive = prepare()
        with interrupted_after(0):
            receive()
        assert set(receive().array) == {2}


@on_ranks(1)
def test_a_signal_during_a_calls_own_long_copy_is_raised_before_the_call_takes_effect(comm):
    mpi, n = MPI.COMM_WORLD.Dup(), 4 << 20
    gaps, ones = MPI.DOUBLE.Create_vector(n, 1, 2).Commit(), np.ones(n)
    wide = np.zeros(2 * n)
    previous = signal.signal(signal.SIGALRM, give_up)
    for before, call, after in [
        (None, partial(mpi.Bsend, ones, 0), partial(mpi.Recv, np.empty(n))),
        (None, partial(mpi.Isend, [wide, 1, gaps], 0), partial(mpi.Recv, np.empty(n))),
        (partial(mpi.Send, ones, 0), partial(mpi.Recv, [wide, 1, gaps]), None),
        (partial(mpi.Send, ones, 0), partial(mpi.Irecv, wide), None),
    ]:
        before and before()
        results = []
        with pytest.raises(TimeoutError):
            results.extend(map(operator.call, [partial(signal.setitimer, signal.ITIMER_REAL, 0.0005), call]))
            time.sleep(60)
        assert len(results) == 1, call
        call()
        after and after()
        assert not mpi.Iprobe()
    signal.signal(signal.SIGALRM, previous)


@on_ranks(2)
def test_a_reduction_with_another_operation_is_no_repetition(comm):
    if comm.rank == 0:
        with interrupted_after(0.1):
            comm.allreduce(20.5)
        comm.send(None, 1)
    else:
        comm.recv(0)
        assert comm.allreduce(20.5) == 41
    assert comm.allreduce(comm.rank, tagwire.LOR) is True
