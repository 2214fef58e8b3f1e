/* Walks the calling thread's Python frames. The public interface makes an object of each frame, which costs as much as
   a tenth of a message, so it is used only with a Python whose own frames we do not know. */
#include "frames.h"

#if KNOWS_FRAMES
#define FIELD(type, owner, offset) (*(type *)((char *)(owner) + (offset)))

static inline void *python_frame_from(void *frame) {
    while (frame && FIELD(char, frame, FRAME_OWNER) > LAST_PYTHON_OWNER) frame = FIELD(void *, frame, FRAME_PREVIOUS);
    return frame;
}

static inline void *innermost_frame(void) {
    void *frame = FIELD(void *, PyThreadState_Get(), THREAD_FRAME);
    return python_frame_from(CFRAME_FRAME < 0 ? frame : FIELD(void *, frame, CFRAME_FRAME));
}

static inline void *outer_frame(void *frame) { return python_frame_from(FIELD(void *, frame, FRAME_PREVIOUS)); }

/* Python 3.14 keeps flags in the low bits of a reference. */
static inline PyObject *frame_code(void *frame) { return (PyObject *)(FIELD(uintptr_t, frame, FRAME_CODE) & ~(uintptr_t)7); }

static inline int frame_offset(void *frame) {
    return (int)(FIELD(char *, frame, FRAME_INSTRUCTION) - ((char *)frame_code(frame) + CODE_INSTRUCTIONS));
}

#else
/* What a running frame refers to outlives our use of it. */
static inline void *borrowed(void *reference) {
    Py_XDECREF((PyObject *)reference);
    return reference;
}

#define innermost_frame() ((void *)PyEval_GetFrame())
#define outer_frame(frame) borrowed(PyFrame_GetBack((PyFrameObject *)(frame)))
#define frame_code(frame) ((PyObject *)borrowed(PyFrame_GetCode((PyFrameObject *)(frame))))
#define frame_offset(frame) PyFrame_GetLasti((PyFrameObject *)(frame))
#endif
