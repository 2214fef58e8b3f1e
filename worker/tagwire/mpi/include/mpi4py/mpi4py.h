/* mpi4py's C interface. Call import_mpi4py() once in each source file, before any of these:
 *
 *     MPI_Comm *PyMPIComm_Get(PyObject *comm);
 *     PyObject *PyMPIComm_New(MPI_Comm comm);
 *     PyMPIComm_Type
 *
 * They are there for every class in PYMPI_EACH_CLASS. <mpi.h> must be MPICH's.
 */
#ifndef MPI4PY_H
#define MPI4PY_H

#include <Python.h>
#include <mpi.h>

#ifdef OPEN_MPI
#error "tagwire has MPICH's binary interface, and this mpi.h is Open MPI's"
#endif

/* The class, the type of its handle, and what its _New takes. */
#define PYMPI_EACH_CLASS(X) \
    X(Comm, MPI_Comm, MPI_Comm) \
    X(Datatype, MPI_Datatype, MPI_Datatype) \
    X(Errhandler, MPI_Errhandler, MPI_Errhandler) \
    X(File, MPI_File, MPI_File) \
    X(Group, MPI_Group, MPI_Group) \
    X(Info, MPI_Info, MPI_Info) \
    X(Message, MPI_Message, MPI_Message) \
    X(Op, MPI_Op, MPI_Op) \
    X(Request, MPI_Request, MPI_Request) \
    X(Session, MPI_Session, MPI_Session) \
    X(Status, MPI_Status, MPI_Status *) \
    X(Win, MPI_Win, MPI_Win) \
    X(Prequest, MPI_Request, MPI_Request) \
    X(Grequest, MPI_Request, MPI_Request)

#define PYMPI_DECLARE(name, handle, argument) \
    static PyTypeObject *PyMPI##name##_Class; \
    static handle *(*PyMPI##name##_Get)(PyObject *); \
    static PyObject *(*PyMPI##name##_New)(argument);
PYMPI_EACH_CLASS(PYMPI_DECLARE)

#define PyMPIComm_Type (*PyMPIComm_Class)
#define PyMPIDatatype_Type (*PyMPIDatatype_Class)
#define PyMPIErrhandler_Type (*PyMPIErrhandler_Class)
#define PyMPIFile_Type (*PyMPIFile_Class)
#define PyMPIGroup_Type (*PyMPIGroup_Class)
#define PyMPIInfo_Type (*PyMPIInfo_Class)
#define PyMPIMessage_Type (*PyMPIMessage_Class)
#define PyMPIOp_Type (*PyMPIOp_Class)
#define PyMPIRequest_Type (*PyMPIRequest_Class)
#define PyMPISession_Type (*PyMPISession_Class)
#define PyMPIStatus_Type (*PyMPIStatus_Class)
#define PyMPIWin_Type (*PyMPIWin_Class)
#define PyMPIPrequest_Type (*PyMPIPrequest_Class)
#define PyMPIGrequest_Type (*PyMPIGrequest_Class)

static inline void *PyMPI_FindFunction(PyObject *capsules, const char *name) {
    PyObject *capsule = PyMapping_GetItemString(capsules, name);
    void *function = capsule ? PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)) : NULL;
    Py_XDECREF(capsule);
    return function;
}

#define PYMPI_IMPORT(name, handle, argument) \
    found = found && (PyMPI##name##_Class = (PyTypeObject *)PyObject_GetAttrString(module, #name)) && \
            (PyMPI##name##_Get = (handle * (*)(PyObject *)) PyMPI_FindFunction(capsules, "PyMPI" #name "_Get")) && \
            (PyMPI##name##_New = (PyObject * (*)(argument)) PyMPI_FindFunction(capsules, "PyMPI" #name "_New"));

/* Returns 0, or -1 with an exception set. */
static inline int import_mpi4py(void) {
    PyObject *module = PyImport_ImportModule("mpi4py.MPI");
    PyObject *capsules = module ? PyObject_GetAttrString(module, "__pyx_capi__") : NULL;
    int found = capsules != NULL;
    PYMPI_EACH_CLASS(PYMPI_IMPORT)
    Py_XDECREF(capsules);
    Py_XDECREF(module);
    return found ? 0 : -1;
}

#endif
