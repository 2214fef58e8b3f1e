"""Free lists for the subclasses that each message needs an instance of. Cython has them only for base classes.

The class's slots for making and freeing an instance are replaced. An instance whose last reference goes is cleared,
which leaves None in every field that holds an object. It then differs from a new one only in its numbers, so copying a
new one over it changes no reference count. The collector must not see a spare: it could take it for garbage, and clear
it after it has been handed out again.
"""

from cpython.object cimport Py_TPFLAGS_HAVE_GC, Py_TPFLAGS_HEAPTYPE, PyObject
from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy

cdef extern from "Python.h":
    ctypedef struct Class "PyTypeObject":
        object (*tp_new)(Class*, PyObject*, PyObject*)
        void (*tp_dealloc)(PyObject*) noexcept
        Clear tp_clear
        Py_ssize_t tp_basicsize
        unsigned long tp_flags
    Class* class_of "Py_TYPE"(PyObject* instance)
    object hand_over "(PyObject*)"(PyObject* reference)
    void Py_SET_REFCNT(PyObject* instance, Py_ssize_t count)
    void PyObject_GC_Track(void* instance)
    void PyObject_GC_UnTrack(void* instance)

cdef enum:
    MOST_CLASSES = 4
    MOST_SPARES = 256

cdef struct FreeList:
    Class* cls
    object (*make)(Class*, PyObject*, PyObject*)
    void (*free)(PyObject*) noexcept
    Clear clear
    PyObject* blank
    int count
    PyObject* spares[MOST_SPARES]

cdef FreeList[MOST_CLASSES] lists
cdef int classes = 0
cdef tuple NO_ARGUMENTS = ()


cpdef void keep(type cls) except *:
    if not (<Class*>cls).tp_flags & Py_TPFLAGS_HEAPTYPE:
        keep_cleared_by(cls, (<Class*>cls).tp_clear)


cdef void keep_cleared_by(type cls, Clear clear) except *:
    global classes
    if classes == MOST_CLASSES:
        raise OverflowError(f"there is no free list left for {cls}")
    cdef Class* slots = <Class*>cls
    cdef FreeList* entry = &lists[classes]
    blank = cls.__new__(cls)
    Py_INCREF(blank)
    entry.cls, entry.make, entry.free, entry.clear, entry.blank = slots, slots.tp_new, slots.tp_dealloc, clear, <PyObject*>blank
    slots.tp_new, slots.tp_dealloc = take, give_back
    classes += 1


cdef object make(type cls):
    """For the class's own module, where Cython's `__new__` passes the slot by."""
    return take(<Class*>cls, <PyObject*>NO_ARGUMENTS, NULL)


cdef inline FreeList* list_of(Class* cls) noexcept:
    cdef FreeList* entry = lists
    while entry.cls != cls:
        entry += 1
    return entry


cdef object take(Class* cls, PyObject* arguments, PyObject* keywords):
    cdef FreeList* entry = list_of(cls)
    if not entry.count:
        return entry.make(cls, arguments, keywords)
    entry.count -= 1
    if cls.tp_flags & Py_TPFLAGS_HAVE_GC:
        PyObject_GC_Track(entry.spares[entry.count])
    return hand_over(entry.spares[entry.count])


cdef void give_back(PyObject* instance) noexcept:
    cdef Class* cls = class_of(instance)
    cdef FreeList* entry = list_of(cls)
    if cls.tp_flags & Py_TPFLAGS_HAVE_GC:
        PyObject_GC_UnTrack(instance)
    Py_SET_REFCNT(instance, 1)
    entry.clear(<object>instance)  # It can run finalizers, and those can take and give back others.
    if entry.count == MOST_SPARES:
        Py_SET_REFCNT(instance, 0)
        entry.free(instance)
        return
    memcpy(instance + 1, entry.blank + 1, cls.tp_basicsize - sizeof(PyObject))
    entry.spares[entry.count] = instance
    entry.count += 1
