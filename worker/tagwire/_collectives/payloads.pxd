cimport tagwire._collectives.bundles as bundles
from tagwire._collectives.call cimport Call
cimport tagwire._collectives.execution as execution
from tagwire._collectives.execution cimport Execution
cimport tagwire._collectives.schedules as schedules
from tagwire._engine.operation cimport Operation
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.headers as headers

cpdef list messages_of(list arrivals)
cpdef void take_in(Call call, Execution prepared) except *
