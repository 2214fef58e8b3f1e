"""Arguments, right and wrong, as source text: a call that is made from them is its own reproduction.

The text uses this module's names.
"""

import array  # noqa: F401
import ctypes
import itertools
import mmap
import pickle  # noqa: F401
import tempfile

import numpy as np

import tagwire
from tagwire.mpi import MPI
from tagwire.mpi.util import dtlib, pkl5, pool, sync

MODULES = {"tagwire": tagwire, "MPI": MPI, "dtlib": dtlib, "pkl5": pkl5, "pool": pool, "sync": sync}

W = MPI.COMM_WORLD
PAGE = mmap.PAGESIZE

# Four pages: out of bounds, ordinary, out of bounds, and read-only.
_pages = mmap.mmap(-1, 4 * PAGE, mmap.MAP_PRIVATE)
_first = ctypes.addressof(ctypes.c_char.from_buffer(_pages))
WRITABLE, FORBIDDEN, READ_ONLY = (_first + page * PAGE for page in (1, 2, 3))
for _address, _protection in (_first, 0), (FORBIDDEN, 0), (READ_ONLY, mmap.PROT_READ):
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(_address), ctypes.c_size_t(PAGE), _protection) == 0

kept = {}
"""Objects that one call makes for a later one."""
watched = []
"""Functions that follow the pointers in the arrays of objects which have been handed out."""


def fenced(count=8, code="d", at_start=False):
    """An array that ends, or starts, where the accessible memory does: any overrun is a crash."""
    nbytes = count * np.dtype(code).itemsize
    memory = (ctypes.c_char * nbytes).from_address(WRITABLE if at_start else FORBIDDEN - nbytes)
    ctypes.memset(memory, 0x41, nbytes)
    return np.frombuffer(memory, code)


def objects(dtype="O", count=8):
    made = np.zeros(count, dtype)
    watched.append(made.tolist)
    return made


def strings():
    """NumPy 1 has no StringDType."""
    made = np.array(["long enough to lie outside the array"] * 4, getattr(np.dtypes, "StringDType", np.object_)())
    watched.append(made.tolist)
    return made


def c_objects(base=ctypes.Structure, **attributes):
    fields = [("number", ctypes.c_double), ("object", ctypes.py_object)]
    made = (type("Record", (base,), {"_fields_": fields, **attributes}) * 8)()
    for record in made:
        record.object = "text"
    watched.append(lambda: [repr(record.object) for record in made])
    return made


def after(thing, method, *args):
    getattr(thing, method)(*args)
    return thing


def skipping_init(cls):
    return type("Subclass", (cls,), {"__init__": lambda self: None})()


def nested(depth):
    datatype = MPI.INT.Create_vector(2, 1, 2)
    for _ in range(depth):
        datatype = datatype.Dup()
    return datatype.Commit()


def doubled(times):
    """A few objects that stand for 2**times values."""
    datatype = MPI.SHORT_INT
    for _ in range(times):
        datatype = MPI.Datatype.Create_struct([1, 1], [0, 0], [datatype, datatype])
    return datatype.Commit()


DEEP, VAST = nested(5000), doubled(55)


def at(*addresses):
    return MPI.DOUBLE.Create_hindexed_block(1, addresses).Commit()


def freed_alias():
    memory = MPI.Alloc_mem(1 << 26)
    alias = MPI.buffer.fromaddress(memory.address, 64)
    MPI.Free_mem(memory)
    return alias


def loaded(comm):
    """With a message waiting, so that a receive writes to its buffer instead of blocking."""
    comm.isend(b"A" * 49, 0)  # a pickle of 64 bytes
    return comm


def opened(*view):
    """A file without a name, which has some bytes."""
    with tempfile.NamedTemporaryFile() as named:
        file = MPI.File.Open(W, named.name, MPI.MODE_RDWR)
    file.Write_at(0, bytes(4096))
    file.Set_view(*view)
    return file


def ring():
    return W.Create_dist_graph_adjacent([0], [0])


class Tensor:
    def __init__(self, source):
        self.__dlpack__, self.__dlpack_device__ = source.__dlpack__, source.__dlpack_device__


class DeviceArray:
    def __init__(self, address, count=8, typestr="<f8"):
        self.__cuda_array_interface__ = {"version": 3, "data": (address, False), "shape": (count,), "typestr": typestr}


class Shifty:
    """An integer that is another each time it is asked."""

    def __init__(self, *numbers):
        self._numbers = itertools.cycle(numbers)

    def __index__(self):
        return next(self._numbers)


class Emptying:
    """An integer that empties the list which it is in."""

    def __init__(self, items):
        self._items = items

    def __index__(self):
        self._items.clear()
        return 1


def self_emptying(*items):
    made = list(items)
    made.insert(1, Emptying(made))
    return made


class OwnBase(bytearray):
    base = property(lambda self: self)


def fail(*args, **kwargs):
    raise RuntimeError("a callback failed")


def each(text):
    return [item.strip() for line in text.strip().splitlines() for item in line.split(" | ")]


# No number here, nor any product of them, is a likely address: memory that is mapped cannot be told from the caller's.
INTEGERS = each("""
    -1 | -2 | -3 | 0 | 1 | 2 | 3 | 7 | 8 | 9 | 64 | 65 | 1000 | -1000 | True | 1.5 | float('nan') | float('inf')
    2**31 - 1 | 2**31 | -2**31 - 1 | 2**32 | 2**32 + 1 | 2**61 | 2**61 + 1 | 2**62 | 2**63 - 1 | 2**63 | -2**63 | 2**64
    2**64 + 1 | -2**70 | np.int8(-128) | np.int64(2**62) | np.uint64(2**64 - 1) | np.array(1) | Shifty(0, 2**61)
    Shifty(1, -9) | MPI.UNDEFINED | MPI.IN_PLACE | FORBIDDEN | FORBIDDEN - 4 | READ_ONLY | None
""")
GOOD_BUFFERS = each("fenced() | fenced() | fenced(at_start=True) | fenced(64, 'B') | fenced(1, 'i')")
BUFFERS = GOOD_BUFFERS + each("""
    None | MPI.BOTTOM | MPI.IN_PLACE | MPI.BUFFER_AUTOMATIC | b'' | bytes(64) | bytearray() | bytearray(3) | 'text'
    fenced(0) | fenced(1) | fenced()[::2] | fenced()[::-1] | fenced()[7:] | fenced().reshape(2, 4).T | fenced(8, '>f8')
    fenced(63, 'B')[1:57].view('d') | fenced(4, 'g') | fenced(8, 'M8[s]') | fenced(4, 'd,i') | np.zeros((0, 2**40))
    np.zeros(3, []) | np.float64(1) | np.zeros(()) | np.broadcast_to(0.0, 2**50) | np.ones(20000) | OwnBase(8)
    objects() | objects().reshape(2, 4).T | objects()[::2] | memoryview(objects()) | objects('d,O') | strings()
    objects('d,O')['f0'][:1] | objects('d,O')[['f0']] | objects('d,O')[0] | objects('M8[s],O') | objects('(2,)O,d')
    pickle.PickleBuffer(objects()) | c_objects() | c_objects(ctypes.Union) | c_objects(_pack_=1) | c_objects()[0]
    after(memoryview(bytearray(8)), 'release') | after(mmap.mmap(-1, 64), 'close') | array.array('d', [1] * 8)
    mmap.mmap(-1, 64, prot=mmap.PROT_READ) | MPI.buffer() | after(MPI.Alloc_mem(64), 'release') | freed_alias()
    MPI.buffer.fromaddress(READ_ONLY, 64) | MPI.buffer.fromaddress(FORBIDDEN - 8, 64) | MPI.Status().tomemory()
    Tensor(fenced()) | Tensor(fenced()[::2]) | Tensor(objects()) | DeviceArray(FORBIDDEN) | DeviceArray(READ_ONLY)
    MPI.buffer(bytearray(64)) | memoryview(MPI.buffer.allocate(64)) | MPI.Alloc_mem(64)[8:]
    DeviceArray(FORBIDDEN - 8) | DeviceArray(0) | DeviceArray(WRITABLE, 2**50) | DeviceArray(WRITABLE, 8, '|O')
""")
GOOD_DATATYPES = each("MPI.DOUBLE | MPI.DOUBLE | MPI.BYTE")
DATATYPES = GOOD_DATATYPES + each("""
    MPI.LONG | MPI.WCHAR | MPI.LONG_DOUBLE | MPI.DOUBLE_INT | MPI.DATATYPE_NULL | after(MPI.INT.Dup(), 'Free')
    MPI.INT.Create_vector(2, 1, 2) | MPI.INT.Create_vector(2, 1, 2).Commit() | MPI.INT.Create_vector(3, 1, -2).Commit()
    MPI.INT.Create_contiguous(0).Commit() | MPI.INT.Create_contiguous(2**60).Commit() | DEEP.Dup() | VAST.Dup()
    MPI.INT.Create_vector(2**55, 1, 0).Commit() | MPI.INT.Create_hvector(2, 1, 2**62).Commit()
    MPI.SHORT_INT.Create_contiguous(2**50).Commit() | MPI.INT.Create_resized(0, 0).Commit()
    MPI.INT.Create_resized(0, -4).Commit() | MPI.INT.Create_resized(-2**61, 2**62).Commit()
    MPI.DOUBLE.Create_resized(0, 1).Commit() | at(-8) | at(8) | at(64, 0) | at(2**62) | at(WRITABLE) | at(READ_ONLY)
    at(FORBIDDEN) | at(FORBIDDEN - 4) | at(WRITABLE, READ_ONLY) | at(WRITABLE, FORBIDDEN, READ_ONLY) | 'd' | 'O' | 'zz'
""")
OPS = each("""
    MPI.SUM | MPI.MAXLOC | MPI.BAND | MPI.REPLACE | MPI.OP_NULL | MPI.Op.Create(fail) | tagwire.SUM | tagwire.LAND
    MPI.Op.Create(lambda a, b, t: b.release()) | after(MPI.Op.Create(fail), 'Free') | MPI.Op.Create(lambda a, b, t: a)
""")
GOOD_COMMS = each("loaded(W.Dup()) | loaded(ring())")
COMMS = GOOD_COMMS + each("""
    W | MPI.COMM_SELF | MPI.COMM_NULL | after(W.Dup(), 'Free') | after(W.Dup(), 'Revoke') | W.Create_cart([1], [True])
    W.Create_graph([1], [0]) | MPI.Intercomm(W) | MPI.Cartcomm(W) | MPI.Distgraphcomm(W) | W.Idup()[0] | W.Ishrink()[0]
    pkl5.Intracomm(loaded(W.Dup()))
""")
REQUESTS = each("""
    W.Isend(fenced(), 0) | W.Dup().Irecv(fenced()) | loaded(W.Dup()).Irecv(fenced(1)) | loaded(W.Dup()).irecv()
    W.Ibarrier() | W.Recv_init(fenced()) | after(W.Send_init(fenced(), 0), 'Start') | W.Bcast_init(fenced())
    MPI.REQUEST_NULL | after(W.Dup().irecv(), 'Free') | after(W.Dup().irecv(), 'Cancel') | MPI.Grequest.Start()
    after(MPI.Grequest.Start(fail, fail, fail), 'Complete') | MPI.Prequest(W.Ibarrier()) | MPI.Grequest(W.Ibarrier())
    pkl5.Intracomm(W).isend(1, 0) | MPI.Request(W.Recv_init(fenced()))
""")
NATIVE_COMMS = each("loaded(tagwire.world().dup()) | tagwire.world() | after(tagwire.world().dup(), 'revoke')")
NATIVE_REQUESTS = each("""
    tagwire.world().isend(1, 0) | tagwire.world().dup().irecv() | loaded(tagwire.world().dup()).irecv_into(fenced(1))
    after(tagwire.world().dup().irecv(), 'cancel') | loaded(tagwire.world().dup()).irecv()
""")
GROUPS = each("W.Get_group() | MPI.GROUP_EMPTY | MPI.GROUP_NULL | after(W.Get_group(), 'Free')")
INFOS = each("MPI.INFO_NULL | MPI.Info.Create({'a': 'b'}) | MPI.INFO_ENV | after(MPI.Info.Create(), 'Free')")
STATUSES = each("MPI.Status() | MPI.Status.f2py([-2**31] * MPI.F_STATUS_SIZE)")
FUNCTIONS = each("lambda *a: 0 | lambda *a: a | fail | len | None")
TEXTS = each(r"'a' | 'external32' | '' | b'\xff' | 'a\0b' | '\ud800' | 'x' * 5000 | 'd' | 'O'")

INSTANCES = {
    tagwire.Comm: NATIVE_COMMS[:1] * 6 + NATIVE_COMMS,
    tagwire.Request: NATIVE_REQUESTS,
    tagwire.Message: ["loaded(tagwire.world().dup()).recv()"],
    tagwire.Probe: each("""
        loaded(tagwire.world().dup()).probe(claim=True) | loaded(tagwire.world().dup()).probe()
        after(loaded(tagwire.world().dup()).probe(claim=True), 'recv')
    """),
    MPI.Intracomm: GOOD_COMMS * 20 + COMMS,
    MPI.Distgraphcomm: ["loaded(ring())"] * 6,
    MPI.Cartcomm: ["W.Create_cart([1, 1], [True, False])"] * 3,
    MPI.Graphcomm: ["W.Create_graph([1], [0])"] * 3,
    pkl5.Intracomm: ["pkl5.Intracomm(loaded(W.Dup()))"] * 3,
    MPI.Request: REQUESTS,
    MPI.Prequest: [text for text in REQUESTS if "_init" in text or "Prequest" in text],
    MPI.Grequest: [text for text in REQUESTS if "Grequest" in text],
    MPI.Message: each("""
        loaded(W.Dup()).Mprobe() | loaded(W.Dup()).mprobe() | MPI.MESSAGE_NULL | MPI.MESSAGE_NO_PROC
        after(loaded(W.Dup()).mprobe(), 'recv') | (m := loaded(W.Dup()).mprobe(), MPI.Message(m), m.recv())[1]
    """),
    MPI.Datatype: [text for text in DATATYPES if text[0] != "'"],
    MPI.Op: [text for text in OPS if "MPI" in text],
    MPI.File: each("""
        opened() | opened(3, MPI.BYTE, MPI.BYTE.Create_resized(0, 2).Commit()) | opened(0, MPI.LONG, None, 'external32')
        after(opened(), 'Read_all_begin', fenced()) | (f := opened(), MPI.File(f), f.Close())[1] | MPI.FILE_NULL
    """),
    MPI.Group: GROUPS,
    MPI.Session: each(
        "MPI.Session.Init() | MPI.SESSION_NULL | (s := MPI.Session.Init(), MPI.Session(s), s.Finalize())[1]"
    ),
    MPI.Info: INFOS,
    MPI.Status: STATUSES,
    MPI.Errhandler: ["MPI.ERRORS_RETURN", "MPI.ERRHANDLER_NULL"],
    MPI.buffer: [f"MPI.buffer({text})" for text in BUFFERS],
    MPI.Pickle: ["MPI.Pickle()", "MPI.Pickle(pickle.dumps, lambda data: data)"],
    MPI.Exception: ["MPI.Exception(MPI.ERR_ARG)"],
    MPI.Win: each("""
        after(MPI.Win.Create(fenced(), 8), 'Lock_all') | after(MPI.Win.Create(fenced(at_start=True)), 'Fence')
        after(MPI.Win.Allocate(64, 8), 'Lock', 0) | after(after(MPI.Win.Create_dynamic(), 'Attach', fenced()), 'Fence')
        MPI.Win.Allocate_shared(64) | after(MPI.Win.Allocate(8), 'Post', W.group) | after(MPI.Win.Create(None), 'Fence')
        (w := MPI.Win.Allocate(8), MPI.Win(w), w.Free())[1] | MPI.WIN_NULL
    """),
    sync.Sequential: ["sync.Sequential(W)"],
    sync.Counter: ["sync.Counter(comm=W)"],
    sync.Mutex: ["sync.Mutex(comm=W)"],
    sync.Semaphore: ["sync.Semaphore(comm=W)"],
    sync.Condition: ["after(sync.Condition(comm=W), 'acquire')"],
    pool.ThreadPool: ["pool.ThreadPool(1)"] * 3,
    pool.ApplyResult: ["pool.ThreadPool(1).apply_async(int)"],
}
"""Ways to get an object of a class, besides those that work for any class."""

ODDITIES = each("""
    None | ... | NotImplemented | object() | int | [] | () | {} | {'a': 1} | [[]] | [None] | [None] * 3 | {0} | 1j
    slice(None) | slice(2, 2**70) | slice(None, None, -1) | range(2**60) | iter([0]) | map(fail, [0]) | [(0, 0, 1)]
    [(0, 2**62, 1)] | self_emptying(0, 0) | np.dtype('d,O') | np.dtype(('d', (2, 0))) | np.dtype('i,(2,3)d')
""")
