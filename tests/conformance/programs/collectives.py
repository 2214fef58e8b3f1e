"""Every collective, in its blocking, non-blocking and persistent forms, and every operation."""

import itertools
import operator

import numpy as np
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1, 2, 5)

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
root = size // 2
COUNTS = [(each + 1) % 3 for each in range(size)]
STARTS = [3 * each for each in reversed(range(size))]


def mine(length, dtype="i"):
    return (np.arange(length) + 100 * rank).astype(dtype)


def blank(length, dtype="i"):
    return np.full(length, -1).astype(dtype)


def in_every_form(function):
    """A case whose function is given `call(name, *args)`, and runs once for each form of the collective."""

    def blocking(name, *args, **kwargs):
        getattr(comm, name)(*args, **kwargs)

    def nonblocking(name, *args, **kwargs):
        getattr(comm, f"I{name.lower()}")(*args, **kwargs).Wait()

    def persistent(name, *args, **kwargs):
        request = getattr(comm, f"{name}_init")(*args, **kwargs)
        request.Start()
        request.Wait()
        request.Free()

    def run():
        return [function(call) for call in (blocking, nonblocking, persistent)]

    run.__name__ = function.__name__
    return case(run)


@in_every_form
def barrier_and_bcast(call):
    data, text = mine(3), bytearray(5) if rank != root else b"hello"
    call("Barrier")
    call("Bcast", buf=data, root=root)
    call("Bcast", [text, MPI.CHAR], root)
    return data, text


@in_every_form
def gathers(call):
    whole, parts, kept = blank(2 * size), blank(3 * size), mine(2 * size)
    call("Gather", sendbuf=mine(2), recvbuf=whole if rank == root else None, root=root)
    call("Gatherv", mine(COUNTS[rank]), [parts, COUNTS, STARTS, MPI.INT], root)
    call("Gather", MPI.IN_PLACE if rank == root else mine(2), kept, root)
    return whole, parts, kept


@in_every_form
def scatters(call):
    part, some, kept = blank(2), blank(COUNTS[rank]), blank(2)
    call("Scatter", sendbuf=mine(2 * size) if rank == root else None, recvbuf=part, root=root)
    call("Scatterv", [mine(3 * size), (COUNTS, STARTS)], some, root)
    call("Scatter", mine(2 * size), MPI.IN_PLACE if rank == root else kept, root)
    return part, some, kept


@in_every_form
def allgathers(call):
    whole, parts, kept, kept_parts = blank(2 * size), blank(3 * size), mine(2 * size), mine(3 * size)
    call("Allgather", mine(2), whole)
    call("Allgatherv", mine(COUNTS[rank]), [parts, (COUNTS, STARTS), MPI.INT])
    call("Allgather", MPI.IN_PLACE, kept)
    call("Allgatherv", MPI.IN_PLACE, [kept_parts, COUNTS])
    return whole, parts, kept, kept_parts


@in_every_form
def alltoalls(call):
    whole, parts, typed, kept = blank(2 * size), blank(3 * size), blank(3 * size), mine(2 * size)
    gaps, offsets = MPI.INT.Create_vector(2, 1, 2).Commit(), [12 * each for each in range(size)]
    call("Alltoall", mine(2 * size), whole)
    call("Alltoallv", [mine(3 * size), COUNTS, STARTS, MPI.INT], [parts, COUNTS[rank], 3, MPI.INT])
    sent = [mine(3 * size), [2] * size, offsets, [MPI.INT] * size]
    call("Alltoallw", sent, [typed, ([1] * size, offsets), [gaps] * size])
    call("Alltoall", MPI.IN_PLACE, kept)
    return whole, parts, typed, kept


@in_every_form
def reductions(call):
    reduced, everywhere, kept, kept_everywhere = blank(3), blank(3), mine(3), mine(3)
    call("Reduce", sendbuf=mine(3), recvbuf=reduced if rank == root else None, op=MPI.MAX, root=root)
    call("Allreduce", mine(3), everywhere)
    call("Reduce", MPI.IN_PLACE if rank == root else kept, kept if rank == root else None, MPI.SUM, root)
    call("Allreduce", MPI.IN_PLACE, kept_everywhere, op=MPI.SUM)
    return reduced, everywhere, kept, kept_everywhere


@in_every_form
def scans(call):
    scanned, before, kept, kept_before = blank(2), blank(2), mine(2), mine(2)
    call("Scan", mine(2), scanned)
    call("Exscan", mine(2), before, MPI.MAX)
    call("Scan", MPI.IN_PLACE, kept)
    call("Exscan", MPI.IN_PLACE, kept_before)
    return scanned, kept, rank and (before, kept_before)


@in_every_form
def reduce_scatters(call):
    block, some, kept, kept_some = blank(2), blank(COUNTS[rank]), mine(2 * size), mine(sum(COUNTS))
    call("Reduce_scatter_block", mine(2 * size), block)
    call("Reduce_scatter", mine(sum(COUNTS)), some, recvcounts=COUNTS, op=MPI.MAX)
    call("Reduce_scatter_block", MPI.IN_PLACE, kept)
    call("Reduce_scatter", MPI.IN_PLACE, kept_some, COUNTS)
    return block, some, kept[:2], kept_some[: COUNTS[rank]]


@case
def reduce_scatter_finds_its_counts():
    some = blank(COUNTS[rank])
    comm.Reduce_scatter(mine(sum(COUNTS)), some)
    return some


@case
def vector_specifications():
    results = []
    for rest in [(), (MPI.INT,), (2,), ((2, 3),), (2, 3, "i"), ([2] * size, None, None), (np.full(size, 2), MPI.INT)]:
        into = blank(2 * size if not rest or rest[0] is MPI.INT else 3 * size)
        comm.Allgatherv(mine(2), [into, *rest] if rest else into)
        results.append(into)
    uneven = blank(2 if rank == 0 else 1)
    comm.Scatterv(mine(size + 1), uneven)
    return results, uneven


@case
def ranks_may_describe_one_buffer_differently():
    results = []
    for length in (4, 1024, 2000, 40_000):
        pairs, gaps = MPI.INT.Create_contiguous(2).Commit(), MPI.INT.Create_resized(0, 8).Commit()
        data, wide, total = mine(length), mine(2 * length), blank(length)
        forms = [data, [wide, gaps], [data, pairs], [data, (length, 0), "i"], MPI.buffer(data)]
        comm.Bcast(forms[rank % 5], root)
        operands = [(data, total), ([data, "i"], [total, "i"]), ([data, MPI.INT], total), (data, [total, MPI.INT])]
        comm.Allreduce(*operands[rank % 4])
        (comm.Barrier if rank % 2 else comm.barrier)()
        results.append((data[-2:], wide[-2:], total[-2:]))
    return results


@case
def columns_through_a_resized_type():
    matrix, column, back = mine(3 * size).reshape(3, size), blank(3), blank(3 * size)
    columns = MPI.INT.Create_vector(3, 1, size).Create_resized(0, 4).Commit()
    comm.Scatter([matrix, 1, columns], column, root)
    comm.Allgather(column, [back, 1, columns])
    return column, back


@case
def operations_and_types():
    families = {
        "bBhHiIlLqQ": "MAX MIN SUM PROD LAND LOR LXOR BAND BOR BXOR",
        "fdg": "MAX MIN SUM PROD",
        "FDG": "SUM PROD",
        "?": "LAND LOR LXOR",
    }
    results = {}
    for codes, names in families.items():
        for code in codes:
            for name in names.split():
                operand = np.array([rank % 3, (rank + 1) % 2, 2, 0]).astype(code)
                first, again = np.zeros(4, code), np.zeros(4, code)
                comm.Allreduce(operand, first, getattr(MPI, name))
                comm.Allreduce(operand, again, getattr(MPI, name))
                results[code, name] = first, again
    return results


@case
def locations():
    results = {}
    pairs = {"h": "SHORT", "i": "INT", "l": "LONG", "f": "FLOAT", "d": "DOUBLE", "g": "LONG_DOUBLE"}
    for code, name in pairs.items():
        for op in ("MINLOC", "MAXLOC"):
            operand = np.array([(rank % 2, rank), (-rank, rank), (7, size - rank)], np.dtype(f"{code},i", align=True))
            result, datatype = np.zeros_like(operand), getattr(MPI, f"{name}_INT")
            comm.Allreduce([operand, datatype], [result, datatype], getattr(MPI, op))
            results[name, op] = result["f0"], result["f1"]
    return results


@case
def user_operations_keep_rank_order():
    def multiply(incoming, accumulated, datatype):
        left, right = (np.frombuffer(each, "l").reshape(-1, 2, 2) for each in (incoming, accumulated))
        right[...] = left @ right

    op, matrix = MPI.Op.Create(multiply, commute=False), MPI.LONG.Create_contiguous(4).Commit()
    operand, results = np.array([1, rank, 1, 2, 0, 1, 1, rank]), [blank(8, "l") for _ in range(3)]
    comm.Allreduce([operand, matrix], [results[0], matrix], op)
    comm.Scan([operand, matrix], [results[1], matrix], op)
    comm.Reduce([operand, matrix], [results[2], matrix], op, root)
    properties = op.is_commutative, op.Is_commutative(), op.is_predefined
    op.Free()
    return results, properties, bool(op)


@case
def a_user_operation_sees_the_datatypes_layout():
    record = np.dtype("b,d", align=True)
    datatype = MPI.Datatype.Create_struct([1, 1], [0, 8], [MPI.SIGNED_CHAR, MPI.DOUBLE]).Commit()

    def add(incoming, accumulated, given):
        assert given == datatype and isinstance(incoming, MPI.buffer)
        for field in record.names:
            np.frombuffer(accumulated, record)[field] += np.frombuffer(incoming, record)[field]

    operand = np.array([(1, rank), (rank, 0.5)], record)
    comm.Allreduce(MPI.IN_PLACE, [operand, datatype], MPI.Op.Create(add, True))
    return operand.tolist()


@case
def reduce_local():
    total, largest = mine(3, "d"), np.array([1, 5, 3, 0], "i")
    MPI.SUM.Reduce_local(inbuf=np.ones(3), inoutbuf=total)
    MPI.MAXLOC.Reduce_local([np.array([1, 2, 2, 9], "i"), MPI.INT_INT], [largest, MPI.INT_INT])
    return total, largest, outcome(MPI.SUM.Reduce_local, np.ones(2), total)


@case
def operations_on_objects():
    numbers = ["MAX", "MIN", "SUM", "PROD", "LAND", "LOR", "LXOR", "BAND", "BOR", "BXOR", "REPLACE", "NO_OP"]
    pairs = [((1, 2), (1, 1)), ([1, 2], [3, 1]), ((3, "a"), (2, "b"))]
    return (
        {name: [getattr(MPI, name)(x, y) for x, y in [(2, 3), (0, 3), (True, False)]] for name in numbers},
        {name: comm.allreduce(rank + 1, getattr(MPI, name)) for name in numbers},
        [(MPI.MINLOC(x, y), MPI.MAXLOC(x, y)) for x, y in pairs],
        comm.allreduce((rank % 2, rank), MPI.MAXLOC),
        comm.allreduce(str(rank), MPI.Op.Create(lambda x, y, datatype: y + x)),
        comm.allreduce({rank}, op=operator.or_),
        outcome(MPI.OP_NULL, 1, 2),
    )


@case
def objects():
    data = [rank]
    return (
        comm.barrier(),
        comm.bcast(obj={"from": rank}, root=root),
        comm.gather(sendobj=data, root=root),
        comm.scatter(sendobj=(each * 2 for each in range(size)) if rank == root else None, root=root),
        comm.scatter(None),
        comm.allgather(sendobj=mine(2)),
        comm.alltoall(sendobj=[(rank, each) for each in range(size)]),
        comm.alltoall(None),
        comm.reduce(sendobj=data, op=MPI.SUM, root=root),
        comm.allreduce(sendobj=mine(3)),
        comm.scan(sendobj=data),
        comm.exscan(sendobj=data, op=MPI.SUM),
        [call(data) is data for call in (comm.bcast, comm.allreduce, comm.scan, comm.reduce)],
        data,
    )


@case
def overlapping_nonblocking_collectives():
    total, shared, everyone = blank(50_000), mine(3), blank(size)
    requests = [comm.Iallreduce(mine(50_000), total), comm.Ibcast(shared, root), comm.Ibarrier()]
    comm.Allgather(mine(1), everyone)
    MPI.Request.Waitall(requests[::-1])
    return total[-2:], shared, everyone


@case
def a_persistent_collective_reads_its_buffer_at_each_start():
    operand, total, seen = mine(2), blank(2), []
    request = comm.Allreduce_init(operand, total)
    for _ in range(3):
        operand += 1
        request.Start()
        request.Wait()
        seen.append(total.copy())
    return seen


@case
def bad_arguments():
    data, frozen = mine(4), mine(4)
    frozen.flags.writeable = False
    return [
        outcome(comm.Bcast, data, size),
        outcome(comm.bcast, 1, size),
        outcome(comm.gather, 1, -1),
        outcome(comm.Reduce, data, blank(4), MPI.SUM, size),
        outcome(comm.Allreduce, data, blank(4, "f")),
        outcome(comm.Allreduce, data, blank(3)),
        outcome(comm.Allreduce, data, frozen),
        outcome(comm.Allreduce, data, blank(4), MPI.OP_NULL),
        outcome(comm.Allreduce, data, blank(4), max),
        outcome(comm.Allreduce, data, blank(4), MPI.REPLACE),
        outcome(comm.Allreduce, data, blank(4), MPI.MAXLOC),
        outcome(comm.Allreduce, mine(4, "d"), blank(4, "d"), MPI.BAND),
        outcome(comm.Allreduce, mine(4, "D"), blank(4, "D"), MPI.MAX),
        outcome(comm.Allgatherv, data, [blank(9), [1] * (size + 1)]),
        outcome(comm.Reduce_scatter, mine(size + 1), blank(1), [1] * size),
        outcome(comm.Reduce_scatter_block, mine(2 * size), blank(1)),
        outcome(comm.alltoall, [0] * (size + 1)),
        outcome(MPI.COMM_SELF.scatter, [1, 2]),
        outcome(MPI.COMM_SELF.Gather, data, blank(3)),
        outcome(MPI.COMM_SELF.Gather, data, MPI.IN_PLACE),
        outcome(MPI.COMM_SELF.Gather, data, None),
        outcome(comm.Bcast, None),
        outcome(comm.Reduce_scatter, MPI.IN_PLACE, data),
        outcome(MPI.COMM_NULL.Barrier),
        size > 1 and outcome(comm.Allgather, data, blank(4 * size + 1)),
    ]


@case
def short_reductions_again_and_again():
    """The first of a kind takes another path than the later ones, and ranks need not take the same."""
    comm, results = MPI.COMM_WORLD, []
    for code, count, root, op in itertools.product("ildF", (0, 1, 700), range(comm.size), (MPI.SUM, MPI.PROD)):
        own, total = (np.arange(count) % 3 + comm.rank).astype(code), np.zeros(count, code)
        comm.Reduce([own, count] if comm.rank == 1 else own, total, op, root)
        comm.Reduce(MPI.IN_PLACE if comm.rank == root else own, own if comm.rank == root else None, op=op, root=root)
        results.append((total[-2:], own[-2:]))
    return results


@case
def equal_blocks_in_each_form():
    """Neighbouring ranks use different forms, of which some are compiled."""
    comm, results = MPI.COMM_WORLD, []
    forms = [
        lambda array, count, datatype: array,
        lambda array, count, datatype: [array, datatype],
        lambda array, count, datatype: (array, count, datatype),
        lambda array, count, datatype: [array, count],
    ]
    for code, count, root, turn in itertools.product("bilfD", (0, 1, 5), range(comm.size), range(len(forms))):
        form, datatype = forms[(turn + comm.rank) % len(forms)], MPI.Datatype.fromcode(code)
        for call, sends, receives, *rest in [
            (comm.Gather, 1, comm.size, root),
            (comm.Scatter, comm.size, 1, root),
            (comm.Allgather, 1, comm.size),
            (comm.Alltoall, comm.size, comm.size),
        ]:
            sent, received = (np.arange(count * sends) + comm.rank).astype(code), np.full(count * receives, -1, code)
            call(form(sent, count, datatype), form(received, count, datatype), *rest)
            results.append(received.tobytes().hex())
    return results


main()
