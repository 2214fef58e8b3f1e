"""Random accesses in random epochs. Every rank also works out, with NumPy alone, what each access must give."""

import zlib
from dataclasses import dataclass

import numpy as np
from mpi4py import MPI
from recording import main, seeded

RANKS = (2, 5)
ROUTES = ("auto", "zmq", "mixed")

world = MPI.COMM_WORLD
REAL_OPS = {"SUM": np.add, "MAX": np.maximum, "MIN": np.minimum}
INTEGER_OPS = REAL_OPS | {"BAND": np.bitwise_and, "BOR": np.bitwise_or, "BXOR": np.bitwise_xor, "LXOR": np.logical_xor}
OTHER_OPS = {"REPLACE": lambda old, new: new, "NO_OP": lambda old, new: old}


@dataclass
class Layout:
    """`count` of the datatype that `make` derives from a basic one, and the items that they select."""

    count: int
    make: object
    items: np.ndarray

    @property
    def span(self):
        return int(self.items.max()) + 1


def draw_layout(rng, blocks, length):
    total, stride = blocks * length, length + rng.randrange(3)
    starts = [block * stride for block in range(blocks)]
    kind = rng.choice(["basic", "basic", "contiguous", "vector", "hvector", "indexed", "subarray", "resized"])
    if kind == "basic" or (kind == "resized" and total > 300):  # Open MPI makes a round trip for each piece.
        return Layout(total, lambda base: base, np.arange(total))
    if kind == "contiguous":
        return Layout(blocks, lambda base: base.Create_contiguous(length), np.arange(total))
    if kind == "resized":
        return Layout(total, lambda base: base.Create_resized(0, 2 * base.size), 2 * np.arange(total))
    if kind == "indexed":
        rng.shuffle(starts)
    makers = {
        "vector": lambda base: base.Create_vector(blocks, length, stride),
        "hvector": lambda base: base.Create_hvector(blocks, length, stride * base.size),
        "indexed": lambda base: base.Create_indexed_block(length, starts),
        "subarray": lambda base: base.Create_subarray((blocks, stride), (blocks, length), (0, 0)),
    }
    return Layout(1, makers[kind], np.add.outer(starts, np.arange(length)).ravel())


@dataclass
class Access:
    call: str
    origin: int
    target: int
    start: int
    layout: Layout
    sent: list
    """Arrays with their layouts."""
    received: tuple | None
    expected: np.ndarray | None
    op: str | None
    wants_request: bool


class Trial:
    """A window, and a model of all ranks' memory. The ranks of a window draw the same numbers."""

    def __init__(self, rng, cells):
        self.rng, self.numbers = rng, np.random.default_rng(rng.randrange(1 << 30))
        self.dtype = np.dtype(rng.choice("hiiqQfd"))
        self.base = MPI.Datatype.fromcode(self.dtype.char)
        self.flavor = rng.choice(["created", "allocated", "dynamic", "shared"])
        if self.flavor == "shared":
            self.comm = world.Split_type(MPI.COMM_TYPE_SHARED)
        else:
            self.comm = world.Split(0, rng.sample(range(world.size), world.size)[world.rank])
        comm, self.ranks = self.comm, range(self.comm.size)
        self.model = [self.values(cells + 8 * rng.randrange(4)) for _ in self.ranks]
        self.units = [rng.choice([1, 2, self.dtype.itemsize]) for _ in self.ranks]
        self.addresses, own, unit = [0] * comm.size, self.model[comm.rank], self.units[comm.rank]
        if self.flavor == "created":
            self.cells = own.copy()
            self.win = MPI.Win.Create(self.cells, unit, comm=comm)
        elif self.flavor == "dynamic":
            self.cells, self.win = own.copy(), MPI.Win.Create_dynamic(comm=comm)
            self.win.Attach(self.cells)
            self.addresses, self.units = comm.allgather(MPI.Get_address(self.cells)), [1] * comm.size
        else:
            make = MPI.Win.Allocate if self.flavor == "allocated" else MPI.Win.Allocate_shared
            self.win = make(own.nbytes, unit, comm=comm)
            self.cells = np.frombuffer(self.win.tomemory(), self.dtype)
            self.win.Lock(comm.rank)
            self.cells[:] = own
            self.win.Unlock(comm.rank)
        comm.Barrier()

    def values(self, count):
        """Small and whole, so that sums are exact in any order."""
        return self.numbers.integers(0, 8, count).astype(self.dtype)

    def at(self, target, index):
        return self.addresses[target] + index * self.dtype.itemsize // self.units[target]

    def verify(self):
        self.comm.Barrier()
        self.win.Lock(self.comm.rank, MPI.LOCK_SHARED)
        own = self.cells.copy()
        self.win.Unlock(self.comm.rank)
        self.comm.Barrier()
        return own

    def finish(self, results):
        """What to record. A shared window's ranks depend on how the job is laid out, so only its verdict counts."""
        if self.flavor == "dynamic":
            self.win.Detach(self.cells)
        self.win.Free()
        self.comm.Free()
        wrong = [name for name, actual, expected in results if not np.array_equal(actual, expected)]
        assert not wrong, f"in a {self.flavor} window of {self.dtype}, these differ from the model: {wrong}"
        return self.flavor, None if self.flavor == "shared" else [zlib.crc32(actual) for _, actual, _ in results]

    def access(self, call, origin, target, start, layout, shape, op=None):
        """Draws the origin's side of an access, and applies the access to the model."""
        rng, memory, places = self.rng, self.model[target], start + layout.items
        old, single = memory[places], call in ("Fetch_and_op", "Compare_and_swap")
        sent, received, expected = [], None, None
        if call != "Get":
            source = layout if single else draw_layout(rng, *shape)
            sent.append((self.values(source.span), source))
            new = sent[0][0][source.items]
            if call == "Compare_and_swap":
                sent.append((old + rng.randrange(2), layout))
                new = np.where(sent[1][0] == old, new, old)
            memory[places] = (INTEGER_OPS | OTHER_OPS)[op or "REPLACE"](old, new)
        if call not in ("Put", "Accumulate"):
            sink = layout if single else draw_layout(rng, *shape)
            received = (self.values(sink.span), sink)
            expected = received[0].copy()
            expected[sink.items] = old
        wants_request = not single and rng.random() < 0.3
        return Access(call, origin, target, start, layout, sent, received, expected, op, wants_request)

    def draw_accesses(self, target):
        """Cuts the target's memory into zones, each used in one way, so that no two accesses conflict."""
        rng, room, start = self.rng, len(self.model[target]), 0
        ops = list(REAL_OPS if self.dtype.kind == "f" else INTEGER_OPS)
        for _ in range(rng.randrange(8)):
            use = rng.choice(["put", "columns", "get", "combine", "sequence", "fetch", "swap"])
            shape = rng.choice([1, 2, 7, 40]), rng.choice([1, 3, max(1, room // 400), max(1, room // 90)])
            layout = draw_layout(rng, *shape)
            one, some = rng.choice(self.ranks), rng.choices(self.ranks, k=rng.randint(1, 4))
            if use in ("fetch", "swap"):
                shape, layout = (1, 1), Layout(1, lambda base: base, np.arange(1))
            elif use == "columns":
                shape, width = (shape[0], 1), len(some)
                layout = Layout(
                    1,
                    lambda base, n=shape[0], width=width: base.Create_vector(n, 1, width),
                    width * np.arange(shape[0]),
                )
            end = start + layout.span + (len(some) - 1) * (use == "columns")
            if end > room:
                continue
            where, op = (target, start, layout, shape), rng.choice(ops)
            if use == "put":
                yield self.access("Put", one, *where)
            elif use == "columns":
                for column, origin in enumerate(some):
                    yield self.access("Put", origin, target, start + column, layout, shape)
            elif use == "get":
                yield from (self.access("Get", origin, *where) for origin in some)
            elif use == "combine":
                yield from (self.access("Accumulate", origin, *where, op) for origin in some)
            elif use == "swap" and self.dtype.kind != "f":
                yield self.access("Compare_and_swap", one, *where)
            else:  # MPI keeps the order of one origin's accumulates.
                op, fetch = rng.choice([op, "REPLACE"]), "Get_accumulate" if use == "sequence" else "Fetch_and_op"
                for call, how in rng.choices([("Accumulate", op), (fetch, op), (fetch, "NO_OP")], k=3):
                    yield self.access(call, one, *where, how)
            start = end + rng.randrange(2)

    def issue(self, accesses, passive=False):
        requests = []
        for access in accesses:
            buffers = access.sent + [access.received] * bool(access.received)
            types = [layout.make(self.base) for layout in (*(layout for _, layout in buffers), access.layout)]
            derived = [datatype.Commit() for datatype in types if not datatype.is_predefined]
            specs = [[array, layout.count, each] for (array, layout), each in zip(buffers, types, strict=False)]
            target = self.at(access.target, access.start)
            if access.call not in ("Fetch_and_op", "Compare_and_swap"):
                target = (target, access.layout.count, types[-1])
            arguments = [*specs, access.target, target, *([getattr(MPI, access.op)] if access.op else [])]
            if passive and access.wants_request:
                requests.append(getattr(self.win, f"R{access.call.lower()}")(*arguments))
            else:
                getattr(self.win, access.call)(*arguments)
            for datatype in derived:
                datatype.Free()
        MPI.Request.Waitall(requests)


def fence(trial, accesses, mine):
    trial.win.Fence(trial.rng.choice([0, MPI.MODE_NOPRECEDE]))
    trial.issue(mine)
    trial.win.Fence(MPI.MODE_NOSUCCEED)


def post_and_start(trial, accesses, mine):
    rng, win, me, group = trial.rng, trial.win, trial.comm.rank, trial.comm.group
    edges = {(each.origin, each.target) for each in accesses} | {tuple(rng.choices(trial.ranks, k=2))}
    origins = group.Incl(sorted(origin for origin, target in edges if target == me))
    targets = group.Incl(sorted(target for origin, target in edges if origin == me))
    win.Post(origins)
    win.Start(targets)
    trial.issue(mine)
    win.Complete()
    if rng.random() < 0.7:
        win.Wait()
    else:
        while not win.Test():
            pass
    for each in (origins, targets, group):
        each.free()


def lock_each(trial, accesses, mine):
    kinds = [trial.rng.choices([MPI.LOCK_SHARED, MPI.LOCK_EXCLUSIVE], k=trial.comm.size) for _ in trial.ranks]
    for target, kind in enumerate(kinds[trial.comm.rank]):
        trial.win.Lock(target, kind)
        trial.issue([each for each in mine if each.target == target], passive=True)
        trial.win.Unlock(target)


def lock_all(trial, accesses, mine):
    win, flush = trial.win, trial.rng.choice(["Flush", "Flush_local", "Flush_all", "Flush_local_all"])
    win.Lock_all(trial.rng.choice([0, MPI.MODE_NOCHECK]))
    for index, access in enumerate(mine):
        trial.issue([access], passive=True)
        if index % 3 == 0:
            getattr(win, flush)(*[] if flush.endswith("all") else [access.target])
    win.Unlock_all()


@seeded
def epochs(rng):
    trial, results = Trial(rng, rng.choice([64, 2000, 2000, 120_000])), []
    for turn in range(4):
        accesses = [access for target in trial.ranks for access in trial.draw_accesses(target)]
        mine = [access for access in accesses if access.origin == trial.comm.rank]
        epoch = rng.choice([fence, post_and_start, lock_each, lock_all])
        epoch(trial, accesses, mine)
        name = f"{epoch.__name__} {turn}"
        results += [(f"{each.call} in {name}", each.received[0], each.expected) for each in mine if each.received]
        results.append((f"memory after {name}", trial.verify(), trial.model[trial.comm.rank].copy()))
    return trial.finish(results)


@seeded
def contention(rng):
    """Item 0 of each rank is updated under exclusive locks, and item 1 is a counter that hands out tickets."""
    trial = Trial(rng, 8)
    win, comm, one = trial.win, trial.comm, np.ones(1, trial.dtype)
    busy = rng.choices(trial.ranks, k=2)
    plans = [[(rng.choice(busy), rng.random() < 0.5) for _ in range(rng.randrange(10))] for _ in trial.ranks]
    seen = []
    for target, exclusive in plans[comm.rank]:
        value = np.zeros(1, trial.dtype)
        win.Lock(target, MPI.LOCK_EXCLUSIVE if exclusive else MPI.LOCK_SHARED)
        if exclusive:
            win.Get(value, target, trial.at(target, 0))
            win.Flush_local(target)
            following = value + 1
            win.Flush(target)
            win.Put(following, target, trial.at(target, 0))
        else:
            win.Fetch_and_op(one, value, target, trial.at(target, 1))
        win.Unlock(target)
        seen.append((target, exclusive, int(value[0])))
    expected = []
    for target, exclusive in (step for plan in plans for step in plan):
        index = 0 if exclusive else 1
        expected.append((target, exclusive, int(trial.model[target][index])))
        trial.model[target][index] += 1
    tickets = ("tickets", np.array(sorted(comm.allreduce(seen)), "q").ravel(), np.array(sorted(expected)).ravel())
    return trial.finish([tickets, ("memory", trial.verify(), trial.model[comm.rank])])


main()
