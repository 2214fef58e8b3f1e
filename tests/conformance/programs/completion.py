"""Requests: every wait and test, cancelling, freeing, and persistent and generalized requests."""

import numpy as np
from mpi4py import MPI
from recording import ERROR_CLASSES, case, main, outcome

RANKS = (2,)
FOUR = np.ones(4)

comm = MPI.COMM_WORLD
rank, other = comm.rank, 1 - comm.rank
Request = MPI.Request
SEVERAL = [verb + which for verb in ("Wait", "Test", "wait", "test") for which in ("any", "all", "some")]


@case
def null_requests():
    status = MPI.Status()
    status.source, status.tag = 5, 6
    lists = [[], [Request(), MPI.REQUEST_NULL], (comm.Send_init(b"", 0),)]
    return (
        [getattr(Request(), name)(status) for name in ("Wait", "Test", "Get_status", "wait", "test", "get_status")],
        status,
        {name: [getattr(Request, name)(requests) for requests in lists] for name in SEVERAL},
        [outcome(Request().Cancel), outcome(Request().Free), Request().free()],
        [outcome(Request.Waitall, [None]), outcome(Request.Waitall, iter([])), outcome(Request.Waitany, [3])],
    )


@case
def nothing_has_finished():
    requests = [comm.irecv(tag=1), Request(), comm.irecv(tag=2)]
    tests = {name: getattr(Request, name)(requests) for name in SEVERAL if name.lower().startswith("test")}
    alone = requests[0].Test(), requests[0].test(), requests[0].Get_status()
    comm.Barrier()
    comm.send("one", other, 1)
    comm.send("two", other, 2)
    return tests, alone, Request.waitall(requests), [bool(request) for request in requests]


@case
def one_of_several_has_finished():
    results = {}
    for name in SEVERAL:
        if name.endswith("all"):
            continue
        requests = [comm.irecv(source=other, tag=tag) for tag in range(3)]
        comm.send(name, other, 1)
        while not requests[1].Get_status():
            pass
        statuses = [MPI.Status()]
        answer = getattr(Request, name)(requests, statuses[0] if name.endswith("any") else statuses)
        results[name] = answer, statuses, [bool(request) for request in requests]
        comm.Barrier()
        comm.send(0, other, 0)
        comm.send(2, other, 2)
        Request.Waitall(requests)
    return results


@case
def all_have_finished():
    results = {}
    for name in ("Waitall", "Testall", "waitall", "testall"):
        into, statuses = np.zeros(3), []
        requests = [comm.irecv(source=other, tag=1), Request(), comm.Irecv(into, other, 2)]
        comm.send("object", other, 1)
        comm.Send(np.ones(2), other, 2)
        while not (requests[0].Get_status() and requests[2].Get_status()):
            pass
        results[name] = getattr(Request, name)(requests, statuses), statuses, into, requests == [Request()] * 3
    return results


@case
def one_of_several_fails():
    comm.Isend(FOUR, other, 1).Free()
    comm.Isend(FOUR, other, 2).Free()
    comm.Probe(other, 2)
    statuses = []
    requests = [comm.Irecv(np.zeros(4), other, 1), comm.Irecv(np.zeros(1), other, 2)]
    return outcome(Request.Waitall, requests, statuses), [ERROR_CLASSES[status.error] for status in statuses]


@case
def cancelling():
    statuses = [MPI.Status() for _ in range(3)]
    requests = [comm.Irecv(np.zeros(1), other, 7), comm.irecv(tag=7)]
    requests[0].Cancel()
    requests[1].cancel()
    values = requests[0].Wait(statuses[0]), requests[1].wait(statuses[1])
    comm.Barrier()
    late, sending = comm.irecv(tag=7), comm.isend("kept", other, 7)
    while not late.Get_status():
        pass
    late.Cancel()
    sending.Cancel()
    return values, late.wait(statuses[2]), [status.Is_cancelled() for status in statuses], sending.Wait()


@case
def a_freed_request_carries_on():
    data, into = np.arange(6.0), np.zeros(6)
    gaps = MPI.DOUBLE.Create_vector(3, 1, 2).Commit()
    requests = [comm.Irecv([into, 1, gaps], other, 1), comm.Isend(data[:3], other, 1)]
    for request in requests:
        request.Free()
    comm.sendrecv(None, other, 2, None, other, 2)
    while not into[4]:
        comm.Iprobe()
    return [bool(request) for request in requests], into


@case
def persistent():
    MPI.Attach_buffer(bytearray(1 << 12))
    results = []
    for mode in ("Send_init", "Ssend_init", "Bsend_init", "Rsend_init"):
        data, into, status = np.zeros(4, "i"), np.zeros(4, "i"), MPI.Status()
        gaps = MPI.INT.Create_vector(2, 1, 2).Commit()
        sending, receiving = getattr(comm, mode)([data, 1, gaps], other, 3), comm.Recv_init([into, 1, gaps], other, 3)
        gaps.Free()
        for step in range(3):
            data[:] = step + rank
            receiving.Start()
            comm.Barrier()
            MPI.Prequest.Startall([sending])
            MPI.Prequest(receiving).Wait(status)
            MPI.Prequest.Waitall([sending, receiving])
            results.append((into.copy(), MPI.Status(status), bool(sending), type(sending)))
        sending.Free()
        receiving.free()
        results.append((bool(sending), receiving == MPI.REQUEST_NULL))
    MPI.Detach_buffer()
    return results


@case
def a_persistent_receive_outlives_a_cancel():
    into, status = np.zeros(1), MPI.Status()
    request = comm.Recv_init(into, other, 4)
    request.Start()
    request.Cancel()
    request.Wait(status)
    comm.Barrier()
    request.Start()
    comm.Send(np.ones(1), other, 4)
    return status.cancelled, request.Wait(status), status, into, outcome(MPI.Prequest, comm.isend(0, MPI.PROC_NULL))


@case
def a_plain_copy_follows_a_persistent_request():
    into = np.zeros(1)
    request = comm.Recv_init(into, other, 5)
    copy, seen = Request(request), []
    for value in (1.0, 2.0):
        request.Start()
        comm.Send(np.array([value]), other, 5)
        seen.append((copy.Wait(), bool(copy), into[0]))
    return seen, outcome(MPI.Prequest.Startall, [Request()]), outcome(Request.Waitall, [request], [None])


@case
def a_generalized_request_freed_early():
    calls = []
    request = MPI.Grequest.Start(free_fn=lambda: calls.append("freed"))
    copy = MPI.Grequest(request)
    request.Free()
    calls.append("completing")
    copy.Complete()
    return calls


@case
def generalized():
    calls, status = [], MPI.Status()

    def query(answer, label, extra):
        answer.source, answer.tag = 1, 2
        answer.Set_elements(MPI.INT, 3)
        calls.append(("query", label, extra))

    def free(label, extra):
        calls.append(("free", label, extra))

    def cancel(completed, label, extra):
        calls.append(("cancel", completed))

    request = MPI.Grequest.Start(query, free, cancel, args=("label",), kwargs={"extra": 1})
    early = request.Test()
    request.Cancel()
    request.Complete()
    request.Wait(status)
    bare = MPI.Grequest.Start()
    bare.complete({"result": 1})
    return early, calls, status, bool(request), bare.wait()


@case
def status_objects():
    status = MPI.Status()
    fresh = MPI.Status(status)
    status.Set_source(1)
    status.Set_tag(2)
    status.Set_error(MPI.ERR_RANK)
    status.Set_cancelled(True)
    status.Set_elements(MPI.INT, 3)
    pair = MPI.INT.Create_contiguous(2).Commit()
    mixed = MPI.Datatype.Create_struct([1, 1], [0, 8], [MPI.INT, MPI.DOUBLE]).Commit()
    counts = [(status.Get_count(t), status.Get_elements(t)) for t in (MPI.BYTE, MPI.INT, MPI.DOUBLE, pair, mixed)]
    fields = status.py2f()
    same = MPI.Status.f2py(fields) == status, MPI.Status(status) == status, fresh != status
    return fresh, status, status.Get_error(), counts, same, [fields[i] for i in (MPI.F_SOURCE, MPI.F_TAG, MPI.F_ERROR)]


main()
