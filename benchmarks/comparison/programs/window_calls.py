"""The calls of windows and of mpi4py.util.sync, in the format of call_table.py.

`allocated`, `created`, `shared` and `dynamic` are windows under `Lock_all`. Those named `idle_...` have no open epoch.
"""

from contextlib import contextmanager

SIZES = {"8 B": 8, "1 KiB": 1 << 10, "64 KiB": 64 << 10, "2 MiB": 2 << 20}
STRIDED = ("short vector", "long vector", "subarray")
FLAVORS = ("allocated", "created")


def _statements(text):
    return [(line.strip(), line.strip()) for line in text.strip().splitlines()]


def _accesses():
    for win in FLAVORS:
        for label, size in SIZES.items():
            a, b = f"given[{size}]", f"taken[{size}]"
            calls = {"Put": a, "Get": b, "Accumulate": a, "Get_accumulate": f"{a}, {b}"}
            for call, buffers in calls.items():
                yield f"{call} and Flush, {win}, {label}", f"{win}.{call}({buffers}, peer); {win}.Flush(peer)"
                if label in ("8 B", "64 KiB"):
                    request = f"R{call.lower()}"
                    statement = f"{win}.{request}({buffers}, peer).Wait(); {win}.Flush(peer)"
                    yield f"{request}, Wait and Flush, {win}, {label}", statement
        for name in STRIDED:
            layout = f"1, types['{name}']"
            for call, buffer in {"Put": "a_cube", "Get": "b_cube", "Accumulate": "a_cube"}.items():
                statement = f"{win}.{call}([{buffer}, {layout}], peer, (0, {layout})); {win}.Flush(peer)"
                yield f"{call} and Flush, {win}, {name} type", statement
        for label, statement in {
            "Put from contiguous to strided": "{0}.Put(a_square, peer, (0, 1, vector))",
            "Put from strided to contiguous": "{0}.Put([line, 1, vector], peer, (0, 16, MPI.DOUBLE))",
            "32 times Put": "[{0}.Put(a, peer, n) for n in range(32)]",
            "32 times Accumulate": "[{0}.Accumulate(a, peer, n) for n in range(32)]",
            "Accumulate with MAX": "{0}.Accumulate(a_square, peer, 0, MPI.MAX)",
            "Accumulate with REPLACE": "{0}.Accumulate(a_square, peer, 0, MPI.REPLACE)",
            "Fetch_and_op": "{0}.Fetch_and_op(one, old, peer)",
            "Fetch_and_op with NO_OP": "{0}.Fetch_and_op(one, old, peer, 0, MPI.NO_OP)",
            "Compare_and_swap": "{0}.Compare_and_swap(one, one, old, peer)",
        }.items():
            yield f"{label} and Flush, {win}", f"{statement.format(win)}; {win}.Flush(peer)"
        yield f"Put to itself and Flush, {win}", f"{win}.Put(a, rank); {win}.Flush(rank)"
    for win, place in {"shared": "0", "dynamic": "attached"}.items():
        for call, buffers in {"Put": "a", "Get": "b", "Fetch_and_op": "one, old"}.items():
            yield f"{call} and Flush, {win}, 8 B", f"{win}.{call}({buffers}, peer, {place}); {win}.Flush(peer)"


def _epochs():
    for flavor in FLAVORS:
        for label, statement in {
            "Fence": "{idle}.Fence()",
            "Put between fences, 8 B": "{idle}.Fence(); {idle}.Put(a, peer); {idle}.Fence()",
            "Put between fences, 64 KiB": "{idle}.Fence(); {idle}.Put(given[65536], peer); {idle}.Fence()",
            "Post, Start, Put, Complete and Wait": "{opened}; {idle}.Put(a, peer); {idle}.Complete(); {idle}.Wait()",
            "Post, Start, Complete and Test": "{opened}; {idle}.Complete(); until({idle}.Test)",
            "Lock, Put and Unlock": "{idle}.Lock(peer); {idle}.Put(a, peer); {idle}.Unlock(peer)",
            "Shared Lock, Get and Unlock": "{idle}.Lock(peer, SHARED); {idle}.Get(b, peer); {idle}.Unlock(peer)",
            "Contended Lock, Put and Unlock": "{idle}.Lock(0); {idle}.Put(a, 0); {idle}.Unlock(0)",
            "Lock_all, Put and Unlock_all": "{idle}.Lock_all(); {idle}.Put(a, peer); {idle}.Unlock_all()",
            "Put and Flush_all": "{held}.Put(a, peer); {held}.Flush_all()",
            "Get and Flush_local": "{held}.Get(b, peer); {held}.Flush_local(peer)",
            "Get and Flush_local_all": "{held}.Get(b, peer); {held}.Flush_local_all()",
            "Sync": "{held}.Sync()",
        }.items():
            idle = f"idle_{flavor}"
            opened = f"{idle}.Post(other); {idle}.Start(other)"
            yield f"{label}, {flavor}", statement.format(idle=idle, held=flavor, opened=opened)


def _windows():
    return _statements("""
        Win.Create(spare, comm=comm).Free()
        Win.Allocate(64, comm=comm).Free()
        Win.Allocate(2 << 20, comm=comm).Free()
        Win.Allocate_shared(64, comm=comm).Free()
        Win.Create_dynamic(comm=comm).free()
        dynamic.Attach(spare); dynamic.Detach(spare)
        shared.Shared_query(peer)
        allocated.tomemory()
        allocated.attrs; allocated.flavor; allocated.model
        allocated.Get_attr(MPI.WIN_SIZE)
        allocated.Set_attr(win_key, 1); allocated.Get_attr(win_key); allocated.Delete_attr(win_key)
        Win.Free_keyval(Win.Create_keyval())
        allocated.Get_group().Free(); allocated.group_size; allocated.group_rank
        idle_created.Set_info(info); idle_created.Get_info().Free()
        allocated.Set_name('table'); allocated.Get_name()
        allocated.Set_errhandler(MPI.ERRORS_RETURN); allocated.Get_errhandler().Free()
        allocated.Call_errhandler(MPI.ERR_OTHER)
        Win.f2py(allocated.py2f()); Win.fromhandle(allocated.handle); Win.fromint(allocated.toint())
    """)


def _sync():
    yield from _statements("""
        sync.Counter(comm=comm).free()
        sync.Mutex(comm=comm).free()
        sync.Condition(comm=comm).free()
        sync.Semaphore(comm=comm).free()
        with sync.Sequential(comm): pass
        counter.next()
        mutex.acquire(); mutex.release()
        mutex.acquire(False) and mutex.release()
        mutex.locked(); mutex.count()
        with condition: condition.notify()
        with condition: condition.notify_all()
        semaphore.acquire(); semaphore.release()
        semaphore.acquire(False) and semaphore.release()
    """)
    for tool in ("mutex", "semaphore"):
        yield f"with {tool}, uncontended", "pass", f"with {tool}: pass"
    turn = "condition.wait_for(lambda: turns.next(0) % 2 == rank); turns.next(); condition.notify()"
    yield "Taking turns with condition.wait_for and notify", f"with condition: {turn}"


GROUPS = {"accesses": _accesses, "epochs": _epochs, "windows": _windows, "sync": _sync}


@contextmanager
def fixtures(group):
    """The names that these statements need, besides those of calls.py."""
    # The table is also read where there is no mpi4py.
    import numpy as np
    from mpi4py import MPI
    from mpi4py.util import sync

    comm, room = MPI.COMM_WORLD, max(SIZES.values())
    if group == "sync":
        kinds = {"mutex": sync.Mutex, "condition": sync.Condition, "semaphore": sync.Semaphore}
        tools = {name: kind(comm=comm) for name, kind in kinds.items()}
        tools |= {name: sync.Counter(comm=comm) for name in ("counter", "turns")}
        yield tools | {"sync": sync}
        for tool in tools.values():
            tool.free()
        return
    makers = {
        "allocated": lambda: MPI.Win.Allocate(room, 8, comm=comm),
        "created": lambda: MPI.Win.Create(np.zeros(room // 8), 8, comm=comm),
        "shared": lambda: MPI.Win.Allocate_shared(room, 8, comm=comm),
        "dynamic": lambda: MPI.Win.Create_dynamic(comm=comm),
    }
    held = {name: make() for name, make in makers.items()}
    idle = {f"idle_{name}": makers[name]() for name in FLAVORS}
    for win in (held | idle).values():
        np.frombuffer(win.tomemory(), "B").fill(0)  # What was there might be a denormal number, and slow to add.
    region = np.zeros(8)
    held["dynamic"].Attach(region)
    names = {
        "Win": MPI.Win,
        "SHARED": MPI.LOCK_SHARED,
        "attached": comm.allgather(MPI.Get_address(region))[1 - comm.rank],
        "given": {size: np.ones(size // 8) for size in SIZES.values()},
        "taken": {size: np.ones(size // 8) for size in SIZES.values()},
        "one": np.ones(1, "q"),
        "old": np.ones(1, "q"),
        "other": comm.group.Excl([comm.rank]),
        "win_key": MPI.Win.Create_keyval(),
    }
    for win in held.values():
        win.Lock_all()
    yield names | held | idle
    for win in held.values():
        win.Unlock_all()
    for win in (held | idle).values():
        win.Free()
