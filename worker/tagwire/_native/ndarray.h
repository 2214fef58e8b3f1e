/* Views a plain NumPy array from its fields. NumPy's own export builds a format string each time, which costs a fifth
   of a small message. These leading fields are part of NumPy's binary interface, and the same in versions 1 and 2. */
#include <Python.h>

typedef struct {
    PyObject_HEAD
    PyTypeObject *scalar_type;
    char kind, code, byte_order;
} ItemType;

typedef struct {
    PyObject_HEAD
    char *data;
    int dimensions;
    Py_ssize_t *shape, *strides;
    PyObject *base;
    ItemType *item;
    int flags;
} Array;

enum { C_CONTIGUOUS = 0x1, ALIGNED = 0x100, WRITEABLE = 0x400 };

/* 0 unless the array is one aligned run of native numbers. */
static inline int view_plain_array(PyObject *object, Py_buffer *view) {
    const Array *array = (const Array *)object;
    const char *format;
    Py_ssize_t itemsize, nbytes;
    switch (array->item->code) {
        case 'd': format = "d", itemsize = sizeof(double); break;
        case 'f': format = "f", itemsize = sizeof(float); break;
        case 'l': format = "l", itemsize = sizeof(long); break;
        case 'i': format = "i", itemsize = sizeof(int); break;
        case 'L': format = "L", itemsize = sizeof(long); break;
        case 'I': format = "I", itemsize = sizeof(int); break;
        case 'D': format = "Zd", itemsize = 2 * sizeof(double); break;
        case 'F': format = "Zf", itemsize = 2 * sizeof(float); break;
        case 'b': format = "b", itemsize = 1; break;
        case 'B': format = "B", itemsize = 1; break;
        case '?': format = "?", itemsize = 1; break;
        default: return 0;
    }
    /* The sign bit marks an array that is writable only with a warning. */
    if (array->flags < 0 || ~array->flags & (C_CONTIGUOUS | ALIGNED)) return 0;
    if (array->item->byte_order != '=' && array->item->byte_order != '|') return 0;
    nbytes = itemsize;
    for (int axis = 0; axis < array->dimensions; axis++) nbytes *= array->shape[axis];
    /* The shape is the array's own, and so is good only until Python code runs. */
    *view = (Py_buffer){
        array->data, Py_NewRef(object), nbytes, itemsize, !(array->flags & WRITEABLE), array->dimensions, (char *)format,
        array->shape,
    };
    return 1;
}
