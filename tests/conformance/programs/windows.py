"""One-sided communication: every flavor of window, every access and every kind of epoch."""

import pickle
import zlib
from contextlib import contextmanager
from functools import partial

import numpy as np
from mpi4py import MPI
from recording import case, main, named, outcome

RANKS = (1, 4)
ROUTES = ("auto", "zmq", "mixed")

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
right, left = (rank + 1) % size, (rank - 1) % size
FLAVORS = ("WIN_FLAVOR_CREATE", "WIN_FLAVOR_ALLOCATE", "WIN_FLAVOR_DYNAMIC", "WIN_FLAVOR_SHARED")


def ints(*values):
    return np.array(values, "i")


def numbered(count=8, dtype="i"):
    return (100 * rank + np.arange(count)).astype(dtype)


class Exposed:
    """A window that holds a copy of `values`, with displacements that count items whatever its flavor."""

    def __init__(self, flavor, values, comm=world):
        self.comm, self.starts, self.scale = comm, [0] * comm.size, 1
        if flavor == "created":
            self.cells = values.copy()
            self.win = MPI.Win.Create(self.cells.view("B"), values.itemsize, comm=comm)
        elif flavor == "dynamic":
            self.cells, self.win = values.copy(), MPI.Win.Create_dynamic(comm=comm)
            self.win.Attach(self.cells.view("B"))
            self.starts, self.scale = comm.allgather(self.cells.ctypes.data), values.itemsize
        else:
            make = MPI.Win.Allocate if flavor == "allocated" else MPI.Win.Allocate_shared
            self.win = make(values.nbytes, values.itemsize, comm=comm)
            self.cells = np.frombuffer(self.win.tomemory(), values.dtype)
            with self.lock(comm.rank):
                self.cells[:] = values
        comm.Barrier()

    def at(self, target, index):
        return self.starts[target] + index * self.scale

    @contextmanager
    def lock(self, target, *how):
        self.win.Lock(target, *how)
        try:
            yield self.win
        finally:
            self.win.Unlock(target)

    def contents(self):
        """This rank's memory, once all ranks have finished their accesses."""
        self.comm.Barrier()
        with self.lock(self.comm.rank, MPI.LOCK_SHARED):
            values = self.cells.copy()
        self.comm.Barrier()
        return values

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.comm.Barrier()
        if self.win.flavor == MPI.WIN_FLAVOR_DYNAMIC:
            self.win.Detach(self.cells.view("B"))
        self.win.Free()


def each_flavor(function):
    """A case for each flavor that can span workers. The function is given what makes an `Exposed` from values."""
    for flavor in ("created", "allocated", "dynamic"):
        run = partial(function, partial(Exposed, flavor))
        run.__name__ = f"{function.__name__}_{flavor}"
        case(run)


@contextmanager
def freeing(handle):
    try:
        yield handle
    finally:
        handle.Free()


def host():
    """Its size depends on how the job is laid out, so what is recorded must not."""
    return freeing(world.Split_type(MPI.COMM_TYPE_SHARED))


def group_of(*ranks):
    with freeing(world.group) as everyone:
        return freeing(everyone.Incl(sorted(set(ranks))))


# Making windows, and what they know of themselves


@each_flavor
def predefined_attributes(expose):
    with expose(numbered(3 + rank)) as e:
        win, memory = e.win, e.win.tomemory()
        base, length, unit = (win.Get_attr(key) for key in (MPI.WIN_BASE, MPI.WIN_SIZE, MPI.WIN_DISP_UNIT))
        return {
            "attrs": (base == e.cells.ctypes.data, base == 0, length, unit, win.attrs == (base, length, unit)),
            "flavor": named([win.flavor, win.Get_attr(MPI.WIN_CREATE_FLAVOR), win.Get_attr(MPI.WIN_FLAVOR)], *FLAVORS),
            "model": named([win.model, win.Get_attr(MPI.WIN_MODEL)], "WIN_UNIFIED", "WIN_SEPARATE"),
            "memory": (type(memory), len(memory), memory.readonly, memory.address == base, memory.obj is win),
        }


@case
def a_window_is_a_buffer():
    with Exposed("allocated", numbered(2)) as e, memoryview(e.win) as view:
        return view.format, view.shape, view.readonly, view.tobytes(), np.frombuffer(e.win, "i").copy()


@case
def memory_of_every_kind():
    results = []
    for memory in (None, MPI.BOTTOM, bytearray(), bytearray(5), np.zeros((2, 3), order="F"), MPI.buffer.allocate(7)):
        with freeing(MPI.Win.Create(memory, comm=world)) as win:
            results.append((win.attrs[1:], len(win.tomemory())))
    return results


@case
def only_one_rank_has_memory():
    results = []
    for win in (
        MPI.Win.Allocate(4 * size * (rank == size - 1), 4, comm=world),
        MPI.Win.Create(np.zeros(size, "i") if rank == size - 1 else None, 4, comm=world),
    ):
        mine = ints(rank + 10)
        win.Fence()
        win.Put(mine, size - 1, rank)
        win.Fence()
        results.append(bytes(win.tomemory()))
        win.Free()
    return results


@case
def memory_is_held_while_it_is_exposed():
    memory = bytearray(8)
    with freeing(MPI.Win.Create(memory, comm=world)):
        results = [outcome(memory.append, 0)]
    results.append(outcome(memory.append, 0))
    with freeing(MPI.Win.Create_dynamic(comm=world)) as win:
        win.Attach(memory)
        results.append(outcome(memory.append, 0))
        win.Detach(memory)
        return results, outcome(memory.append, 0)


@case
def bad_arguments_of_constructors():
    return [
        outcome(MPI.Win.Create, b"read only"),
        outcome(MPI.Win.Create, np.zeros(4)[::2]),
        outcome(MPI.Win.Create, [bytearray(4), MPI.INT]),
        outcome(MPI.Win.Create, bytearray(4), 0),
        outcome(MPI.Win.Allocate, -1),
        outcome(MPI.Win.Allocate, 8, -1),
        outcome(MPI.Win.Allocate, 8, info=None),
        outcome(MPI.Win.Allocate, 8, comm=MPI.COMM_NULL),
        outcome(MPI.Win.Allocate_shared, -1),
    ]


@case
def the_default_communicator_is_self_and_subclasses_are_kept():
    class Mine(MPI.Win):
        pass

    results = []
    for win in (Mine.Create(bytearray(1)), Mine.Allocate(1), Mine.Allocate_shared(1), Mine.Create_dynamic()):
        results.append((type(win), win.group_size, win.group_rank, win.attrs[1:], named(win.flavor, *FLAVORS)))
        win.Free()
    return results


@case
def a_window_outlives_its_communicator():
    with freeing(world.Split(rank % 2, -rank)) as comm:
        win, place, count = MPI.Win.Allocate(4, 4, comm=comm), comm.rank, comm.size
    mine = ints(rank)
    with freeing(win), freeing(win.Get_group()) as group, freeing(win.group) as same, freeing(world.group) as everyone:
        win.Fence()
        win.Put(mine, (place + 1) % count)
        win.Fence()
        members = group.Translate_ranks(None, everyone)
        return members, group.Compare(same) == MPI.IDENT, win.group_size, win.group_rank, bytes(win.tomemory())


@case
def names():
    with Exposed("allocated", numbered()) as e:
        results = [e.win.Get_name(), MPI.WIN_NULL.name]
        e.win.Set_name(f"table {rank}")
        results.append(e.win.name)
        e.win.name = "other"
        return results, e.win.Get_name(), outcome(e.win.Set_name, 3)


@case
def hints():
    """Which hints are kept is up to each MPI. None of them may change a result."""
    given = {"no_locks": "true", "accumulate_ordering": "none", "same_size": "true", "same_disp_unit": "true", "x": "y"}
    with freeing(MPI.Info.Create(given)) as info, freeing(MPI.Win.Allocate(4, 4, info, world)) as win:
        win.Set_info(info)
        win.info = info
        mine = ints(rank)
        win.Fence()
        win.Put(mine, right)
        win.Fence()
        with freeing(win.Get_info()) as used, freeing(win.info) as again:
            return type(used), bool(used), dict(used) == dict(again), bytes(win.tomemory())


@case
def attributes():
    log, value = [], ["value"]
    key = MPI.Win.Create_keyval(
        lambda *_: log.append("copied"), lambda win, keyval, old: log.append((type(win), keyval == key, old))
    )
    raw = MPI.Win.Create_keyval(nopython=True)
    with Exposed("allocated", numbered()) as e:
        win = e.win
        log.append(win.Get_attr(key))
        win.Set_attr(key, value)
        log.append((win.Get_attr(key) is value, MPI.Win(win).Get_attr(key) is value))
        win.Set_attr(key, "second")
        win.Delete_attr(key)
        log.append(win.Get_attr(key))
        win.Set_attr(key, "deleted by Free")
        win.Set_attr(raw, 7)
        log += [win.Get_attr(raw), outcome(win.Get_attr, MPI.KEYVAL_INVALID)]
    return log, [MPI.Win.Free_keyval(each) == MPI.KEYVAL_INVALID for each in (key, raw)]


@case
def error_handlers():
    log = []
    with Exposed("allocated", numbered()) as e:
        win = e.win
        log += [win.Get_errhandler() == MPI.ERRORS_RETURN, win.Call_errhandler(MPI.ERR_OTHER)]
        handler = MPI.Win.Create_errhandler(
            lambda given, code: log.append((given == win, named(MPI.Get_error_class(code), "ERR_OTHER", "ERR_RANK")))
        )
        win.Set_errhandler(handler)
        with freeing(win.Get_errhandler()) as current:
            log.append(current == handler)
        handler.Free()
        win.Call_errhandler(MPI.ERR_OTHER)
        outcome(win.Lock, size)  # MPIs differ in whether a call still fails once its handler has returned.
        win.Set_errhandler(MPI.ERRORS_RETURN)
        with freeing(MPI.Comm.Create_errhandler(print)) as foreign:
            log.append(outcome(win.Set_errhandler, foreign))
    return log


@case
def handles():
    win, other = MPI.Win.Allocate(8, comm=world), MPI.Win.Allocate(8, comm=world)
    twins = [MPI.Win(win), MPI.Win.fromhandle(win.handle), MPI.Win.f2py(win.py2f()), MPI.Win.fromint(win.toint())]
    results = [[(twin == win, twin == other, twin.attrs == win.attrs) for twin in twins], bool(win)]
    results += [outcome(hash, win), outcome(pickle.dumps, win), win.Free(), other.free(), other.free()]
    return results, bool(win), win == other == MPI.WIN_NULL


@case
def null_windows():
    null = MPI.Win()
    calls = [null.Free, null.Fence, null.tomemory, null.Get_group, null.Get_info, null.Lock_all, null.Sync]
    properties = [outcome(getattr, null, name) for name in ("attrs", "flavor", "model", "group_size")]
    return [outcome(call) for call in calls], properties, outcome(memoryview, null)


# Shared and dynamic windows


def _check_shared_layout(info, lengths):
    with host() as comm, freeing(MPI.Win.Allocate_shared(lengths(comm.rank), comm.rank + 1, info, comm)) as win:
        filled = [each for each in range(comm.size) if lengths(each)]
        parts = {each: win.Shared_query(each) for each in range(comm.size)}
        win.Lock_all()
        win.tomemory()[: lengths(comm.rank)] = bytes([comm.rank + 1]) * lengths(comm.rank)
        win.Sync()
        comm.Barrier()
        win.Sync()
        for each in filled:
            memory, unit = parts[each]
            assert (unit, memory.readonly) == (each + 1, False)
            assert bytes(memory[: lengths(each)]) == bytes([each + 1]) * lengths(each)
        win.Unlock_all()
        assert all(len(parts[each][0]) == 0 for each in parts if each not in filled)
        if filled:
            first = win.Shared_query(MPI.PROC_NULL)[0]
            assert first.address == parts[filled[0]][0].address
        if not info:
            for each in filled:
                assert len(parts[each][0]) == lengths(each)
                assert parts[each][0].address == first.address + sum(map(lengths, range(each)))
        return type(parts[0][0]), named(win.flavor, *FLAVORS), outcome(win.Shared_query, comm.size)


@case
def layouts_of_shared_windows():
    lengths = [lambda r: 5 + r, lambda r: 4099 * r, lambda r: 24 * (r == 0), lambda r: 0]
    with freeing(MPI.Info.Create({"alloc_shared_noncontig": "true"})) as apart:
        return [_check_shared_layout(info, each) for info in (MPI.INFO_NULL, apart) for each in lengths]


@case
def one_array_for_the_ranks_of_a_host():
    with host() as comm, freeing(MPI.Win.Allocate_shared(8000 * (comm.rank == 0), 8, comm=comm)) as win:
        table = np.ndarray(1000, "d", win.Shared_query(0)[0])
        win.Fence()
        table[comm.rank :: comm.size] = np.arange(1000)[comm.rank :: comm.size] ** 2
        win.Fence()
        return table.sum(), table[-3:].copy()


@case
def accesses_and_loads_meet_in_a_shared_window():
    with host() as comm, Exposed("shared", ints(0, 0, 5), comm) as e:
        target, seven, one, old = (comm.rank + 1) % comm.size, ints(7), ints(1), ints(-1)
        with e.lock(target) as win:
            win.Put(seven, target, 0)
            win.Accumulate(seven, target, 1)
            win.Fetch_and_op(one, old, target, 2)
        own = e.contents()
        return own, old, np.frombuffer(e.win.Shared_query(target)[0], "i").copy()


@case
def regions_come_and_go_in_a_dynamic_window():
    results = []
    with freeing(MPI.Win.Create_dynamic(comm=world)) as win:
        results += [outcome(win.Shared_query, 0), outcome(win.Attach, b"read only"), outcome(win.Attach, None)]
        for turn in range(3):
            regions = [np.zeros(length, "q") for length in (2, 40, 20_000)]
            for region in regions:
                win.Attach(region)
            addresses = world.allgather([MPI.Get_address(region) for region in regions])[right]
            values = np.array([turn, rank + 1], "q")
            win.Fence()
            for address, region in zip(addresses, regions, strict=True):
                win.Put(values, right, MPI.Aint_add(address, region.nbytes - 16))
            win.Fence()
            for region in regions[turn:] + regions[:turn]:
                win.Detach(region)
            results.append([(region[-2:], region.sum()) for region in regions])
    return results


# Accesses


@case
def forms_of_a_target():
    results = []
    with freeing(MPI.INT.Create_vector(2, 1, 3).Commit()) as gapped:
        forms = [None, 2, np.int64(3), (), (4,), [5], (1, 2), (2, 2, MPI.INT), [3, 2, "i"], (1, 1, gapped)]
        for form in forms:
            with Exposed("allocated", numbered()) as e:
                got, values = ints(0, 0), ints(-1, -2)
                with e.lock(right) as win:
                    win.Get(got, right, form)
                    win.Flush(right)
                    win.Put(origin=values, target_rank=right, target=form)
                    win.Flush(right)
                    win.Accumulate(values, right, target=form)
                results.append((got, e.contents()))
    return results


@case
def each_rank_has_its_own_displacement_unit():
    with freeing(MPI.Win.Create(cells := np.zeros(64, "B"), 1 + 3 * rank, comm=world)) as win:
        mine = np.full(1, rank + 1, "B")
        win.Fence()
        for target in range(size):
            win.Put(mine, target, rank + 1)
        win.Fence()
        return cells


@each_flavor
def no_process_and_no_data(expose):
    with expose(numbered()) as e:
        one, result, nobody = ints(1), ints(-1), MPI.PROC_NULL
        with e.lock(right) as win:
            win.Put(one, nobody)
            win.Put(None, nobody)
            win.Get(result, nobody)
            win.Accumulate(one, nobody)
            win.Get_accumulate(one, result, nobody)
            win.Get_accumulate(None, None, nobody)
            requests = [win.Rput(one, nobody), win.Rget(result, nobody), win.Raccumulate(one, nobody)]
            MPI.Request.Waitall([*requests, win.Rget_accumulate(one, result, nobody)])
            win.Put([one, 0], right, e.at(right, 0))
            win.Get([result, 0], right, e.at(right, 0))
            win.Accumulate([one, 0], right, e.at(right, 0))
            win.Rput([one, 0], right, e.at(right, 0)).Wait()
        return result, e.contents()


@case
def bad_arguments_of_accesses():
    one, two, result, real = ints(1), ints(1, 2), ints(0), np.zeros(1, "f")
    with (
        Exposed("allocated", numbered()) as e,
        freeing(MPI.INT.Create_contiguous(1)) as uncommitted,
        freeing(MPI.Op.Create(print, True)) as own_op,
    ):
        with e.lock(right) as win:
            targets = ["a", 2.0, -1, (0, -1), (0, MPI.INT), (0, 1, MPI.DATATYPE_NULL), (0, 1, uncommitted)]
            results = {
                "targets": [outcome(win.Put, one, right, each) for each in [*targets, (0, 1, MPI.INT, 0)]],
                "ranks": [outcome(call, one, size) for call in (win.Put, win.Get, win.Accumulate, win.Rput)],
                "buffers": [outcome(win.Put, None, right), outcome(win.Get, b"1234", right)],
                "ops": [outcome(win.Accumulate, one, right, op=op) for op in (MPI.NO_OP, MPI.OP_NULL, own_op)],
                "Fetch_and_op": [
                    outcome(win.Fetch_and_op, *buffers, right) for buffers in ((two, result), (one, two), (one, real))
                ],
                "Compare_and_swap": [
                    outcome(win.Compare_and_swap, *buffers, right)
                    for buffers in ((two, one, result), (one, two, result), (one, real, result), (one, one, real))
                ],
            }
        return results, e.contents()


def _layouts():
    """Datatypes that each select 12 of at most 64 ints, with their counts."""
    base = MPI.INT
    with freeing(base.Create_vector(2, 1, 2)) as pair:
        made = [
            (1, base.Create_contiguous(12)),
            (2, base.Create_vector(3, 2, 5)),
            (1, base.Create_hvector(4, 3, 40)),
            (1, base.Create_indexed([5, 0, 3, 4], [20, 9, 1, 40])),
            (3, base.Create_indexed_block(2, [3, 0])),
            (12, base.Create_resized(0, 12)),
            (1, base.Create_subarray((8, 8), (3, 4), (2, 1))),
            (1, base.Create_subarray((8, 8), (3, 4), (2, 1), MPI.ORDER_FORTRAN)),
            (1, base.Create_darray(2, 1, [24], [MPI.DISTRIBUTE_CYCLIC], [3], [2])),
            (2, MPI.Datatype.Create_struct([2, 2], [4, 32], [base, pair])),
        ]
    return [(12, base.Dup())] + [(count, datatype.Commit()) for count, datatype in made]


@each_flavor
def derived_datatypes_on_both_sides(expose):
    layouts, results = _layouts(), []
    pairs = [(origin, target) for origin in layouts for target in layouts]
    values = numbered(64) + 1000
    for call in ("Put", "Get", "Accumulate", "Get_accumulate"):
        with expose(numbered(64 * len(pairs))) as e:
            got = np.zeros((len(pairs), 64), "i")
            with e.lock(right) as win:
                for index, (origin, target) in enumerate(pairs):
                    buffers = {"Get": [[got[index], *origin]]}.get(call, [[values, *origin]])
                    if call == "Get_accumulate":
                        buffers.append([got[index], *layouts[index * 7 % len(layouts)]])
                    getattr(win, call)(*buffers, right, (e.at(right, 64 * index), *target))
            rows = zip(got, e.contents().reshape(-1, 64), strict=True)
            results.append([zlib.crc32(np.concatenate(row)) for row in rows])
    for _, datatype in layouts:
        datatype.Free()
    return results


@each_flavor
def records_and_types_freed_before_the_epoch_ends(expose):
    dtype = np.dtype([("id", "h"), ("skipped", "h"), ("mass", "d")], align=True)
    records, got = np.zeros(3, dtype), np.zeros(3, dtype)
    records[:] = [(rank + n, 9, n / 2) for n in range(3)]
    with expose(np.zeros(8, dtype)) as e:
        for call, buffer in ((e.win.Put, records), (e.win.Get, got)):
            e.win.Fence()
            with freeing(MPI.Datatype.Create_struct([1, 1], [0, 8], [MPI.SHORT, MPI.DOUBLE]).Commit()) as record:
                call([buffer, 3, record], right, e.at(right, 2))
            e.win.Fence(MPI.MODE_NOSUCCEED)
        return got.tolist(), e.contents().tolist()


@case
def an_origin_at_an_absolute_address():
    values = numbered(3) + 50
    absolute = MPI.INT.Create_hindexed([3], [MPI.Get_address(values)]).Commit()
    with freeing(absolute), Exposed("allocated", numbered()) as e:
        with e.lock(right) as win:
            win.Put([MPI.BOTTOM, 1, absolute], right, (2, 3, MPI.INT))
        return e.contents()


ARITHMETIC, ORDER, LOGIC, BITS = ["SUM", "PROD"], ["MIN", "MAX"], ["LAND", "LOR", "LXOR"], ["BAND", "BOR", "BXOR"]
INTEGERS = ["SIGNED_CHAR", "SHORT", "INT", "LONG", "LONG_LONG", "UNSIGNED_CHAR", "UNSIGNED_SHORT", "UNSIGNED"]
INTEGERS += ["UNSIGNED_LONG", "UNSIGNED_LONG_LONG", *(f"{u}INT{bits}_T" for u in ("", "U") for bits in (8, 16, 32, 64))]
OPS_BY_TYPE = {
    **dict.fromkeys(INTEGERS, ARITHMETIC + ORDER + LOGIC + BITS),
    **dict.fromkeys(["AINT", "OFFSET", "COUNT"], ARITHMETIC + ORDER + BITS),
    **dict.fromkeys(["FLOAT", "DOUBLE", "LONG_DOUBLE"], ARITHMETIC + ORDER),
    **dict.fromkeys(["C_FLOAT_COMPLEX", "C_DOUBLE_COMPLEX", "C_LONG_DOUBLE_COMPLEX"], ARITHMETIC),
    "C_BOOL": LOGIC,
    "BYTE": BITS,
}


@each_flavor
def every_op_on_every_type(expose):
    results = {}
    with expose(np.zeros(1024, "B")) as e:
        for name, ops in OPS_BY_TYPE.items():
            datatype = getattr(MPI, name)
            start, values = (np.array(row).astype(datatype.tocode()) for row in ([0, 3, 6, 0, 5], [2, 0, 7, 0, 1]))
            if start.dtype.kind in "ifc" and name != "OFFSET":  # Open MPI compares offsets as if unsigned.
                values[2] *= -1
            if start.dtype.kind == "c":
                start += 2j
            places = [e.at(right, 256 * n) for n in range(3)]
            for op_name in [*ops, "REPLACE", "NO_OP"]:
                op, got = getattr(MPI, op_name), np.zeros((5, 5), start.dtype)
                with e.lock(right) as win:
                    for place in places:
                        win.Put([start, datatype], right, place)
                    win.Flush(right)
                    if op != MPI.NO_OP:
                        win.Accumulate([values, datatype], right, places[0], op)
                    win.Get_accumulate([values, datatype], [got[3], datatype], right, places[1], op)
                    win.Fetch_and_op([values[:1], datatype], [got[4, :1], datatype], right, places[2], op)
                    win.Flush(right)
                    for row, place in zip(got, places, strict=False):
                        win.Get([row, datatype], right, place)
                results[f"{op_name} of {name}"] = got
    return results


@case
def extremes_with_their_locations():
    """Open MPI crashes on pairs with padding, unless the window is allocated."""
    results = {}
    for name, code in {"TWOINT": "i", "FLOAT_INT": "f", "DOUBLE_INT": "d", "LONG_INT": "l", "SHORT_INT": "h"}.items():
        dtype, datatype = np.dtype([("value", code), ("index", "i")], align=True), getattr(MPI, name)
        mine = np.array([(rank, rank), (-rank, rank), (2, rank + 5), (rank % 2, 9 - rank)], dtype)
        for flavor in ["allocated"] + ["created", "dynamic"] * (datatype.size == datatype.extent):
            with Exposed(flavor, np.array([(1, 7)] * 8, dtype)) as e:
                with e.lock(0) as win:
                    win.Accumulate([mine, datatype], 0, e.at(0, 0), MPI.MINLOC)
                    win.Accumulate([mine, datatype], 0, e.at(0, 4), MPI.MAXLOC)
                results[f"{name}, {flavor}"] = e.contents().tolist()
    return results


@each_flavor
def compare_and_swap_on_every_type(expose):
    results = {}
    with expose(np.zeros(2, "q")) as e:
        for name in [*INTEGERS, "AINT", "OFFSET", "COUNT", "C_BOOL", "BYTE"]:
            datatype, place = getattr(MPI, name), e.at(right, 1)
            zero, one = ([np.full(1, value, datatype.tocode()), datatype] for value in (0, 1))
            old = np.zeros((4, 1), datatype.tocode())
            with e.lock(right) as win:
                for row, (new, expected) in zip(old, [(one, one), (one, zero), (zero, zero), (zero, one)], strict=True):
                    win.Compare_and_swap(new, expected, [row, datatype], right, place)
                    win.Flush(right)
            results[name] = old
        return results, e.contents()


@each_flavor
def an_atomic_read_needs_no_origin(expose):
    with expose(numbered()) as e:
        got = ints(0, 0, 0)
        with e.lock(right, MPI.LOCK_SHARED) as win:
            win.Get_accumulate([None, 0, MPI.INT], got, right, (e.at(right, 2), 3, MPI.INT), MPI.NO_OP)
        return got, e.contents()


@each_flavor
def accumulates_of_one_origin_keep_their_order(expose):
    """Large and small ones alternate, since they may travel differently."""
    with expose(np.zeros(60_000, "i")) as e:
        rows = [np.full(60_000 if turn % 3 == 0 else 2, turn + 1, "i") for turn in range(11)]
        seen, place = np.zeros((len(rows), 2), "i"), e.at(right, 0)
        with e.lock(right, MPI.LOCK_SHARED) as win:
            for row, got in zip(rows, seen, strict=True):
                win.Accumulate(row, right, place, MPI.REPLACE)
                win.Get_accumulate([None, 0, MPI.INT], got, right, (place, 2, MPI.INT), MPI.NO_OP)
        return seen, e.contents()[[0, 1, 2, -1]]


@each_flavor
def large_transfers(expose):
    count = 400_003
    with expose(numbered(2 * count, "d")) as e, freeing(MPI.DOUBLE.Create_vector(3000, 100, 200).Commit()) as gapped:
        results, values = [], numbered(count, "d") * 3
        for length, layout in ((count, ()), (300_000, (1, gapped))):
            got, old = np.zeros((2, length))
            target = (e.at(right, 1), *layout)
            with e.lock(right) as win:
                win.Accumulate(values[:length], right, target)
                win.Get_accumulate(values[:length], old, right, target)
                win.Flush(right)
                win.Get(got, right, target)
                win.Flush(right)
                win.Put(values[:length], right, target)
            results.append([zlib.crc32(each) for each in (got, old, e.contents())])
        return results


@each_flavor
def request_forms(expose):
    with expose(numbered()) as e:
        values, got, old = ints(-1, -2), ints(0, 0), ints(0, 0)
        with e.lock(right) as win:
            requests = [
                win.Rput(values, right, e.at(right, 0)),
                win.Rget(got, right, e.at(right, 2)),
                win.Raccumulate(values, right, e.at(right, 4), MPI.PROD),
                win.Rget_accumulate(values, old, right, e.at(right, 6)),
            ]
            kinds = [type(request) for request in requests]
            requests[1].Wait()
            early = got.copy()
            while not requests[3].Test():
                pass
            early_old = old.copy()
            MPI.Request.Waitall([*requests, world.Ibarrier()])
            values[:] = 0  # The requests are complete, so this no longer reaches the target.
        return kinds, [bool(request) for request in requests], early, early_old, e.contents()


# Epochs


@each_flavor
def fences(expose):
    with expose(numbered(size + 2)) as e:
        win, mine, got = e.win, ints(rank + 1), np.zeros((size, 1), "i")
        win.Fence(MPI.MODE_NOPRECEDE)
        for target in range(size):
            win.Put(mine, target, e.at(target, rank))
            win.Accumulate(mine, target, e.at(target, size))
        win.Fence(MPI.MODE_NOSTORE)
        after_puts = e.cells.copy()
        e.cells[-1] = -rank
        win.Fence(assertion=MPI.MODE_NOPUT)
        for target in range(size):
            win.Get(got[target], target, e.at(target, size + 1))
        win.Fence(MPI.MODE_NOSTORE | MPI.MODE_NOSUCCEED)
        return after_puts, got


@each_flavor
def post_start_complete_wait(expose):
    results = []
    with expose(numbered(4)) as e, group_of(left) as origins, group_of(right) as targets:
        win = e.win
        # In an allocated window, Open MPI's Wait never returns after MODE_NOCHECK.
        for turn in range(4 if win.flavor == MPI.WIN_FLAVOR_ALLOCATE else 6):
            promise, mine, got = MPI.MODE_NOCHECK * (turn >= 4), ints(10 * turn + rank), ints(0)
            win.Post(origins, promise)
            if promise:
                world.Barrier()
            win.Start(targets, promise)
            win.Put(mine, right, e.at(right, turn % 2))
            win.Get(got, right, e.at(right, 1 - turn % 2))
            win.Complete()
            if turn % 2:
                while not win.Test():
                    pass
            else:
                results.append(win.Wait())
            results.append((got, e.cells.copy()))
    return results


@each_flavor
def one_target_of_many_origins_some_of_them_idle(expose):
    with expose(numbered(2)) as e, group_of(*range(size)) as everyone, group_of(0) as first:
        win, mine = e.win, ints(rank + 1)
        win.Post(everyone if rank == 0 else MPI.GROUP_EMPTY)
        win.Start(first)
        if rank != 2:
            win.Accumulate(mine, 0, e.at(0, 1))
        win.Complete()
        win.Wait()
        result = e.cells.copy()
        win.Start(MPI.GROUP_EMPTY)
        win.Complete()
        return result


@each_flavor
def exclusive_locks_exclude(expose):
    """A reader with a shared lock never sees half of a writer's update."""
    with expose(ints(0, 0)) as e:
        pair, torn = ints(0, 0), 0
        for _ in range(10):
            with e.lock(0) as win:
                win.Get(pair, 0, e.at(0, 0))
                win.Flush(0)
                pair += 1
                for index in (0, 1):
                    win.Put(pair[index : index + 1], 0, e.at(0, index))
                    win.Flush(0)
            with e.lock(0, MPI.LOCK_SHARED) as win:
                win.Get(pair, 0, e.at(0, 0))
            torn += int(pair[0] != pair[1])
        return torn, e.contents()


@each_flavor
def shared_locks_are_held_together(expose):
    with expose(numbered()) as e:
        got = np.zeros((size, 1), "i")
        for target in range(size):
            e.win.Lock(target, lock_type=MPI.LOCK_SHARED)
            e.win.Get(got[target], target, e.at(target, rank))
            e.win.Flush(target)
        world.Barrier()
        for target in range(size):
            e.win.Unlock(target)
        return got


@each_flavor
def every_flush(expose):
    results = []
    with expose(numbered(4)) as e:
        win = e.win
        for promise in (0, MPI.MODE_NOCHECK):
            win.Lock_all(promise)
            flushes = [partial(win.Flush, right), win.Flush_all, partial(win.Flush_local, right), win.Flush_local_all]
            for index, flush in enumerate(flushes):
                value, got = ints(1000 * bool(promise) + 10 * index + rank), ints(0)
                win.Put(value, right, e.at(right, index))
                flush()
                value[:] = -1
                if index >= 2:
                    win.Flush(right)
                world.Barrier()
                win.Sync()
                win.Get(got, left, e.at(left, index))
                win.Flush_local(left)
                results.append((e.cells[index], got[0]))
            win.Unlock_all()
            world.Barrier()
    return results


@each_flavor
def a_rank_is_its_own_target(expose):
    with expose(numbered()) as e:
        values, got = ints(-5, -6), np.zeros((4, 1), "i")
        with e.lock(rank, MPI.LOCK_EXCLUSIVE, MPI.MODE_NOCHECK) as win:
            win.Put(values, rank, e.at(rank, 0))
            win.Get(got[0], rank, e.at(rank, 2))
            win.Accumulate(values, rank, e.at(rank, 3), MPI.MIN)
            win.Get_accumulate(values[:1], got[1], rank, e.at(rank, 5))
            win.Fetch_and_op(values[:1], got[2], rank, e.at(rank, 6), MPI.REPLACE)
            expected = ints(100 * rank + 7)
            win.Compare_and_swap(values[1:], expected, got[3], rank, e.at(rank, 7))
        return got, e.contents()


@each_flavor
def tickets_are_unique_and_one_rank_wins_a_swap(expose):
    with expose(ints(0, -1)) as e:
        tickets, one, me, nobody, old = np.zeros((25, 1), "i"), ints(1), ints(rank), ints(-1), ints(0)
        with e.lock(0, MPI.LOCK_SHARED) as win:
            for ticket in tickets:
                win.Fetch_and_op(one, ticket, 0, e.at(0, 0))
            win.Compare_and_swap(me, nobody, old, 0, e.at(0, 1))
        total, winner = world.bcast(e.contents())
        mine = tickets.ravel().tolist()
        return total, mine == sorted(mine), sorted(world.allreduce(mine)), old[0] == (-1 if rank == winner else winner)


@case
def two_windows_have_separate_epochs():
    with Exposed("allocated", numbered(2)) as first, Exposed("created", numbered(2)) as second:
        got = ints(0, 0)
        first.win.Fence()
        with second.lock(right) as win:
            win.Get(got, right)
        first.win.Put(got[:1], left, 1)
        first.win.Fence(MPI.MODE_NOSUCCEED)
        return first.contents(), second.contents()


@case
def calls_in_the_wrong_epoch():
    """Only those that every MPI refuses."""
    with Exposed("allocated", numbered(), MPI.COMM_SELF) as e, group_of(rank) as me:
        win = e.win
        results = [outcome(win.Unlock, 0), *map(outcome, (win.Unlock_all, win.Complete, win.Wait, win.Test))]
        results.append(outcome(win.Lock, 1))
        with e.lock(0, MPI.LOCK_SHARED):
            results += [outcome(win.Lock, 0, MPI.LOCK_SHARED), outcome(win.Lock_all)]
        win.Lock_all()
        results += [outcome(win.Lock_all), outcome(win.Lock, 0, MPI.LOCK_SHARED)]
        win.Unlock_all()
        win.Post(me)
        win.Start(me)
        results += [outcome(win.Post, me), outcome(win.Start, me), win.Test()]
        win.Complete()
        return results, win.Wait()


main()
