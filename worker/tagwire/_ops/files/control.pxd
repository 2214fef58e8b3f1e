cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport TypeState
from tagwire._native.tables cimport Table
cimport tagwire._ops.files.collective as collective
from tagwire._ops.files.collective cimport Collective
cimport tagwire._ops.files.state as state
from tagwire._ops.files.state cimport OpenFile
cimport tagwire._ops.files.views as views
from tagwire._ops.files.views cimport View
cimport tagwire._progress.calls as calls

cdef object DISPLACEMENT_CURRENT

cpdef void set_view(OpenFile file, displacement, TypeState etype, TypeState filetype, str datarep) except *
