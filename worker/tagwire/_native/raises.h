/* Has Python 3.11 report exceptions without tracing anything else. Later versions have sys.monitoring for that.

   3.11 calls a thread's trace function for an exception whenever there is one, but for lines and calls only once
   tracing has been switched on. So we set the function and leave the switch alone. Python does switch tracing on after
   calling it, so the function takes itself away again, and has a pending call put it back. It does that as a Python
   function begins, where pending calls are run at once, or else after a few lines. That costs a microsecond or two, and
   a program that raises all the time is not watched beyond a budget. A trace or profile function of the program's own
   always takes precedence. */
#include <Python.h>

typedef void (*RaiseHandler)(PyObject *exception, PyObject *traceback);

#if PY_VERSION_HEX < 0x030C0000
enum { MOST_RAISES = 10000, RAISES_IN_A_REFILL = 1000, MOST_TRACED_LINES = 24 };

static RaiseHandler raise_handler;
static PyThreadState *watched_thread;
static int raises_left = MOST_RAISES, traced_lines;

static int on_trace_event(PyObject *owner, PyFrameObject *frame, int event, PyObject *argument);

static int arm_thread(PyThreadState *thread) {
    if (!thread->c_tracefunc && !thread->c_profilefunc && raises_left > 0) thread->c_tracefunc = on_trace_event;
    return 0;
}

static int arm_main_thread(void *unused) { return arm_thread(PyThreadState_Get()); }

static int on_trace_event(PyObject *owner, PyFrameObject *frame, int event, PyObject *argument) {
    if (event == PyTrace_EXCEPTION) {
        raise_handler(PyTuple_GET_ITEM(argument, 1), PyTuple_GET_ITEM(argument, 2));
    } else if (event == PyTrace_CALL || (event == PyTrace_LINE && ++traced_lines >= MOST_TRACED_LINES)) {
        traced_lines = 0;
        PyThreadState_Get()->c_tracefunc = NULL;
        if (--raises_left > 0) Py_AddPendingCall(arm_main_thread, NULL);
    }
    return 0;
}

/* Watches the oldest thread, which is the main one. */
static void watch_raises(RaiseHandler handler) {
    raise_handler = handler;
    watched_thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    while (PyThreadState_Next(watched_thread)) watched_thread = PyThreadState_Next(watched_thread);
    arm_thread(watched_thread);
}

static void refill_raises(void) {
    if (!watched_thread) return;
    raises_left = Py_MIN(Py_MAX(raises_left, 0) + RAISES_IN_A_REFILL, MOST_RAISES);
    arm_thread(watched_thread);
}

#else
static void watch_raises(RaiseHandler handler) {}
static void refill_raises(void) {}
#endif
