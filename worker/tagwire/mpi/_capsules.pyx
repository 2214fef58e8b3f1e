"""mpi4py's C interface: the functions `PyMPIComm_New`, `PyMPIComm_Get` and so on, as Cython exports functions.

Each needs an address of its own, and they differ only in their class, so a macro defines them.
"""

from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF

cimport tagwire._native.handles as handles
from tagwire._native.handles cimport HandleFields, Status, StatusFields

from tagwire.mpi import _names as MPI

cdef extern from *:
    """
    static PyObject *(*new_object)(int, long);
    static void *(*handle_in)(int, PyObject *);
    #define DEFINE(n) \\
        static PyObject *new_##n(long handle) { return new_object(n, handle); } \\
        static void *get_##n(PyObject *object) { return handle_in(n, object); }
    #define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13)
    #define PAIR(n) {new_##n, get_##n},
    EACH(DEFINE)
    static void *functions[][2] = {EACH(PAIR)};
    """
    object (*new_object)(int, long)
    void* (*handle_in)(int, object) except NULL
    void* functions[14][2]

cdef list CLASSES = [
    MPI.Comm, MPI.Datatype, MPI.Errhandler, MPI.File, MPI.Group, MPI.Info, MPI.Message, MPI.Op, MPI.Request,
    MPI.Prequest, MPI.Grequest, MPI.Session, MPI.Status, MPI.Win,
]


cdef object make(int which, long handle):
    cls = CLASSES[which]
    if cls is not MPI.Status:
        return cls.fromint(<int>handle)
    cdef StatusFields status = cls()
    if handle > 1:  # Neither a null pointer nor MPI_STATUS_IGNORE.
        status.ob_mpi = (<Status*>handle)[0]
    return status


cdef void* locate(int which, value) except NULL:
    cls = CLASSES[which]
    if cls is MPI.Status:
        return <void*>1 if value is None else <void*>&handles.status_of(value).ob_mpi
    handles.number_of(cls._expect_(value))
    return &(<HandleFields>value).ob_mpi


cdef object capsule(void* function, str signature):
    """Cython compares the name with the signature that it expects. The capsule does not keep it alive."""
    cdef bytes name = signature.encode()
    Py_INCREF(name)
    return PyCapsule_New(function, name, NULL)


cdef dict export():
    found = {}
    for which, cls in enumerate(CLASSES):
        kind = "MPI_Status" if cls is MPI.Status else f"MPI_{cls._family_.name}"
        taken = f"{kind} *" if cls is MPI.Status else kind
        found[f"PyMPI{cls.__name__}_New"] = capsule(functions[which][0], f"PyObject *({taken})")
        found[f"PyMPI{cls.__name__}_Get"] = capsule(functions[which][1], f"{kind} *(PyObject *)")
    return found


new_object, handle_in = make, locate
CAPSULES = export()
