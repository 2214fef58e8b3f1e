cimport cython

from tagwire._datatypes.layouts cimport TypeState
from tagwire._native.disk cimport Descriptor
cimport tagwire._native.sites as sites
from tagwire._native.tables cimport Table
cimport tagwire._ops.files.collective as collective
from tagwire._ops.files.collective cimport Collective
from tagwire._ops.files.counter cimport Counter
from tagwire._ops.files.pointer cimport SharedPointer
from tagwire._ops.files.state cimport OpenFile
cimport tagwire._ops.files.views as views
cimport tagwire._progress.calls as calls
from tagwire._progress.communicator cimport Communicator
