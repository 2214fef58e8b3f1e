"""The bytes of a message, and the one place that chooses how to reach them.

null       no bytes
simple     contiguous memory, used in place
vector     several pieces, never joined
strided    memory with gaps, packed and unpacked in whatever pieces a transport asks for

A buffer over the program's memory can be *relocated*: it takes a private copy and goes on with that, unnoticed by the
queues, frames and slices that refer to it. So they keep the Buffer, and never its address.
"""

import sys

cimport cython
from cpython.buffer cimport (
    PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_IsContiguous, PyBuffer_Release,
    PyObject_CheckBuffer, PyObject_GetBuffer,
)
from cpython.object cimport Py_TYPE
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, strchr, strcmp

from tagwire._native.allocator cimport allocate, deallocate
cimport tagwire._native.contents as contents
cimport tagwire._native.spares as spares
from tagwire._native.strides cimport copy_loop

from tagwire._native.references import holds_references

cdef extern from "ndarray.h":
    bint view_plain_array(object array, Py_buffer* view)

cdef extern from "Python.h":
    """
    #define is_only_a_reference(owner) \\
        (Py_REFCNT(owner) > 1 && !(Py_TYPE(owner)->tp_as_buffer && Py_TYPE(owner)->tp_as_buffer->bf_releasebuffer))
    """
    bint is_only_a_reference(void* owner)

cdef enum:
    RELEASE_GIL_FROM = 4 << 20
    STAGED_BYTES = 8 << 10
    DIGESTED_BYTES = 1 << 20

# Letting go of the program's buffer can free it, which runs its finalizers and weakref callbacks. The thread that holds
# the engine's lock therefore only lists such buffers, whichever queue, frame or operation had the last reference.
cdef unsigned long deferring_thread = 0
cdef Deferred* deferred = NULL

cdef struct BufferHead:  # Of a Py_buffer, whose owner Cython would count references to.
    void* buf
    void* obj

cdef char[1] NOWHERE


cdef void release_deferred() noexcept:
    """The code that this runs may call tagwire, or let another thread in here."""
    global deferred
    cdef Deferred* first
    while deferred != NULL:
        first, deferred = deferred, deferred.next
        PyBuffer_Release(&first.view)
        free(first)


cdef void release(Py_buffer* view) noexcept:
    global deferred
    cdef Deferred* entry
    cdef void* owner = (<BufferHead*>view).obj
    if owner == NULL or is_only_a_reference(owner) or deferring_thread != <unsigned long>PyThread_get_thread_ident():
        PyBuffer_Release(view)
        return
    entry = <Deferred*>malloc(sizeof(Deferred))
    if entry != NULL:  # Otherwise the buffer is leaked, which does less harm than a finalizer under the lock.
        entry.view, entry.next = view[0], deferred
        deferred = entry
    (<BufferHead*>view).obj = NULL


@cython.freelist(16)
cdef class Buffer:
    """`nbytes` of uninitialised memory of its own. Transports also point empty ones at memory that they lend."""

    def __cinit__(self, Py_ssize_t nbytes=0):
        cdef iovec block
        if nbytes:
            block = allocate(nbytes)
            if block.iov_base == NULL:
                raise MemoryError(f"no memory for a message of {nbytes} bytes")
            self.address, self.owned, self.nbytes = <char*>block.iov_base, block.iov_len, nbytes

    def __dealloc__(self):
        if self.owned:
            deallocate(iovec(self.address, self.owned))

    def __len__(self):
        return self.nbytes

    def __getbuffer__(self, Py_buffer* view, int flags):
        if self.nbytes and not self.owned:
            raise BufferError("only a Buffer with memory of its own can be viewed")
        PyBuffer_FillInfo(view, self, self.address if self.nbytes else NOWHERE, self.nbytes, False, flags)

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil:
        """The contiguous memory that starts at `offset`. Strided memory has none to offer."""
        return iovec(NULL, 0) if self.strided else iovec(self.address + offset, self.nbytes - offset)

    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil:
        memcpy(target, self.address + offset, length)

    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil:
        memcpy(self.address + offset, source, length)

    cpdef void copy_from(self, Py_ssize_t offset, Buffer source, Py_ssize_t start, Py_ssize_t length) noexcept:
        """Copies as much of the range as fits."""
        length = min(length, self.nbytes - offset, source.nbytes - start)
        if length < RELEASE_GIL_FROM:
            copy_range(self, offset, source, start, length)
        else:
            with nogil:
                copy_range(self, offset, source, start, length)

    cpdef Py_ssize_t contiguous_from(self, Py_ssize_t offset) noexcept:
        return self.piece_at(offset).iov_len if offset < self.nbytes else 0

    cpdef Buffer copy(self, Py_ssize_t start, Py_ssize_t length):
        cdef Buffer copied = Buffer.__new__(Buffer, length)
        copied.copy_from(0, self, start, length)
        copied.signature = self.signature if length == self.nbytes else contents.ANYTHING
        return copied

    cpdef bytes digest(self):
        from hashlib import blake2b

        state = blake2b()
        for offset in range(0, self.nbytes, DIGESTED_BYTES):
            state.update(self.copy(offset, min(DIGESTED_BYTES, self.nbytes - offset)))
        return state.digest()

    cdef void relocate(self) except *:
        """Goes on with a copy of the program's memory. `ProgressLoop.relocate` deals with those who know the old address."""


cdef void copy_range(Buffer target, Py_ssize_t offset, Buffer source, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
    cdef char[STAGED_BYTES] staged
    cdef Py_ssize_t step
    if length > 0 and source.address != NULL:
        target.write(offset, source.address + start, length)
    elif length > 0 and target.address != NULL:
        source.read(start, target.address + offset, length)
    else:
        while length > 0:
            step = min(length, <Py_ssize_t>STAGED_BYTES)
            source.read(start, staged, step)
            target.write(offset, staged, step)
            offset, start, length = offset + step, start + step, length - step


@cython.no_gc
cdef class Exported(Buffer):
    """Another object's memory."""

    def __dealloc__(self):
        release(&self.view)

    cdef void clear(self) noexcept:
        """Lets go of all that it holds, as freeing it would."""
        release(&self.view)
        if self.owned:
            deallocate(iovec(self.address, self.owned))
        self.owned, self.program = 0, None

    cdef void point_to(self, char* origin, Program program, Loop items) noexcept:
        """Makes this the bytes of a loop over `program`."""
        self.nbytes, self.strided = items.repeats * items.nbytes, items.repeats > 1 or items.body != NULL
        self.address = NULL if self.strided else origin + items.offset
        if self.strided:
            self.origin, self.program, self.items = origin, program, items

    cdef void refer_to(self, Exported whole) noexcept:
        """Keeps `whole` alive, and with it the format of its items."""
        PyBuffer_FillInfo(&self.view, whole, NULL, 0, whole.view.readonly, 0)
        self.view.format, self.view.itemsize = whole.view.format, whole.view.itemsize

    cpdef Exported window(self, Py_ssize_t start, Py_ssize_t length):
        """A range of its bytes, which keeps this alive and is relocated apart from it."""
        cdef Exported part = Exported.__new__(Exported)
        part.refer_to(self)
        part.signature = self.signature if length == self.nbytes else contents.without_shape(self.signature)
        part.nbytes, part.strided, part.address = length, self.strided, NULL if self.strided else self.address + start
        part.origin, part.program, part.items, part.skip = self.origin, self.program, self.items, self.skip + start
        return part

    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil:
        if self.strided:
            copy_loop(&self.items, self.origin, self.skip + offset, target, length, False)
        else:
            memcpy(target, self.address + offset, length)

    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil:
        if self.strided:
            copy_loop(&self.items, self.origin, self.skip + offset, <char*>source, length, True)
        else:
            memcpy(self.address + offset, source, length)

    cdef void relocate(self) except *:
        cdef Buffer copied
        cdef void* each
        if self.nbytes and not self.owned:
            copied = self.copy(0, self.nbytes)
            each = self.slices
            while each != NULL:
                (<Slice>each).address, (<Slice>each).strided = copied.address + (<Slice>each).skip, False
                each = (<Slice>each).after
            self.address, self.owned, copied.owned = copied.address, copied.owned, 0
        self.strided, self.view.format = False, NULL
        release(&self.view)


@cython.final
@cython.no_gc
cdef class Slice(Buffer):
    """A range of another buffer, which it follows if that relocates."""

    def __getbuffer__(self, Py_buffer* view, int flags):
        cdef bint read_only = isinstance(self.whole, Exported) and (<Exported>self.whole).view.readonly
        if self.strided:
            raise BufferError("memory with gaps cannot be viewed")
        PyBuffer_FillInfo(view, self, self.address if self.nbytes else NOWHERE, self.nbytes, read_only, flags)

    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil:
        self.whole.read(self.skip + offset, target, length)

    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil:
        self.whole.write(self.skip + offset, source, length)

    cdef void relocate(self) except *:
        self.whole.relocate()


cdef int unlink(object instance) noexcept:
    cdef Slice part = <Slice>instance
    if part.after != NULL:
        (<Slice>part.after).before = part.before
    if part.before != NULL:
        (<Slice>part.before).after = part.after
    elif part.whole is not None:
        part.whole.slices = part.after
    part.whole = None
    return 0


spares.keep_cleared_by(Slice, unlink)


cpdef Slice slice_of(Buffer whole, Py_ssize_t start, Py_ssize_t length):
    cdef Slice part = <Slice>spares.make(Slice)
    if type(whole) is Slice:
        whole, start = (<Slice>whole).whole, (<Slice>whole).skip + start
    part.whole, part.skip, part.nbytes, part.strided = whole, start, length, whole.strided
    part.address = NULL if whole.strided else whole.address + start
    part.after, whole.slices = whole.slices, <void*>part
    if part.after != NULL:
        (<Slice>part.after).before = <void*>part
    return part


cpdef Buffer part_of(Buffer whole, Py_ssize_t start, Py_ssize_t length):
    cdef Buffer member
    if start < 0 or length < 0 or start + length > whole.nbytes:
        raise IndexError(f"{length} bytes from {start} on are not within {whole.nbytes}")
    if length == whole.nbytes:
        return whole
    if type(whole) is not Vector:
        return slice_of(whole, start, length)
    pieces = []
    for member in (<Vector>whole).parts:
        if start < member.nbytes and start + length > 0:
            pieces.append(slice_of(member, max(start, 0), min(start + length, member.nbytes) - max(start, 0)))
        start -= member.nbytes
    return buffer_of(pieces, False)


@cython.no_gc
cdef class Vector(Buffer):
    def __dealloc__(self):
        free(self.members)
        free(self.pieces)

    cdef Py_ssize_t seek(self, Py_ssize_t offset) noexcept nogil:
        """Moves the cursor to the member that has this byte, and says where in it that is. Copies run forwards."""
        if offset < self.cursor_offset:
            self.cursor = self.cursor_offset = 0
        while offset >= self.cursor_offset + <Py_ssize_t>self.pieces[self.cursor].iov_len:
            self.cursor_offset += self.pieces[self.cursor].iov_len
            self.cursor += 1
        return offset - self.cursor_offset

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil:
        offset = self.seek(offset)
        return (<Buffer>self.members[self.cursor]).piece_at(offset)

    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil:
        copy_members(self, offset, target, length, False)

    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil:
        copy_members(self, offset, <char*>source, length, True)

    cdef iovec* table(self) noexcept:
        """Where the `count` pieces lie now."""
        for index in range(self.count):
            self.pieces[index].iov_base = (<Buffer>self.members[index]).address
        return self.pieces

    cdef void relocate(self) except *:
        for part in self.parts:
            (<Buffer>part).relocate()


cdef void copy_members(Vector vector, Py_ssize_t offset, char* packed, Py_ssize_t length, bint unpack) noexcept nogil:
    cdef Py_ssize_t start, step
    while length > 0:
        start = vector.seek(offset)
        step = min(length, <Py_ssize_t>vector.pieces[vector.cursor].iov_len - start)
        if unpack:
            (<Buffer>vector.members[vector.cursor]).write(start, packed, step)
        else:
            (<Buffer>vector.members[vector.cursor]).read(start, packed, step)
        offset, packed, length = offset + step, packed + step, length - step


cdef object ndarray = None  # Once NumPy is loaded, if its arrays' fields are known to us.


cdef bint get_plain_view(object data, Py_buffer* view) noexcept:
    """False unless `data` is known to be one run of numbers, which needs no further check."""
    if type(data) is bytes or type(data) is bytearray:
        return PyObject_GetBuffer(data, view, PyBUF_FORMAT) == 0
    return type(data) is ndarray and view_plain_array(data, view)


cdef int get_view(object data, Py_buffer* view) except -1:
    """With strides and a format."""
    global ndarray
    if ndarray is None and not strcmp(Py_TYPE(data).tp_name, "numpy.ndarray"):
        numpy = sys.modules.get("numpy")
        is_known = type(data) is getattr(numpy, "ndarray", None) and getattr(numpy, "__version__", "")[:2] in ("1.", "2.")
        ndarray = type(data) if is_known else None
    return PyObject_GetBuffer(data, view, PyBUF_STRIDES | PyBUF_FORMAT)


cdef bint may_hold_objects(const Py_buffer* view) noexcept:
    """False for a format that is plainly a number's. A record's may hide fields, and ctypes shows a union as bytes."""
    cdef const char* format = view.format
    if format == NULL or format[0] == b"O" or (format[0] == b"B" and view.itemsize > 1):
        return True
    return format[0] and format[1] and (format[0] == b"T" or strchr(format, b"O"))


cdef int export(object data, Exported exported) except -1:
    cdef Py_buffer* view = &exported.view
    if not PyObject_CheckBuffer(data):
        raise TypeError(f"a {type(data).__name__} is not a buffer; send() and recv() take any object")
    try:
        get_view(data, view)
    except ValueError:
        # NumPy has no format for dates, but does give their bytes.
        if getattr(getattr(data, "dtype", None), "hasobject", True):
            raise
        PyObject_GetBuffer(data, view, PyBUF_STRIDES)
    if may_hold_objects(view) and holds_references(data, "" if view.format == NULL else view.format.decode()):
        raise TypeError("an array of Python objects holds pointers, not data; use send() and recv()")
    exported.address, exported.nbytes = <char*>view.buf, view.len
    if view.len and not PyBuffer_IsContiguous(view, b"C"):
        follow_strides(exported)
    return 0


cdef int follow_strides(Exported exported) except -1:
    """In C order."""
    cdef Program inner, outer = Program.__new__(Program)
    outer.add_run(0, exported.view.itemsize)
    for axis in reversed(range(exported.view.ndim)):
        inner, outer = outer, Program.__new__(Program)
        outer.add(0, exported.view.shape[axis], exported.view.strides[axis], inner)
    exported.point_to(<char*>exported.view.buf, outer, outer.repeated(0, 1, 0))
    return 0


cdef Buffer single_buffer_of(object data, bint writable):
    if isinstance(data, Buffer):
        return <Buffer>data
    cdef Exported exported = Exported.__new__(Exported)
    if get_plain_view(data, &exported.view):
        exported.address, exported.nbytes = <char*>exported.view.buf, exported.view.len
    else:
        export(data, exported)
    exported.signature = contents.element_in(&exported.view) | contents.arrangement_of(&exported.view, contents.C_ORDER)
    if writable and exported.view.readonly:
        raise TypeError(f"cannot receive into a read-only {type(data).__name__}")
    return exported


cpdef Buffer buffer_of(object data, bint writable):
    """A Buffer for an object with the buffer protocol, or for a list or tuple of them."""
    cdef Vector vector
    cdef Buffer part
    if not isinstance(data, (list, tuple)):
        return single_buffer_of(data, writable)
    parts = [single_buffer_of(item, writable) for item in data]
    if len(parts) < 2:
        return parts[0] if parts else Buffer.__new__(Buffer)
    vector = Vector.__new__(Vector)
    vector.parts = parts
    vector.pieces = <iovec*>malloc(len(parts) * sizeof(iovec))
    vector.members = <void**>malloc(len(parts) * sizeof(void*))
    if vector.pieces == NULL or vector.members == NULL:
        raise MemoryError
    for part in parts:
        if part.nbytes:
            vector.members[vector.count], vector.pieces[vector.count].iov_len = <void*>part, part.nbytes
            if not vector.count:
                vector.signature = part.signature & contents.ELEMENT
            elif vector.signature != part.signature & contents.ELEMENT:
                vector.signature = contents.ANYTHING
            vector.count += 1
            vector.nbytes += part.nbytes
            vector.strided |= part.strided
    return vector


cpdef int signature_in(memory) noexcept:
    cdef int found = -1, own
    if type(memory) is list:
        for block in <list>memory:
            own = signature_in(block)
            found = own if found < 0 else found if own < 0 or own == found else contents.ANYTHING
    elif memory is not None and (<Buffer>memory).nbytes:
        found = (<Buffer>memory).signature
    return found
