"""Copies the interpreter's threads and frames, without running any of the program's code.

Names are read from where they are stored, never through a property or `__str__`. Each copy is made with the GIL held
throughout and the garbage collector paused, for two reasons. A frame that outlived the copy would keep the program's
locals, and later free them on our thread. And Python 3.11 can collect inside `sys._current_frames`, where a finalizer
that lets go of the GIL can deadlock the interpreter.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.signal cimport SIG_DFL, SIG_IGN
from libc.stdint cimport uintptr_t
from posix.signal cimport sigaction, sigaction_t

import sys
from sys import _current_exceptions, _current_frames
from types import CodeType

from tagwire._progress.threads import own
from tagwire_common.protocol.views import (
    DEEPEST_SEARCH, DEEPEST_STACK, LISTED_STACKS, LISTED_THREADS, LONGEST_TEXT, Frame, FrameLayout,
)
from tagwire._rank import (
    OWN_FILES,
)

cdef extern from "Python.h":
    ctypedef struct PyThreadState
    ctypedef struct PyFrameObject
    ctypedef struct PyCodeObject:
        PyObject* co_filename
        PyObject* co_name
    int PyGC_Disable()
    int PyGC_Enable()
    PyThreadState* PyThreadState_Get()
    PyThreadState* PyThreadState_Next(PyThreadState* state)
    unsigned long PyThread_get_thread_ident()
    object code_of "(PyObject*)PyFrame_GetCode"(PyFrameObject* frame)
    int PyFrame_GetLineNumber(PyFrameObject* frame)
    bint PyUnicode_Check(object text)
    str PyUnicode_Substring(object text, Py_ssize_t start, Py_ssize_t end)
    object PyObject_GenericGetDict(object owner, void* context)

cdef extern from "frames.h":
    enum:
        KNOWS_FRAMES, THREAD_NEWER, THREAD_FRAME, CFRAME_FRAME
        FRAME_PREVIOUS, FRAME_CODE, FRAME_INSTRUCTION, FRAME_OWNER, LAST_PYTHON_OWNER
        CODE_FILE, CODE_NAME, CODE_FIRST_LINE, CODE_LINES, CODE_INSTRUCTIONS, ASCII_DATA, UNICODE_DATA


@cython.final
@cython.no_gc
cdef class ThreadCopy:
    cdef readonly str name
    cdef readonly bint daemon
    cdef readonly list frames


def other_threads():
    """The program's threads by their idents, oldest first, with those that have no Python frame.

    Such a thread runs a function written in C, as the main thread does in `atexit.register(os.system, ...)`.
    One thread more than `LISTED_THREADS` shows that there are too many to list.
    """
    cdef bint collecting = PyGC_Disable()
    try:
        return copy_threads()
    finally:
        if collecting:
            PyGC_Enable()


cpdef str text_of(value):
    """The start of a string, even of a subclass. Anything else is empty."""
    return PyUnicode_Substring(value, 0, LONGEST_TEXT) if PyUnicode_Check(value) else ""


def is_caught(int number):
    """Whether the signal has a handler, in Python or in C."""
    cdef sigaction_t action
    return sigaction(number, NULL, &action) == 0 and <void*>action.sa_handler not in (<void*>SIG_DFL, <void*>SIG_IGN)


def frame_layout():
    """None for a Python whose frames we cannot read."""
    cdef PyThreadState* oldest = PyThreadState_Get()
    if not KNOWS_FRAMES:
        return None
    while PyThreadState_Next(oldest):
        oldest = PyThreadState_Next(oldest)
    return FrameLayout(
        own_files=OWN_FILES,
        oldest_thread=<uintptr_t>oldest,
        thread_newer=THREAD_NEWER,
        thread_frame=[THREAD_FRAME] if CFRAME_FRAME < 0 else [THREAD_FRAME, CFRAME_FRAME],
        frame_previous=FRAME_PREVIOUS,
        frame_code=FRAME_CODE,
        frame_instruction=FRAME_INSTRUCTION,
        frame_owner=FRAME_OWNER,
        last_python_owner=LAST_PYTHON_OWNER,
        code_type=id(CodeType),
        code_file=CODE_FILE,
        code_name=CODE_NAME,
        code_first_line=CODE_FIRST_LINE,
        code_lines=CODE_LINES,
        code_instructions=CODE_INSTRUCTIONS,
        ascii_data=ASCII_DATA,
        unicode_data=UNICODE_DATA,
    )


cdef dict copy_threads():
    cdef ThreadCopy copy
    cdef dict copies = {}, fields
    cdef list idents = list(_current_exceptions())  # It has every thread, newest first.
    cdef dict frames = _current_frames()
    # The program may not have imported `threading`, or be half-way through doing so.
    active = fields_of(sys.modules.get("threading")).get("_active")
    for ident in reversed(idents):
        if ident in own or ident == PyThread_get_thread_ident():
            continue
        fields = fields_of(active.get(ident) if type(active) is dict else None)
        copy = copies[ident] = ThreadCopy()
        copy.name = text_of(fields.get("_name")) or ("MainThread" if ident == idents[-1] else f"thread {ident}")
        copy.daemon = fields.get("_daemonic") is True
        copy.frames = program_frames(frames.get(ident), DEEPEST_STACK if len(copies) <= LISTED_STACKS else 1)
        if len(copies) > LISTED_THREADS:
            break
    return copies


cdef dict fields_of(owner):
    """Its `__dict__`, past any `__getattribute__`."""
    try:
        fields = None if owner is None else PyObject_GenericGetDict(owner, NULL)
    except AttributeError:
        fields = None
    return fields if type(fields) is dict else {}


cdef list program_frames(frame, Py_ssize_t most):
    """Innermost first, and without their source."""
    cdef list found = []
    cdef str file
    for _ in range(DEEPEST_SEARCH):
        if frame is None or len(found) == most:
            break
        code = code_of(<PyFrameObject*>frame)
        file = text_of(<object>(<PyCodeObject*>code).co_filename)
        if not file.startswith(OWN_FILES):
            line = max(PyFrame_GetLineNumber(<PyFrameObject*>frame), 0)
            found.append(Frame(file, line, text_of(<object>(<PyCodeObject*>code).co_name)))
        frame = frame.f_back
    return found
