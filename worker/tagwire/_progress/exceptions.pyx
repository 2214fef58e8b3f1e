"""Remembers the latest exception at each of the last few places in the program's own code that one reached.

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
from tagwire_common.protocol.views import DEEPEST_SEARCH, LONGEST_TEXT, Caught, Frame

cdef extern from "raises.h":
    void watch_raises(void (*handler)(PyObject*, PyObject*) noexcept)
    void refill_raises()

cdef extern from "Python.h":
    ctypedef struct PyBaseExceptionObject:
        PyObject* args
        PyObject* traceback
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
    MOST_PLACES = 32
    REPEAT_NS = 1_000_000  # A loop that keeps raising at one place is noted no more often than this.

# These steer a loop, and are no sign of trouble.
cdef tuple ORDINARY = (
    StopIteration, StopAsyncIteration, GeneratorExit, SystemExit, KeyboardInterrupt, BlockingIOError, errors.Timeout,
)
cdef int deepest = DEEPEST_SEARCH

cdef Engine the_engine
cdef dict caught = {}
cdef object latest_code = None
cdef int latest_offset
cdef int64_t latest_at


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
    cdef PyObject* traceback = (<PyBaseExceptionObject*>error).traceback
    if traceback != NULL:
        note(<PyObject*>error, traceback)


cdef void upkeep() noexcept:
    refill_raises()


cdef void note(PyObject* raised, PyObject* traceback) noexcept:
    try:
        remember(raised, traceback)
    except (RecursionError, MemoryError):  # The program is at that limit, and may well be about to catch this.
        pass


cdef void remember(PyObject* raised, PyObject* traceback) except *:
    """It is called for each frame that the exception reaches, which is then the first of its traceback."""
    global latest_code, latest_offset, latest_at
    cdef int offset = 0
    cdef int64_t now
    cdef PyTracebackObject* entry = <PyTracebackObject*>traceback
    error = <object>raised
    if not PyTraceBack_Check(traceback) or not sites.is_program(code_of(entry.tb_frame)):
        return
    if PyErr_GivenExceptionMatches(error, ORDINARY):
        return
    code = None
    for _ in range(deepest):
        if entry == NULL:
            break
        if sites.is_program(code_of(entry.tb_frame)):
            code, offset = code_of(entry.tb_frame), entry.tb_lasti
        entry = entry.tb_next
    now = monotonic_ns()
    if code is latest_code and offset == latest_offset and now - latest_at < REPEAT_NS:
        return
    latest_code, latest_offset, latest_at = code, offset, now
    place = code.co_filename, max(PyCode_Addr2Line(<void*>code, offset), 0), code.co_name
    if caught.pop(place, None) is None and len(caught) == MOST_PLACES:
        del caught[next(iter(caught))]
    caught[place] = PyType_GetName(raised.ob_type), details_of(raised), now, traffic_so_far()


cdef list details_of(PyObject* raised):
    cdef PyObject* arguments = (<PyBaseExceptionObject*>raised).args
    values = [] if arguments == NULL else list((<tuple>arguments)[:3])
    if PyErr_GivenExceptionMatches(<object>raised, OSError) and (<PyOSErrorObject*>raised).filename != NULL:
        values = values[1:] + [<object>(<PyOSErrorObject*>raised).filename]  # Its words say what its number does.
    return [
        (<str>value)[:LONGEST_TEXT] if type(value) is str else value
        for value in values
        if type(value) is str or type(value) is float or (type(value) is int and -(1 << 64) < value < 1 << 64)
    ]


cdef int64_t traffic_so_far() noexcept:
    return the_engine.sender.departures + the_engine.completions.count


def latest():
    found = []
    for place, (kind, details, raised_at, traffic) in list(caught.items()):
        text = f"{kind}: {', '.join([str(each) for each in details])}" if details else kind
        found.append(Caught(text, Frame(*place), (monotonic_ns() - raised_at) / 1e9, traffic_so_far() - traffic))
    return found
