# mpi4py's classes, for Cython. Only their first field is declared, so an extension cannot subclass them in C.

from mpi4py.libmpi cimport *

cdef extern from "<mpi.h>":
    """
    #define PYMPI_HEAD(name) typedef struct { PyObject_HEAD MPI_##name ob_mpi; } PyMPI##name##Head;
    PYMPI_HEAD(Comm) PYMPI_HEAD(Datatype) PYMPI_HEAD(Errhandler) PYMPI_HEAD(File) PYMPI_HEAD(Group) PYMPI_HEAD(Info)
    PYMPI_HEAD(Message) PYMPI_HEAD(Op) PYMPI_HEAD(Request) PYMPI_HEAD(Session) PYMPI_HEAD(Status) PYMPI_HEAD(Win)
    #define PYMPI_SUBCLASS(name, base) typedef struct { PyMPI##base##Head __pyx_base; } PyMPI##name##Head;
    PYMPI_SUBCLASS(Prequest, Request) PYMPI_SUBCLASS(Grequest, Request) PYMPI_SUBCLASS(Intercomm, Comm)
    PYMPI_SUBCLASS(Intracomm, Comm) PYMPI_SUBCLASS(Topocomm, Intracomm) PYMPI_SUBCLASS(Cartcomm, Topocomm)
    PYMPI_SUBCLASS(Graphcomm, Topocomm) PYMPI_SUBCLASS(Distgraphcomm, Topocomm)
    """
    ctypedef class mpi4py.MPI.Comm [object PyMPICommHead, check_size ignore]:
        cdef MPI_Comm ob_mpi
    ctypedef class mpi4py.MPI.Datatype [object PyMPIDatatypeHead, check_size ignore]:
        cdef MPI_Datatype ob_mpi
    ctypedef class mpi4py.MPI.Errhandler [object PyMPIErrhandlerHead, check_size ignore]:
        cdef MPI_Errhandler ob_mpi
    ctypedef class mpi4py.MPI.File [object PyMPIFileHead, check_size ignore]:
        cdef MPI_File ob_mpi
    ctypedef class mpi4py.MPI.Group [object PyMPIGroupHead, check_size ignore]:
        cdef MPI_Group ob_mpi
    ctypedef class mpi4py.MPI.Info [object PyMPIInfoHead, check_size ignore]:
        cdef MPI_Info ob_mpi
    ctypedef class mpi4py.MPI.Message [object PyMPIMessageHead, check_size ignore]:
        cdef MPI_Message ob_mpi
    ctypedef class mpi4py.MPI.Op [object PyMPIOpHead, check_size ignore]:
        cdef MPI_Op ob_mpi
    ctypedef class mpi4py.MPI.Request [object PyMPIRequestHead, check_size ignore]:
        cdef MPI_Request ob_mpi
    ctypedef class mpi4py.MPI.Session [object PyMPISessionHead, check_size ignore]:
        cdef MPI_Session ob_mpi
    ctypedef class mpi4py.MPI.Status [object PyMPIStatusHead, check_size ignore]:
        cdef MPI_Status ob_mpi
    ctypedef class mpi4py.MPI.Win [object PyMPIWinHead, check_size ignore]:
        cdef MPI_Win ob_mpi
    ctypedef class mpi4py.MPI.Prequest(Request) [object PyMPIPrequestHead, check_size ignore]:
        pass
    ctypedef class mpi4py.MPI.Grequest(Request) [object PyMPIGrequestHead, check_size ignore]:
        pass
    ctypedef class mpi4py.MPI.Intercomm(Comm) [object PyMPIIntercommHead, check_size ignore]:
        pass
    ctypedef class mpi4py.MPI.Intracomm(Comm) [object PyMPIIntracommHead, check_size ignore]:
        pass
    ctypedef class mpi4py.MPI.Topocomm(Intracomm) [object PyMPITopocommHead, check_size ignore]:
        pass
    ctypedef class mpi4py.MPI.Cartcomm(Topocomm) [object PyMPICartcommHead, check_size ignore]:
        pass
    ctypedef class mpi4py.MPI.Graphcomm(Topocomm) [object PyMPIGraphcommHead, check_size ignore]:
        pass
    ctypedef class mpi4py.MPI.Distgraphcomm(Topocomm) [object PyMPIDistgraphcommHead, check_size ignore]:
        pass
