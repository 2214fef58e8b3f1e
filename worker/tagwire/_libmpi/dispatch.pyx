"""Runs one call from C: takes the GIL, converts the arguments, calls the target, and converts the results."""

cimport cython
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_New, PyTuple_SET_ITEM
from libc.stdio cimport fflush, fprintf, stderr
from libc.string cimport memcpy, strcmp, strstr
from posix.unistd cimport _exit

cimport tagwire._progress.collector as collector
cimport tagwire._progress.interrupts as interrupts
from tagwire._libmpi.parameters cimport Parameter

from tagwire._libmpi import failures, targets
from tagwire.mpi import _names as MPI
from tagwire.mpi._comm.predefined import WORLD

cdef extern from "libmpi.h":
    ctypedef struct EntryPoint:
        const char* name
        void* prepared

cdef extern from "Python.h":
    PyObject* PyErr_Occurred()
    void PyErr_Fetch(PyObject** kind, PyObject** value, PyObject** trace)
    void PyErr_Restore(PyObject* kind, PyObject* value, PyObject* trace)
    object call_with "PyObject_CallObject"(object function, tuple arguments)
    int Py_IsInitialized() nogil
    int PyGILState_Check() nogil

cdef bint is_closed = False, is_initialized = False, is_finalized = False
cdef int failed_with = 0
cdef int world = MPI.COMM_WORLD.toint(), rank = 0, size = 1
cdef double closed_at = 0


@cython.final
cdef class Call:
    cdef str name
    cdef object function, required
    cdef tuple inputs, outputs
    cdef int owner

    def __init__(self, str name):
        plan = targets.plan_for(name)
        self.name, self.function, self.required, self.owner = name, plan.function, plan.required, plan.owner
        self.inputs, self.outputs = tuple(plan.inputs), tuple(plan.outputs)

    cdef long run(self, long* words) except? -1:
        cdef Py_ssize_t index, count = len(self.inputs)
        cdef tuple arguments = PyTuple_New(count)
        try:
            interrupts.heed_ctrl_c()  # A library may poll for ever, and never come to wait.
            for index in range(count):
                argument = (<Parameter>PyTuple_GET_ITEM(self.inputs, index)).read(words)
                Py_INCREF(argument)
                PyTuple_SET_ITEM(arguments, index, argument)
            if self.required is not None and not PyObject_TypeCheck(arguments[0], <PyTypeObject*>self.required):
                failures.refuse_communicator(arguments[0], self.required)
            result = call_with(self.function, arguments)
            self.write_back(words, arguments)
            return self.write(words, result)
        except BaseException as failure:
            return self.fail(words, arguments, failure)

    cdef inline void write_back(self, long* words, tuple arguments) noexcept:
        cdef Py_ssize_t index
        for index in range(len(self.inputs)):
            argument = PyTuple_GET_ITEM(arguments, index)
            if argument != NULL:
                (<Parameter>PyTuple_GET_ITEM(self.inputs, index)).write_back(words, <object>argument)

    cdef inline long write(self, long* words, result) except? -1:
        """An output that is None among several is left as it is."""
        cdef Py_ssize_t index, count = len(self.outputs)
        if count == 1:
            return (<Parameter>PyTuple_GET_ITEM(self.outputs, 0)).write(words, result)
        for index in range(count):
            if (value := result[index]) is not None:
                (<Parameter>PyTuple_GET_ITEM(self.outputs, index)).write(words, value)
        return 0

    cdef long fail(self, long* words, tuple arguments, failure) except? -1:
        cdef Parameter parameter
        cdef list finished = []
        if self.inputs and PyTuple_GET_ITEM(arguments, 0) != NULL:
            finished = (<Parameter>self.inputs[0]).finished(words, arguments[0])
        self.write_back(words, arguments)
        for parameter in self.outputs:
            if (value := parameter.value_after_failure(finished)) is not None:
                parameter.write(words, value)
        cdef PyObject* owner = NULL if self.owner < 0 else PyTuple_GET_ITEM(arguments, self.owner)
        return failures.report(self.name, failure, None if owner == NULL else <object>owner)


cdef long dispatch(EntryPoint* entry, long* words) noexcept nogil:
    if is_closed or not Py_IsInitialized():
        return answer_late(entry.name, words)
    cdef bint has_gil = PyGILState_Check()
    with gil:
        return run(entry, words, has_gil)


cdef long run(EntryPoint* entry, long* words, bint had_gil) noexcept:
    cdef (PyObject*) kind = NULL, value, trace
    if PyErr_Occurred() != NULL:  # A destructor may call while an exception is on its way.
        PyErr_Fetch(&kind, &value, &trace)
    cdef bint outer = collector.pause(not had_gil)
    interrupts.enter_from_c()
    try:
        if entry.prepared == NULL:
            call = Call(entry.name.decode())
            Py_INCREF(call)
            entry.prepared = <void*>call
        return (<Call>entry.prepared).run(words)
    except BaseException as failure:
        return failures.end_rank(entry.name.decode(), failure)
    finally:
        interrupts.return_to_c()
        collector.resume(outer)
        if kind != NULL:
            PyErr_Restore(kind, value, trace)


cdef long answer_late(const char* name, long* words) noexcept nogil:
    """Static destructors and exit handlers call after Python has gone. All that is left to free went with the rank."""
    global is_finalized
    cdef long bits
    if not strcmp(name, "MPI_Initialized") or not strcmp(name, "MPI_Finalized"):
        (<int*>words[0])[0] = is_initialized if strcmp(name, "MPI_Finalized") else is_finalized
        return 0
    if <int>words[0] == world and not (strcmp(name, "MPI_Comm_rank") and strcmp(name, "MPI_Comm_size")):
        (<int*>words[1])[0] = size if strcmp(name, "MPI_Comm_rank") else rank
        return 0
    if not strcmp(name, "MPI_Wtime"):
        memcpy(&bits, &closed_at, sizeof(bits))
        return bits
    if not strcmp(name, "MPI_Finalize"):
        is_finalized = True
        return 0
    if strstr(name, "_free"):
        return 0
    if not failed_with:
        fprintf(
            stderr,
            "tagwire: %s was called after the rank had left its job, as Python was exiting. "
            "Close or destroy the library's objects before the program ends.\n",
            name,
        )
    fflush(NULL)
    _exit(failed_with or 1)


def address():
    return <size_t><void*>dispatch


def close(int status, bint has_been_finalized):
    global is_closed, is_initialized, is_finalized, failed_with, closed_at, rank, size
    is_initialized, is_finalized = MPI.Is_initialized(), has_been_finalized
    is_closed, failed_with, closed_at, rank, size = True, status, MPI.Wtime(), WORLD.rank, WORLD.size
