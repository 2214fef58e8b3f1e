"""Remembers the latest exception that reached the program's own code.

A rank that catches one often skips a call, and the job then hangs somewhere else. Only the exception's type, its plain
arguments and its place are kept, so nothing of the program's lives longer, and none of its code is run.
"""

import sys

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

cimport tagwire._native.sites as sites
from tagwire._engine.engine cimport Engine
from tagwire._native.system cimport monotonic_ns

from tagwire_common import errors
from tagwire_common.protocol.views import DEEPEST_SEARCH, LONGEST_TEXT, Caught, Frame, clipped

cdef extern from "raises.h":
    void watch_raises(void (*handler)(PyObject*, PyObject*) noexcept)
    void refill_raises()

cdef extern from "Python.h":
    ctypedef struct PyBaseExceptionObject:
        PyObject* args
    ctypedef struct PyOSErrorObject:
        PyObject* filename
    ctypedef struct PyTracebackObject:
        PyTracebackObject* tb_next
        void* tb_frame
        int tb_lasti
    bint PyTraceBack_Check(PyObject* candidate)
    bint PyErr_GivenExceptionMatches(object given, object classes)
    object code_of "(PyObject*)PyFrame_GetCode"(void* frame)
    int PyCode_Addr2Line(void* code, int offset)
    object PyType_GetName(void* cls)

cdef enum:
    MONITORING_TOOL = 4  # Python keeps the lower numbers for debuggers, coverage and profilers.
    MOST_PLACES = 64

# These steer a loop, and are no sign of trouble.
cdef tuple ORDINARY = (
    StopIteration, StopAsyncIteration, GeneratorExit, SystemExit, KeyboardInterrupt, BlockingIOError, errors.Timeout,
)
cdef int deepest = DEEPEST_SEARCH

cdef Engine the_engine
cdef object kind = None, code = None
cdef list details = []
cdef set places = set()
cdef int offset
cdef int64_t raised_at, traffic


def watch(Engine engine):
    global the_engine
    the_engine = engine
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is None:
        watch_raises(note)
    elif monitoring.get_tool(MONITORING_TOOL) is None:
        monitoring.use_tool_id(MONITORING_TOOL, "tagwire")
        monitoring.register_callback(MONITORING_TOOL, monitoring.events.RAISE, on_raise)
        monitoring.set_events(MONITORING_TOOL, monitoring.events.RAISE)


def on_raise(code, offset, error):
    if sites.is_program(code):
        traceback = BaseException.__traceback__.__get__(error)
        note(<PyObject*>error, <PyObject*>traceback)


cdef void upkeep() noexcept:
    refill_raises()


cdef void note(PyObject* raised, PyObject* traceback) noexcept:
    """It is called for each frame that the exception reaches, which is then the first of its traceback."""
    global kind, code, offset, details, raised_at, traffic
    cdef PyTracebackObject* entry = <PyTracebackObject*>traceback
    error = <object>raised
    if not PyTraceBack_Check(traceback) or not sites.is_program(code_of(entry.tb_frame)):
        return
    if PyErr_GivenExceptionMatches(error, ORDINARY):
        return
    for _ in range(deepest):
        if entry == NULL:
            break
        if sites.is_program(code_of(entry.tb_frame)):
            code, offset = code_of(entry.tb_frame), entry.tb_lasti
        entry = entry.tb_next
    if len(places) < MOST_PLACES:
        places.add((code.co_filename, PyCode_Addr2Line(<void*>code, offset)))
    del details[:]
    if (<PyBaseExceptionObject*>raised).args != NULL:
        for argument in (<tuple>(<PyBaseExceptionObject*>raised).args)[:3]:
            keep_if_plain(argument)
    if PyErr_GivenExceptionMatches(error, OSError) and (<PyOSErrorObject*>raised).filename != NULL:
        keep_if_plain(<object>(<PyOSErrorObject*>raised).filename)
    kind, raised_at, traffic = PyType_GetName(raised.ob_type), monotonic_ns(), traffic_so_far()


cdef void keep_if_plain(value) except *:
    if type(value) is str:
        details.append((<str>value)[:LONGEST_TEXT])
    elif type(value) is float or (type(value) is int and -(1 << 64) < value < 1 << 64):
        details.append(value)


cdef int64_t traffic_so_far() noexcept:
    return the_engine.sender.departures + the_engine.completions.count


def latest():
    if kind is None:
        return None
    text = f"{kind}: {', '.join([str(each) for each in details])}" if details else kind
    where = Frame(code.co_filename, max(PyCode_Addr2Line(<void*>code, offset), 0), code.co_name)
    all_places = [f"{clipped(str.rpartition(file, '/')[2])}:{line}" for file, line in list(places)]
    return Caught(text, where, (monotonic_ns() - raised_at) / 1e9, traffic_so_far() - traffic, all_places)
