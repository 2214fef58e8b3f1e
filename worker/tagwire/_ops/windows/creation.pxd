cimport cython

cimport tagwire._checks.usage as usage
cimport tagwire._collectives.call as collective
from tagwire._datatypes.regions cimport Region
from tagwire._engine.windows cimport Target, Window
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
from tagwire._native.locks cimport LockTable
from tagwire._native.windows cimport WindowMemory
cimport tagwire._ops.blocking as blocking
cimport tagwire._ops.windows.epochs as epochs
from tagwire._ops.windows.mappings cimport Agreement, Offer
from tagwire._ops.windows.state cimport WindowCore
from tagwire._progress.communicator cimport Communicator

