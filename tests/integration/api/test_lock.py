"""No interpreted code runs under the engine's lock, so neither a signal handler nor a finalizer can."""

import pytest

PROGRAM = """
    import gc, sys
    import numpy as np
    import tagwire
    from mpi4py import MPI

    comm, world, under_lock, calls = tagwire.world(), MPI.COMM_WORLD, set(), []
    right, left = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size

    def watch(frame, event, _):
        if event == "call":
            calls.append(None)
            if not gc.isenabled():  # The engine pauses the collector for exactly as long as it holds its lock.
                under_lock.add(f"{frame.f_code.co_filename}: {frame.f_code.co_name}")

    gc.enable()
    sys.setprofile(watch)
    for count in (1, 5_000, 400_000):
        data, into = np.ones(count), np.empty(count)
        sends = [comm.isend({"data": data}, right, tag) for tag in range(20)]
        tagwire.wait_all(sends + [comm.irecv(left) for _ in sends])
        world.Sendrecv(data, right, 0, into, left)
        strided = MPI.DOUBLE.Create_vector(count // 2, 1, 2).Commit()
        MPI.Request.Waitall([world.Issend([data, 1, strided], right), world.Irecv([into, 1, strided], left)])
        world.Allreduce(data, into)
        world.Ibcast(into).Wait()
        comm.split(comm.rank % 2).allgather(data)
        truncated = comm.isend_buffer(data, right, 1)
        try:
            comm.recv_into(bytearray(4), left, 1)
        except tagwire.Truncated:
            truncated.wait()
        try:
            comm.recv(left, 99, timeout=0.01)
        except tagwire.Timeout:
            comm.irecv(left, 99).cancel()
        for win in (MPI.Win.Create(into, comm=world), MPI.Win.Allocate(into.nbytes, comm=world)):
            win.Fence()
            win.Accumulate([data, 1, strided], right, (0, 1, strided))
            win.Fence()
            win.Lock(right)
            win.Get_accumulate([data, 1, MPI.FLOAT_INT], [data.copy(), 1, MPI.FLOAT_INT], right, 0, MPI.MAXLOC)
            win.Unlock(right)
            win.Free()
    copy = comm.dup()
    copy.revoke()
    copy.shrink()
    sys.setprofile(None)
    print(len(calls) > 100, sorted(under_lock))
"""


@pytest.mark.parametrize("route", ["auto", "zmq", "mixed"])
def test_no_python_function_is_called_under_the_lock(run_job, tmp_path, route):
    assert run_job(PROGRAM, 3, "--trace", tmp_path / "trace.json", transport=route).lines == ["True []"] * 3
