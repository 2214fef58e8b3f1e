"""Finds the memory of arrays that lack the buffer protocol: tensors, and NumPy's own dates and extension types."""

import sys

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from tagwire._datatypes.mappings cimport is_accessible

cdef struct Tensor:  # DLPack's DLTensor
    char* data
    int32_t device_type, device_id, ndim
    uint8_t kind, bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset

cdef struct VersionedTensor:
    uint32_t major, minor
    void* manager
    void* deleter
    uint64_t flags
    Tensor tensor

cdef enum:
    READ_ONLY = 1

# The CPU's, and CUDA's and ROCm's pinned or managed memory.
cdef frozenset HOST_DEVICES = frozenset([1, 3, 11, 13])
cdef dict CODES = {
    (kind, 8 * size): f"{letter}{size}"
    for kind, letter in {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}.items()
    for size in (1, 2, 4, 8, 16)
} | {(4, 16): "E"}


class Described:
    def __init__(self, interface):
        self.__array_interface__ = interface


cdef tuple describe(holder, cause):
    """The address, the size, whether it is read-only, the type code, and the object that keeps the memory."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(holder, numpy.ndarray):
        return describe_array(numpy.asarray(holder), holder)
    if hasattr(holder, "__dlpack__"):
        return describe_tensor(holder)
    if hasattr(holder, "__cuda_array_interface__"):
        import numpy

        array = numpy.asarray(Described(dict(holder.__cuda_array_interface__)))
        address, nbytes, readonly, code, owner = describe_array(array, holder)
        if not array.dtype.hasobject and not is_accessible(address, nbytes, False):
            raise BufferError("the buffer is in GPU memory: copy it to the host first")
        return address, nbytes, readonly or not is_accessible(address, nbytes, True), code, owner
    if isinstance(cause, ValueError):
        raise ValueError(f"this {type(holder).__name__} has no memory to use: {cause}") from None
    raise TypeError(f"expected a buffer, such as a NumPy array or a bytearray, not {type(holder).__name__}")


cdef tuple describe_array(array, holder):
    if not array.flags.forc:
        raise BufferError(f"the {type(holder).__name__} is not contiguous")
    code = array.dtype.str.lstrip("|").partition("[")[0]
    code = "O" if array.dtype.hasobject else "E" if array.dtype.name == "bfloat16" else code
    return array.ctypes.data, array.nbytes, not array.flags.writeable, code, holder


cdef tuple describe_tensor(holder):
    """The capsule is never marked as used, so it frees the tensor when it goes."""
    cdef VersionedTensor* versioned = NULL
    cdef Tensor* tensor
    cdef int64_t items = 1
    try:
        try:
            capsule = holder.__dlpack__(max_version=(1, 0))
        except TypeError:
            capsule = holder.__dlpack__()
    except RuntimeError as reason:
        raise BufferError(f"cannot use this {type(holder).__name__} from the CPU: {reason}") from reason
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <VersionedTensor*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
    if not (PyCapsule_IsValid(capsule, "dltensor") if versioned == NULL else versioned.major == 1):
        raise BufferError(f"this {type(holder).__name__} gave no DLPack capsule of a known version")
    tensor = <Tensor*>PyCapsule_GetPointer(capsule, "dltensor") if versioned == NULL else &versioned.tensor
    if tensor.device_type not in HOST_DEVICES:
        raise BufferError("the buffer is in GPU memory: copy it to the host first")
    for axis in range(tensor.ndim):
        items *= tensor.shape[axis]
    if items and not (is_contiguous(tensor, True) or is_contiguous(tensor, False)):
        raise BufferError(f"the {type(holder).__name__} is not contiguous")
    code = CODES.get((tensor.kind, tensor.bits)) if tensor.lanes == 1 else None
    return (
        <size_t>(tensor.data + tensor.byte_offset),
        (items * tensor.bits * tensor.lanes + 7) // 8,
        versioned != NULL and versioned.flags & READ_ONLY,
        code or f"DLPack's type {tensor.kind} of {tensor.bits} bits",
        capsule,
    )


cdef bint is_contiguous(const Tensor* tensor, bint in_c_order) noexcept:
    cdef int64_t expected = 1
    cdef int axis
    for index in range(0 if tensor.strides == NULL else tensor.ndim):
        axis = tensor.ndim - 1 - index if in_c_order else index
        if tensor.shape[axis] > 1 and tensor.strides[axis] != expected:
            return False
        expected *= tensor.shape[axis]
    return True
