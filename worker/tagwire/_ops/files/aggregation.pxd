cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.extents as extents
from tagwire._native.extents cimport Coverage, Extents
from tagwire._ops.files.access cimport Access
from tagwire._ops.files.collective cimport Collective
cimport tagwire._ops.files.plans as plans
from tagwire._ops.files.plans cimport Plan
from tagwire._ops.files.state cimport OpenFile
