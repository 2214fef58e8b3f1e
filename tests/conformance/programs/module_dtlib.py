"""mpi4py.util.dtlib."""

import numpy as np
from mpi4py import MPI
from mpi4py.util.dtlib import from_numpy_dtype, to_numpy_dtype
from recording import case, main

RANKS = (1,)
RECORDS = [
    "i1,f8",
    np.dtype("i1,f8", align=True),
    np.dtype("f8,i2", align=True),
    [("position", "f4", (2, 3)), ("inner", [("count", "u2"), ("flags", "?", (3,))])],
    {"names": ["a", "b"], "formats": ["i4", "f8"], "offsets": [8, 16], "itemsize": 40},
]


def outcome(convert, value):
    try:
        return str(convert(value))
    except ValueError:
        return "ValueError"


@case
def round_trips():
    seen = []
    for dtype in [*"?bBhHiIlLqQfdgFDG", "S1", "M8[s]", float, ("f8", (1,)), ("i2", (2, 3)), *RECORDS]:
        datatype = from_numpy_dtype(dtype)
        seen.append((datatype.size, datatype.extent, datatype.decode()[1], str(to_numpy_dtype(datatype))))
        datatype.Free()
    return seen


@case
def records_travel():
    seen = []
    for dtype in map(np.dtype, RECORDS):
        datatype, sent, got = from_numpy_dtype(dtype).Commit(), np.ones(3, dtype), np.zeros(3, dtype)
        MPI.COMM_SELF.Sendrecv([sent, datatype], 0, 0, [got, datatype], 0)
        seen.append(bool((got == sent).all()))
    return seen


@case
def unsuitable_dtypes():
    return [outcome(from_numpy_dtype, dtype) for dtype in ("O", ">i4", "V4", "i4,O", "i4,>f8")]


@case
def predefined():
    names = (
        "BYTE CHAR PACKED AINT COUNT C_BOOL INT64_T INTEGER REAL FLOAT_INT DOUBLE_INT SHORT_INT TWOINT DATATYPE_NULL"
    )
    return [outcome(to_numpy_dtype, getattr(MPI, name)) for name in names.split()]


@case
def derived():
    base = MPI.INT
    datatypes = [
        base.Create_contiguous(3),
        base.Create_vector(2, 3, 4),
        base.Create_vector(2, 1, -4),
        base.Create_hvector(2, 3, 20),
        base.Create_indexed([1, 2], [1, 4]),
        base.Create_hindexed([1, 2], [4, 16]),
        base.Create_indexed_block(2, [1, 4]),
        base.Create_hindexed_block(1, [4, 16]),
        base.Create_subarray([4, 5], [4, 5], [0, 0], MPI.ORDER_F),
        base.Create_subarray([4, 5], [2, 3], [1, 1]),
        base.Create_resized(0, 12),
        MPI.Datatype.Create_struct([1, 2], [0, 8], [base, MPI.DOUBLE]),
        MPI.Datatype.Create_f90_real(6, 30),
    ]
    return [outcome(to_numpy_dtype, datatype) for datatype in datatypes]


main()
