"""MPI from cffi and from Numba's compiled code, with handles from Python."""

import ctypes

import cffi
import numba
import numpy as np
from mpi4py import MPI
from results import report

comm = MPI.COMM_WORLD.Dup()

ffi = cffi.FFI()
ffi.cdef("int MPI_Ibcast(void *, int, int, int, int, int *);")
library, data, request = ffi.dlopen("libmpi.so.12"), np.arange(4.0) + comm.rank, MPI.Request()
place = ffi.cast("int *", MPI._addressof(request))
library.MPI_Ibcast(ffi.from_buffer(data), 4, MPI.DOUBLE.py2f(), 2, comm.py2f(), place)
report("cffi", [bool(request), request.Wait(), data])

allreduce = ctypes.CDLL("libmpi.so.12").MPI_Allreduce
allreduce.argtypes, allreduce.restype = [ctypes.c_void_p] * 2 + [ctypes.c_int] * 4, ctypes.c_int


@numba.njit(nogil=True)
def iterate(own, datatype, op, comm):
    total = np.empty_like(own)
    for _ in range(100):
        allreduce(own.ctypes.data, total.ctypes.data, own.size, datatype, op, comm)
        own += total % 7
    return own


report("Numba", iterate(np.arange(5) * comm.rank, MPI.INT64_T.py2f(), MPI.SUM.py2f(), comm.py2f()))
