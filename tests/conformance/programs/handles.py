"""What all MPI objects share: construction, equality, truth, pickling and conversion to integers."""

import copy
import operator
import pickle
import weakref

from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1,)

FAMILIES = ["Comm", "Group", "Info", "Datatype", "Op", "Errhandler", "Request", "Message", "Win", "File"]
CONSTANTS = ["COMM_WORLD", "COMM_SELF", "GROUP_EMPTY", "INFO_ENV", "INT", "SUM", "ERRORS_RETURN", "MESSAGE_NO_PROC"]
CONSTANTS += [f"{family.upper()}_NULL" for family in FAMILIES]


def made():
    world = MPI.COMM_WORLD
    comms = [world.Dup(), world.Create_cart([1]), world.Create_graph([1], [0])]
    others = [world.group, MPI.Info.Create({"a": "b"}), MPI.INT.Create_contiguous(2), MPI.Op.Create(max)]
    return [*comms, *others, world.Recv_init(bytearray(1))]


def round_trip(handle):
    return pickle.loads(pickle.dumps(handle))


@case
def null_handles():
    results = {}
    for family in FAMILIES:
        cls, null = getattr(MPI, family), getattr(MPI, f"{family.upper()}_NULL")
        results[family] = bool(cls()), cls() == null, cls() != null, cls(null) is null, cls().free(), outcome(cls, 1)
    return results


@case
def comparisons():
    handles = [getattr(MPI, name) for name in CONSTANTS] + made() + [MPI.Status()]
    # tagwire's requests can be awaited, and have a hash for the sake of asyncio.gather.
    unhashable = [each for each in handles if not isinstance(each, MPI.Request)]
    return [
        (bool(each), type(each)(each) == each, [each == other for other in handles].count(True), each == 0)
        for each in handles
    ], [outcome(hash, each) for each in unhashable] + [outcome(operator.lt, each, each) for each in handles]


@case
def constants_survive_pickling():
    results = {}
    for name in CONSTANTS:
        constant = getattr(MPI, name)
        twin = round_trip(type(constant)(constant))
        same = [call(constant) is constant for call in (round_trip, copy.copy, copy.deepcopy)]
        results[name] = same, twin == constant, twin is constant, type(twin), weakref.ref(constant)() is constant
    return results


@case
def other_objects_pickle_by_value_or_not_at_all():
    status = MPI.Status()
    status.tag, status.count = 3, 8
    return [outcome(lambda each=each: type(round_trip(each))) for each in made()], round_trip(status)


@case
def markers():
    return [
        (repr(each), round_trip(each) is each, type(each)() == each, type(each))
        for each in (MPI.BOTTOM, MPI.IN_PLACE, MPI.BUFFER_AUTOMATIC)
    ], int(MPI.BOTTOM)


@case
def conversions():
    results = []
    for each in [getattr(MPI, name) for name in CONSTANTS if name != "MESSAGE_NO_PROC"] + made():
        cls = type(each)
        twins = [cls.f2py(each.py2f()), cls.fromhandle(each.handle), cls.fromint(each.toint())]
        results.append(([twin == each for twin in twins], type(twins[1]), MPI._handleof(each) == each.handle))
    return results, outcome(MPI.Comm.fromhandle, 0)


@case
def freeing():
    results = []
    for name in [name for name in CONSTANTS if name != "ERRORS_RETURN"]:  # Open MPI would crash at exit
        constant = getattr(MPI, name)
        twin = type(constant)(constant)
        results.append((constant.free(), twin.free(), bool(constant), bool(twin)))
    return results, [(each.free(), bool(each)) for each in made()], outcome(MPI.SUM.Free)


@case
def subclasses_make_their_own_kind():
    datatype, group, info, op = (type("Mine", (base,), {}) for base in (MPI.Datatype, MPI.Group, MPI.Info, MPI.Op))
    whole = group(MPI.COMM_WORLD.group)
    results = [datatype(MPI.INT).Dup(), datatype(MPI.INT).Create_vector(1, 1, 1), datatype.Create_struct([], [], [])]
    results += [whole.Incl([0]), whole.Dup(), group.Union(whole, whole), info.Create().Dup(), op.Create(max)]
    return [type(each) for each in results]


@case
def constructors_take_keywords():
    constants = {name: getattr(MPI, f"{name.upper()}_NULL") for name in FAMILIES}
    same = [getattr(MPI, name)(**{name.lower(): null}) == null for name, null in constants.items()]
    persistent = MPI.COMM_SELF.Recv_init(bytearray(1))
    return same, outcome(lambda: MPI.Group(comm=None)), outcome(MPI.Grequest, persistent)


@case
def a_subclass_is_made_by_its_own_new():
    class Marked(MPI.Intracomm):
        def __new__(cls, comm=None):
            self = super().__new__(cls, comm)
            self.mark = "new"
            return self

        def __init__(self, comm=None):
            self.mark = "init"

        def Get_rank(self):
            return 7

    comm = Marked(MPI.COMM_WORLD)
    return comm.mark, comm.Dup().mark, comm.rank


@case
def a_subclass_may_have_private_names_of_its_own():
    names = ["_state", "_channel", "_comm", "_send", "_recv", "_run", "_start", "_post", "_fail", "_release", "_fill"]
    names += ["_operation", "_layout", "_shape", "_grid", "_items", "_poll", "_live", "_of", "_Send", "_Barrier"]

    def wrapped(handle):
        mine = type("Mine", (type(handle),), dict.fromkeys(names, "the class's"))(handle)
        for name in names:
            setattr(mine, name, "its own")
        return mine

    comm, status = wrapped(MPI.COMM_SELF.Create_cart([1])), wrapped(MPI.Status())
    datatype, room = wrapped(MPI.BYTE.Create_vector(2, 1, 2)).Commit(), bytearray(2)
    request = wrapped(comm.Irecv(room, 0))
    comm.Send([b"abc", 1, datatype], 0, 4)
    results = [request.Wait(status), status, room, comm.Dup().dims, comm.sendrecv(1, 0), comm.Ibarrier().Wait()]
    return results, {getattr(each, name) for each in (comm, status, datatype, request) for name in names}


@case
def an_overridden_method_is_not_called_by_its_siblings():
    def refuse(*arguments):
        raise AssertionError

    comm = type("Mine", (MPI.Intracomm,), dict.fromkeys(["Dup", "Ibsend", "ibsend", "Free"], refuse))(MPI.COMM_SELF)
    MPI.Attach_buffer(bytearray(4096))
    sent = comm.bsend(1, 0), comm.recv(), comm.Bsend(b"a", 0), comm.Recv(bytearray(1))
    MPI.Detach_buffer()
    return sent, comm.Clone().Disconnect(), comm.Idup()[1].Wait(), type(comm.Dup_with_info(MPI.INFO_NULL))


@case
def requests_convert_to_the_class_that_is_asked():
    persistent, null = MPI.COMM_SELF.Recv_init(bytearray(1)), MPI.REQUEST_NULL.py2f()
    made = [MPI.Request(persistent), MPI.Request.f2py(persistent.py2f()), MPI.Request.fromhandle(persistent.handle)]
    return [type(each) for each in [*made, MPI.Prequest.f2py(null), MPI.Grequest.f2py(null)]]


@case
def a_subclass_follows_a_persistent_request():
    persistent = MPI.COMM_SELF.Recv_init(bytearray(1), 0, 6)
    copy = type("Mine", (MPI.Request,), {})(persistent)
    results = []
    for waiter in copy, persistent:
        persistent.Start()
        results.append(copy.Test())
        MPI.COMM_SELF.Send(b"a", 0, 6)
        results += [waiter.Wait(), bool(waiter), MPI.Request.Waitany([copy, persistent])]
    return results


@case
def a_status_is_c_integers():
    status = MPI.Status()
    memory = status.tomemory()
    status.source, memory[MPI.F_TAG] = True, 9
    refused = [outcome(setattr, status, "tag", value) for value in ("a", None, 2**40)]
    return status, refused, memory[MPI.F_SOURCE], memory.format, memory.nbytes == MPI._sizeof(status)


@case
def arguments_that_must_be_communicators():
    calls = [
        lambda comm: MPI.INT.Pack_size(1, comm),
        lambda comm: MPI.BYTE.Pack(b"a", bytearray(1), 0, comm),
        lambda comm: MPI.BYTE.Unpack(b"a", 0, bytearray(1), comm),
    ]
    results = [outcome(call, comm) for call in calls for comm in (MPI.COMM_SELF, MPI.COMM_NULL, None)]
    return results, outcome(MPI.Message.Iprobe, None), MPI.Comm.Get_parent() is MPI.Comm.Get_parent()


@case
def arguments_out_of_range():
    group = MPI.COMM_SELF.group
    ranges = [outcome(group.Range_incl, [triple]) for triple in ((0, -1, 1), (0, 0, 0))]
    return ranges, [outcome(MPI.Pcontrol, level) for level in (1, 5, None)], outcome(MPI.COMM_SELF.Dup_with_info, None)


main()
