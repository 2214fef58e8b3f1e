"""What a rank's exit needs of the interpreter's objects, beyond the module `gc`. heap.pyi documents it."""

import gc

cimport cython
from cpython.object cimport PyObject, PyTypeObject, traverseproc, visitproc

cdef extern from "Python.h":
    """
    #define has_finalizer(value) (Py_TYPE(value)->tp_finalize != NULL)
    #define callback_of(reference) (((PyWeakReference*)(reference))->wr_callback)
    """
    bint has_finalizer(object value)
    PyObject* callback_of(object reference)
    bint PyObject_GC_IsFinalized(object value)
    bint PyObject_GC_IsTracked(PyObject* value)
    void PyObject_GC_Track(PyObject* value)
    void PyObject_GC_UnTrack(PyObject* value)
    void PyType_Modified(PyTypeObject* kind)
    bint PyWeakref_Check(object value)
    PyObject* PyModule_GetDict(object module) except NULL
    Py_ssize_t Py_REFCNT(PyObject* value)
    PyObject* PyTuple_GET_ITEM(PyObject* items, Py_ssize_t index)
    Py_ssize_t PyTuple_GET_SIZE(PyObject* items)


def survey():
    cdef list finalizable = [], references = [], classes = []
    for value in <list>gc.get_objects():
        if has_finalizer(value) and not PyObject_GC_IsFinalized(value):
            finalizable.append(value)
        if PyWeakref_Check(value):
            references.append((value, <object>callback_of(value) if callback_of(value) != NULL else None))
        elif isinstance(value, type) and (<PyTypeObject*>value).tp_dict != NULL:
            classes.append(<object>(<PyTypeObject*>value).tp_dict)
    return finalizable, references, classes


def namespace_of(module):
    return <object>PyModule_GetDict(module)


def owns_namespace(module):
    return Py_REFCNT(PyModule_GetDict(module)) == 1


# The collector takes an object for garbage if every reference to it is reported by the traversal of other garbage. So
# the containers are hidden from it, and a Proxy, which is garbage itself, reports their references as its own. After
# the finalizers have run, the collector looks again, for objects that they brought back to life. By then the Proxy's
# own finalizer has put the containers back, so all that they hold is found alive, and nothing of it is cleared.
#
# Each reference must be reported exactly once. Hence no container is listed twice, and the Proxy skips one that the
# collector can see, as it can a dictionary that has been written to since.

cdef tuple hidden = ()
cdef PyObject* current_proxy


cdef void reveal() noexcept:
    global hidden
    for container in hidden:
        if not PyObject_GC_IsTracked(<PyObject*>container):
            PyObject_GC_Track(<PyObject*>container)
    hidden = ()


@cython.final
cdef class Proxy:
    cdef object itself

    def __del__(self):
        if <PyObject*>self == current_proxy:
            reveal()


cdef traverseproc traverse_fields = (<PyTypeObject*>Proxy).tp_traverse


cdef int traverse_hidden(PyObject* proxy, visitproc visit, void* argument) noexcept:
    cdef PyObject* container
    cdef Py_ssize_t index
    cdef int stop
    for index in range(PyTuple_GET_SIZE(<PyObject*>hidden) if proxy == current_proxy else 0):
        container = PyTuple_GET_ITEM(<PyObject*>hidden, index)
        if not PyObject_GC_IsTracked(container):
            stop = container.ob_type.tp_traverse(container, visit, argument)
            if stop:
                return stop
    return traverse_fields(proxy, visit, argument)


(<PyTypeObject*>Proxy).tp_traverse = <traverseproc>traverse_hidden


def finalize_contents(containers, list spared not None):
    global hidden, current_proxy
    cdef Proxy proxy = Proxy()
    hidden = tuple({id(each): each for each in containers if PyObject_GC_IsTracked(<PyObject*>each)}.values())
    for container in hidden:
        PyObject_GC_UnTrack(<PyObject*>container)
    proxy.itself, current_proxy = proxy, <PyObject*>proxy
    proxy = None
    # The collector moves each object behind the first one that it finds it in. Found in this list, a raw file could
    # come before its buffer, and would later be closed first. A hidden list leaves objects where they are.
    PyObject_GC_UnTrack(<PyObject*>spared)
    try:
        gc.collect()
    finally:
        reveal()  # The call does nothing while another thread is collecting.
        PyObject_GC_Track(<PyObject*>spared)


def set_class_attribute(type kind, str name, value):
    gc.get_referents(kind.__dict__)[0][name] = value
    PyType_Modified(<PyTypeObject*>kind)
