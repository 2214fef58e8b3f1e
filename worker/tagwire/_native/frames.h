/* Where this version of CPython keeps a thread's frames. The numbers only guide a reader in another process, so a wrong
   one costs a stack and nothing else. With a version that is not named here, `KNOWS_FRAMES` is 0. */
#include <Python.h>
#include <stddef.h>

#if PY_VERSION_HEX < 0x030F0000 && !defined(Py_GIL_DISABLED)
#define KNOWS_FRAMES 1

#ifndef Py_BUILD_CORE
#define Py_BUILD_CORE 1
#endif
#if PY_VERSION_HEX >= 0x030E0000
#include "internal/pycore_interpframe_structs.h"
#else
#include "internal/pycore_frame.h"
#endif

#if PY_VERSION_HEX >= 0x030D0000
#define THREAD_FRAME offsetof(PyThreadState, current_frame)
#define CFRAME_FRAME (-1)
#define FRAME_CODE offsetof(_PyInterpreterFrame, f_executable)
#define FRAME_INSTRUCTION offsetof(_PyInterpreterFrame, instr_ptr)
#else
#define THREAD_FRAME offsetof(PyThreadState, cframe)
#define CFRAME_FRAME offsetof(_PyCFrame, current_frame)
#define FRAME_CODE offsetof(_PyInterpreterFrame, f_code)
#define FRAME_INSTRUCTION offsetof(_PyInterpreterFrame, prev_instr)
#endif
#define FRAME_PREVIOUS offsetof(_PyInterpreterFrame, previous)
#define FRAME_OWNER offsetof(_PyInterpreterFrame, owner)
#define LAST_PYTHON_OWNER FRAME_OWNED_BY_FRAME_OBJECT

#else
#define KNOWS_FRAMES 0
enum { THREAD_FRAME, CFRAME_FRAME, FRAME_CODE, FRAME_INSTRUCTION, FRAME_PREVIOUS, FRAME_OWNER, LAST_PYTHON_OWNER };
#endif

#define THREAD_NEWER offsetof(PyThreadState, prev)
#define CODE_FILE offsetof(PyCodeObject, co_filename)
#define CODE_NAME offsetof(PyCodeObject, co_name)
#define CODE_FIRST_LINE offsetof(PyCodeObject, co_firstlineno)
#define CODE_LINES offsetof(PyCodeObject, co_linetable)
#define CODE_INSTRUCTIONS offsetof(PyCodeObject, co_code_adaptive)
#define ASCII_DATA sizeof(PyASCIIObject)
#define UNICODE_DATA sizeof(PyCompactUnicodeObject)
