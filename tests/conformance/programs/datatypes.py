"""Predefined and derived datatypes, and packing."""

import copy
import pickle

import numpy as np
from mpi4py import MPI
from recording import case, main, named, outcome

RANKS = (1,)

comm = MPI.COMM_SELF
INT, Datatype = MPI.INT, MPI.Datatype
# Which of these exist, and under what name, depends on the compilers that built the MPI library.
OPTIONAL = ("BFLOAT16_T", "COMPLEX32", "FLOAT16_T", "REAL2")


def envelope(datatype):
    *lengths, combiner = datatype.envelope
    return lengths, named(combiner, *(name for name in dir(MPI) if name.startswith("COMBINER_")))


def contents(datatype):
    """The integers of an array type hold constants, which `decode` shows."""
    integers, *rest = datatype.Get_contents()
    return len(integers) if datatype.combiner in (MPI.COMBINER_SUBARRAY, MPI.COMBINER_DARRAY) else integers, rest


def bounds(datatype):
    return datatype.size, datatype.Get_extent(), datatype.Get_true_extent(), datatype.ub, datatype.true_ub


def derived():
    block, cyclic, default = MPI.DISTRIBUTE_BLOCK, MPI.DISTRIBUTE_CYCLIC, MPI.DISTRIBUTE_DFLT_DARG
    return [
        INT.Dup(),
        INT.Create_contiguous(count=3),
        INT.Create_contiguous(0),
        INT.Create_vector(count=2, blocklength=3, stride=4),
        INT.Create_hvector(2, 1, -12),
        INT.Create_indexed(blocklengths=[1, 2], displacements=np.array([5, 1])),
        INT.Create_hindexed([1, 2], [20, 4]),
        INT.Create_indexed_block(2, [5, 1]),
        INT.Create_hindexed_block(blocklength=2, displacements=(24, 4)),
        INT.Create_indexed_block(1, range(0, 90, 3)),
        INT.Create_resized(lb=-4, extent=12),
        Datatype.Create_struct([1, 2], [0, 8], [MPI.DOUBLE, MPI.CHAR]),
        Datatype.Create_struct(blocklengths=[2], displacements=[4], datatypes=[INT.Create_vector(2, 1, 2)]),
        INT.Create_subarray(sizes=[4, 5], subsizes=[2, 3], starts=[1, 1]),
        INT.Create_subarray([4, 5], [2, 3], [1, 1], order=MPI.ORDER_FORTRAN),
        INT.Create_darray(4, 1, [5, 7], [block, cyclic], [default, 2], [2, 2]),
        INT.Create_darray(3, 2, [4, 8], [MPI.DISTRIBUTE_NONE, cyclic], [default] * 2, [1, 3], MPI.ORDER_F),
    ]


@case
def predefined():
    found = {name: getattr(MPI, name) for name in dir(MPI) if isinstance(getattr(MPI, name), Datatype)}
    return {
        name: (each, bounds(each), each.typechar, each.typestr, outcome(each.tocode), envelope(each), each.is_named)
        for name, each in found.items()
        if each and name not in OPTIONAL
    }


@case
def type_codes():
    table = {code: each for code, each in MPI._typedict.items() if each.size != 2 or each.typechar not in "eE"}
    return table, Datatype.fromcode("d"), outcome(Datatype.fromcode, "zz"), INT.Create_contiguous(2).Commit().typestr


@case
def extents():
    return [bounds(each) for each in derived()]


@case
def decoding():
    return [(each, envelope(each), contents(each), each.is_predefined) for each in derived()]


@case
def selected_values():
    results = []
    for each in derived():
        source, back, status = np.arange(300, dtype="i"), np.zeros(300, "i"), MPI.Status()
        packed = np.zeros(2 * each.size, "B")
        comm.Sendrecv([source[10:], 2, each.Commit()], 0, 0, packed)
        comm.Sendrecv(packed, 0, 0, [back[10:], 2, each], 0, 0, status)
        results.append((packed, back, status.Get_count(each), status.Get_elements(each)))
    return results


@case
def a_short_message_fills_the_first_values():
    into, status, gaps = np.full(12, -1, "i"), MPI.Status(), INT.Create_vector(3, 1, 2).Commit()
    comm.Sendrecv(np.arange(4, dtype="i"), 0, 0, [into, 2, gaps], 0, 0, status)
    return into, status.Get_count(gaps), status.Get_elements(gaps)


@case
def pickles_and_copies():
    return [(pickle.loads(pickle.dumps(each)), copy.deepcopy(each) == each) for each in [INT, *derived()]]


@case
def life_cycle():
    inner = INT.Create_vector(2, 1, 2)
    outer = inner.Create_contiguous(2)
    inner.Free()
    outer.name = "pairs"
    keyval = Datatype.Create_keyval(copy_fn=lambda datatype, keyval, value: value + 1)
    outer.Set_attr(keyval, 1)
    return bool(inner), outer.Commit() is outer, bounds(outer), outer.Get_name(), outer.Dup().Get_attr(keyval)


@case
def lookups():
    kinds = [Datatype.Create_f90_real(6, 30), Datatype.Create_f90_integer(4), Datatype.Create_f90_complex(10, 100)]
    sized = [(MPI.TYPECLASS_REAL, 8), (MPI.TYPECLASS_INTEGER, 2), (MPI.TYPECLASS_COMPLEX, 8)]
    return (
        [(each.decode(), each.size, each.typestr, each.is_predefined, each.is_named) for each in kinds],
        [Datatype.Match_size(*each).typestr for each in sized],
        [(each.tocode(), MPI._typecode(each), MPI._typealign(each)) for each in (*kinds, MPI.INT64_T.Dup())],
        [outcome(each.Free) for each in kinds],
        {code: each for code, each in (MPI._typedict_c | MPI._typedict_f).items() if code not in ("f2", "r2")},
        Datatype.Get_value_index(MPI.DOUBLE, INT),
        Datatype.Get_value_index(INT, MPI.DOUBLE),
    )


@case
def packing():
    gaps, room = INT.Create_vector(2, 1, 2).Commit(), bytearray(40)
    position = gaps.Pack(np.arange(6, dtype="i"), room, 0, comm)
    end = MPI.DOUBLE.Pack(inbuf=np.array([1.5]), outbuf=room, position=position, comm=comm)
    arrived, integers, real = bytearray(40), np.zeros(6, "i"), np.zeros(1)
    comm.Sendrecv([room, end, MPI.PACKED], 0, 0, [arrived, MPI.PACKED])
    positions = gaps.Unpack(arrived, 0, integers, comm), MPI.DOUBLE.Unpack(arrived, position, real, comm)
    return position, end, positions, integers, real, gaps.Pack_size(3, comm)


@case
def external_packing():
    results = []
    for code in "bhiqfdFD":
        datatype, values, back = Datatype.fromcode(code), np.arange(1, 4).astype(code), np.zeros(3, code)
        room = bytearray(datatype.Pack_external_size("external32", 3))
        ends = (
            datatype.Pack_external("external32", values, room, 0),
            datatype.Unpack_external("external32", room, 0, back),
        )
        results.append((room, ends, back))
    return results


@case
def external_packing_of_narrowed_and_derived_types():
    """Open MPI packs a long into 4 bytes but gives its size as 8, so these take their sizes from the positions."""
    record = np.dtype([("short", "h"), ("doubles", "d", 2), ("flag", "?")], align=True)
    fields = Datatype.Create_struct([1, 2, 1], [0, 8, 24], [MPI.SHORT, MPI.DOUBLE, MPI.C_BOOL])
    results = []
    for datatype, values in [
        (MPI.LONG, np.array([-(2**31), 2**31 - 1], "l")),
        (MPI.UNSIGNED_LONG, np.array([1, 2**32 - 1], "L")),
        (MPI.AINT, np.array([-1, 2**40], "p")),
        (MPI.C_LONG_DOUBLE_COMPLEX, np.array([1.5 - 2j], "G")),
        (MPI.SHORT_INT, np.array([(-1, 2), (3, 4)], np.dtype("h,i", align=True))),
        (INT.Create_vector(2, 1, 2).Commit(), np.arange(6, dtype="i")),
        (fields.Commit(), np.array([(1, (2, 3), True), (-4, (5, 6), False)], record)),
    ]:
        room, back = bytearray(64), np.zeros_like(values)
        end = datatype.Pack_external("external32", values, room, 0)
        results.append((room[:end], datatype.Unpack_external("external32", room, 0, back), back == values))
    return results


@case
def bad_arguments():
    data = np.arange(4, dtype="i")
    return [
        outcome(INT.Create_contiguous, -1),
        outcome(INT.Create_contiguous, 1.5),
        outcome(INT.Create_contiguous, "1"),
        outcome(INT.Create_vector, 1, -1, 1),
        outcome(INT.Create_indexed, [1], [1, 5]),
        outcome(Datatype.Create_struct, [1], [0], [MPI.DATATYPE_NULL]),
        outcome(Datatype.Create_struct, [1], [0], ["i"]),
        outcome(INT.Create_subarray, [4], [5], [0]),
        outcome(INT.Create_subarray, [4], [2], [3]),
        outcome(INT.Create_subarray, [4], [2], [0], 9),
        outcome(INT.Free),
        outcome(MPI.DATATYPE_NULL.Get_size),
        outcome(MPI.DATATYPE_NULL.Commit),
        outcome(Datatype.Match_size, MPI.TYPECLASS_REAL, 3),
        outcome(INT.Pack, data, bytearray(4), 0, comm),
        outcome(INT.Unpack, bytearray(4), 0, data, comm),
    ]


main()
