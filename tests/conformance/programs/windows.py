"""Making windows of every flavor, and what they know of themselves."""

import pickle

import numpy as np
from exposing import Exposed, each_flavor, freeing, host, ints, numbered, rank, right, size, world
from mpi4py import MPI
from recording import case, main, named, outcome

RANKS = (1, 4)
FLAVORS = ("WIN_FLAVOR_CREATE", "WIN_FLAVOR_ALLOCATE", "WIN_FLAVOR_DYNAMIC", "WIN_FLAVOR_SHARED")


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


main()
