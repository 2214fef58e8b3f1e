cimport cython

cimport tagwire._collectives.bundles as bundles
from tagwire._collectives.call cimport Call
cimport tagwire._collectives.folds as folds
cimport tagwire._collectives.groups as groups
cimport tagwire._collectives.objects as objects
cimport tagwire._collectives.payloads as payloads
from tagwire._datatypes.pickles cimport Codec
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
cimport tagwire._ops.inter_collectives as inter_collectives
from tagwire._progress.communicator cimport Communicator

@cython.locals(call=Call)
cdef Call _begin(Communicator comm, str name, root)
cdef object _remote(Communicator comm)
cdef int _own_rank(Communicator comm) except -1
cdef list _pack_one_each(Communicator comm, objs, Codec codec, str name)
cdef list _unpack_all(list messages, Codec codec)
