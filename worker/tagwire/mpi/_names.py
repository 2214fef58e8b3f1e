"""The public names of `MPI`. Unlike that module, this one does not join the job, so the fork server can import it."""

# ruff: noqa: F403
from tagwire._constants import *
from tagwire._datatypes.markers import *
from tagwire._errors import *
from tagwire.mpi._abi_info import *
from tagwire.mpi._comm.buffered import *
from tagwire.mpi._comm.classes import *
from tagwire.mpi._comm.topologies import *
from tagwire.mpi._data.buffer import *
from tagwire.mpi._data.datatype import *
from tagwire.mpi._data.op import *
from tagwire.mpi._data.pickling import *
from tagwire.mpi._data.predefined import *
from tagwire.mpi._environment import *
from tagwire.mpi._errhandler import *
from tagwire.mpi._files.file import *
from tagwire.mpi._group import *
from tagwire.mpi._hardware import *
from tagwire.mpi._info import *
from tagwire.mpi._ports import *
from tagwire.mpi._requests.generalized import *
from tagwire.mpi._requests.message import *
from tagwire.mpi._requests.request import *
from tagwire.mpi._session import *
from tagwire.mpi._status import *
from tagwire.mpi._windows.win import *
