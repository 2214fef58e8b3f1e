"""Sessions, and communicators from their groups. The first cases run before Init."""

import mpi4py
import numpy as np

mpi4py.rc.initialize = False
mpi4py.rc.finalize = True

from mpi4py import MPI  # noqa: E402
from recording import case, main, outcome  # noqa: E402

RANKS = (1, 4)
ROUTES = ("auto", "zmq", "mixed")

session = MPI.Session.Init()
everyone = session.Create_group("mpi://WORLD")
rank, size = everyone.rank, everyone.size


def before_init(function):
    result = function()
    result_of = lambda: result  # noqa: E731
    result_of.__name__ = function.__name__
    return case(result_of)


@before_init
def process_sets():
    names = [session.Get_nth_pset(number) for number in range(session.Get_num_psets())]
    groups = [MPI.Group.Create_from_session_pset(session, name) for name in names[:2]]
    sizes = [session.Get_pset_info(name)["mpi_size"] for name in names[:2]]
    return MPI.Is_initialized(), names[:2], sizes, [(group.rank, group.size) for group in groups]


@before_init
def a_communicator_of_all():
    comm = MPI.Intracomm.Create_from_group(everyone, "all")
    total = np.zeros(2)
    comm.Allreduce(np.full(2, rank + 1.0), total)
    half, ring = comm.Split(rank % 2), comm.Create_cart([size], [True])
    passed = ring.sendrecv(rank, ring.Shift(0, 1)[1])
    found = comm.rank, comm.name, total, half.allgather(rank), passed, comm.Get_attr(MPI.TAG_UB) >= 32767
    for each in half, ring, comm:
        each.Free()
    return found


@before_init
def one_tag_twice_and_parts_of_the_world():
    groups = [everyone, everyone, everyone.Incl(range(rank % 2, size, 2)), session.Create_group("mpi://SELF")]
    comms = [MPI.Intracomm.Create_from_group(group) for group in groups]
    sends = [comm.isend(number, comm.rank) for number, comm in enumerate(comms)]
    found = [(comm.recv(), comm.allgather(rank)) for comm in reversed(comms)], MPI.Request.waitall(sends)
    for comm in comms:
        comm.Free()
    return found


@before_init
def an_inter_communicator():
    if size == 1:
        return None
    own, other = (everyone.Incl(range(parity, size, 2)) for parity in (rank % 2, 1 - rank % 2))
    comm = MPI.Intercomm.Create_from_groups(own, 0, other, 0, "halves")
    found = comm.rank, comm.remote_size, comm.allgather(rank)
    comm.Free()
    return found


@case
def groups_are_those_of_the_world():
    return everyone.Compare(MPI.COMM_WORLD.group) == MPI.IDENT, everyone.Translate_ranks(None, MPI.COMM_WORLD.group)


@case
def a_second_session():
    class Own(MPI.Session):
        pass

    other = Own.Init(MPI.Info.Create({"thread_level": "MPI_THREAD_SERIALIZED"}), MPI.ERRORS_RETURN)
    found = type(other), other == session, other.Get_info()["thread_level"], other.Get_errhandler() == MPI.ERRORS_RETURN
    same = MPI.Session.f2py(other.py2f()) == other
    other.Finalize()
    return found, same, other == MPI.SESSION_NULL, bool(session)


@case
def error_handlers():
    calls = []
    handler = MPI.Session.Create_errhandler(lambda given, code: calls.append((given == session, code == MPI.ERR_OTHER)))
    session.Set_errhandler(handler)
    session.Call_errhandler(MPI.ERR_OTHER)
    session.Set_errhandler(MPI.ERRORS_RETURN)
    return calls


@case
def refusals():
    return [
        outcome(session.Create_group, "nowhere"),
        outcome(session.Get_pset_info, "nowhere"),
        outcome(session.Get_nth_pset, 99),
        outcome(MPI.SESSION_NULL.Get_num_psets),
        outcome(MPI.Group.Create_from_session_pset, MPI.COMM_WORLD, "mpi://WORLD"),
    ]


@case
def sizes_of_types():
    fortran = MPI.Get_abi_fortran_info()
    return MPI.Get_abi_info().items(), fortran.keys(), fortran.items()[:4]


MPI.Init()
main()
session.Finalize()
