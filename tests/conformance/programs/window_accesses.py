"""Every access to a window, with every form of its arguments."""

import zlib

import numpy as np
from exposing import Exposed, each_flavor, freeing, ints, numbered, rank, right, size, world
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1, 4)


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


main()
