"""The commonest reductions, for operands so short that calling NumPy would cost more than the message."""

cimport cython
from libc.stdint cimport int32_t, int64_t

cdef enum:
    ADD, MULTIPLY, MINIMUM, MAXIMUM

cdef enum:
    FLOAT64, FLOAT32, INT64, INT32

OPERATIONS = ("add", "multiply", "minimum", "maximum")
ITEMS = ("<f8", "<f4", "<i8", "<i4")

ctypedef fused Item:
    double
    float
    int64_t
    int32_t


cdef void accumulate_items(int operation, Item* total, Item* operand, Py_ssize_t nbytes) noexcept:
    cdef Item a, b
    for index in range(nbytes // <Py_ssize_t>sizeof(Item)):
        a, b = total[index], operand[index]
        if operation == ADD:
            total[index] = a + b
        elif operation == MULTIPLY:
            total[index] = a * b
        else:  # NaN wins, as in NumPy.
            total[index] = a if a != a or (a < b if operation == MINIMUM else a > b) else b


@cython.final
cdef class Kernel:
    @staticmethod
    def find(str ufunc, str dtype):
        if ufunc not in OPERATIONS or dtype not in ITEMS:
            return None
        cdef Kernel kernel = Kernel()
        kernel.operation, kernel.item = OPERATIONS.index(ufunc), ITEMS.index(dtype)
        return kernel

    cdef void accumulate(self, Buffer total, Buffer operand) noexcept:
        if self.item == FLOAT64:
            accumulate_items(self.operation, <double*>total.address, <double*>operand.address, total.nbytes)
        elif self.item == FLOAT32:
            accumulate_items(self.operation, <float*>total.address, <float*>operand.address, total.nbytes)
        elif self.item == INT64:
            accumulate_items(self.operation, <int64_t*>total.address, <int64_t*>operand.address, total.nbytes)
        else:
            accumulate_items(self.operation, <int32_t*>total.address, <int32_t*>operand.address, total.nbytes)
