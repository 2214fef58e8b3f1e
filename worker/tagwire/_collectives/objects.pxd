cimport cython

cimport tagwire._collectives.bundles as bundles
cimport tagwire._collectives.call as calls
from tagwire._collectives.call cimport Call
cimport tagwire._collectives.payloads as payloads
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Operation
from tagwire._progress.teams cimport Team

cdef Py_ssize_t FEW_RANKS, RELAYED_PICKLE

@cython.locals(items=list)
cpdef list pack_one_each(Team team, objs, Codec codec, str name, int rank, int count)
@cython.locals(rank=Py_ssize_t)
cdef list _unpack_all(Call call, list messages, Codec codec)
