"""Starting and ending, errors and their handlers, and replacing the pickler."""

import json
import marshal
import pickle
import threading

import mpi4py

mpi4py.rc(initialize=False)

import numpy as np  # noqa: E402
from mpi4py import MPI  # noqa: E402
from recording import ERROR_CLASSES, case, error_name, main, outcome  # noqa: E402

RANKS = (2,)

before = MPI.Is_initialized(), MPI.Is_finalized()
comm = MPI.COMM_WORLD
granted = MPI.Init_thread(MPI.THREAD_SERIALIZED)
rank, other = comm.rank, 1 - comm.rank


@case
def initialisation():
    elsewhere = []
    thread = threading.Thread(target=lambda: elsewhere.append(MPI.Is_thread_main()))
    thread.start()
    thread.join()
    return before, granted, MPI.Query_thread(), MPI.Is_initialized(), MPI.Is_thread_main(), elsewhere, outcome(MPI.Init)


@case
def about():
    name, version = MPI.get_vendor()
    kinds = [type(each) for each in (name, version, MPI.Get_library_version(), MPI.Wtime(), mpi4py.get_config())]
    clock = MPI.Wtime() <= MPI.Wtime(), 0 < MPI.Wtick() < 0.01
    return kinds, len(version), clock, MPI.Get_version(), MPI.Get_processor_name(), MPI.Pcontrol(1)


@case
def exceptions():
    error = MPI.Exception(MPI.ERR_RANK)
    return (
        [repr(error), int(error), bool(error), bool(MPI.Exception()), error.args, hash(error), type(error)],
        [error.error_code, error.error_class, error.Get_error_code(), error_name(MPI.Exception(-1))],
        [error == MPI.ERR_RANK, error != MPI.ERR_TAG, error < MPI.ERR_ROOT, error >= error, error == "x"],
        [str(error).split(":")[0], error.error_string == MPI.Get_error_string(MPI.ERR_RANK)],
        [pickle.loads(pickle.dumps(error)) == error, isinstance(error, RuntimeError)],
        {ERROR_CLASSES[code]: MPI.Get_error_string(code).split(":")[0] for code in range(54)},
        ERROR_CLASSES[MPI.Get_error_class(MPI.ERR_REVOKED)],
        [outcome(MPI.Get_error_class, 1000), outcome(MPI.Get_error_string, 1000)],
    )


@case
def added_errors():
    errorclass = MPI.Add_error_class()
    code = MPI.Add_error_code(errorclass)
    MPI.Add_error_string(code, "my own")
    error = MPI.Exception(code)
    last = comm.Get_attr(MPI.LASTUSEDCODE)
    return errorclass > MPI.ERR_LASTCODE, error.error_class == errorclass, str(error), last == code


@case
def error_handlers():
    calls, own = [], comm.Dup()
    inherited = own.Get_errhandler() == MPI.ERRORS_RETURN
    handler = MPI.Comm.Create_errhandler(
        lambda failed, code: calls.append((type(failed), error_name(MPI.Exception(code))))
    )
    own.Set_errhandler(handler)
    same = own.Get_errhandler() == handler
    handler.Free()
    own.Call_errhandler(MPI.ERR_OTHER)
    raised = outcome(own.Send, b"", 99), outcome(own.Dup().Bcast, bytearray(1), 99)
    own.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    return inherited, same, bool(handler), calls, raised, own.Dup().Get_errhandler() == MPI.ERRORS_ARE_FATAL


def objects_in_every_way():
    request = comm.isend([rank], other)
    got = comm.recv(source=other)
    again = comm.irecv(source=other)
    comm.send([got], other)
    return again.wait(), request.wait(), comm.bcast((1, 2)), comm.allgather((rank,)), comm.allreduce([rank])


@case
def replacing_the_pickler():
    results = []
    for functions in [(lambda obj: json.dumps(obj).encode(), lambda data: json.loads(bytes(data))), ()]:
        MPI.pickle.__init__(*functions)
        results.append((objects_in_every_way(), MPI.pickle.PROTOCOL, MPI.pickle.dumps([1])))
    return results


@case
def pickle_options():
    MPI.pickle.PROTOCOL = 2
    status = MPI.Status()
    comm.sendrecv({"a": 1}, other, status=status)
    MPI.pickle.PROTOCOL = None
    own = MPI.Pickle(marshal.dumps, marshal.loads, protocol=2, threshold=10)
    data, buffers = MPI.pickle.dumps_oob([np.arange(3), np.arange(100_000)])
    back = MPI.pickle.loads_oob(data, buffers)
    settings = MPI.pickle.PROTOCOL, MPI.pickle.THRESHOLD, own.PROTOCOL, own.THRESHOLD
    return status.count, settings, own.loads(own.dumps({1})), [len(each) for each in buffers], back[1][-1]


@case
def finalisation():
    calls = []
    keyval = MPI.Comm.Create_keyval(delete_fn=lambda *args: calls.append((args[2], MPI.Is_finalized())))
    MPI.COMM_SELF.Set_attr(keyval, "cleaned up")
    MPI.Finalize()
    return calls, MPI.Is_initialized(), MPI.Is_finalized()


main()
