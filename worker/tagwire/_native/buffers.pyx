"""The bytes of a message, and the one place that chooses how to reach them.

null       no bytes
simple     contiguous memory, used in place
vector     several pieces, never joined
temporary  strided memory, packed once before a send and unpacked once after a receive
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy
from posix.mman cimport MADV_HUGEPAGE, madvise
from posix.stdlib cimport posix_memalign

cdef enum:
    CACHE_LINE = 64
    ALIGNED_FROM = 1024
    HUGE_PAGE = 2 << 20
    RELEASE_GIL_FROM = 4 << 20
    KEPT_BYTES = 24 << 20
    SPARE_BLOCKS = 2
    SMALLEST_SPARE = 128 << 10
    LARGEST_SPARE = 128 << 20

# Fresh memory costs more in page faults than the copy into it, so the last large blocks are kept for the next message.
cdef struct Spares:
    iovec[SPARE_BLOCKS] blocks
    int next

cdef Spares[2] spares  # Below a huge page, and from there up.


def keep_freed_memory():
    """The same for smaller blocks and libzmq's frames: glibc keeps twice the largest block that it has seen freed."""
    cdef volatile size_t block = <size_t>malloc(KEPT_BYTES // 2)
    free(<void*>block)


cdef iovec allocate(size_t nbytes) noexcept:
    cdef iovec block = iovec(NULL, nbytes)
    cdef iovec* kept = spares[nbytes >= HUGE_PAGE].blocks
    cdef int index
    for index in range(SPARE_BLOCKS if nbytes >= SMALLEST_SPARE else 0):
        if nbytes <= kept[index].iov_len <= nbytes + nbytes // 4:
            block, kept[index] = kept[index], iovec(NULL, 0)
            return block
    if nbytes < ALIGNED_FROM:
        block.iov_base = malloc(nbytes)
    elif nbytes < HUGE_PAGE:
        posix_memalign(&block.iov_base, CACHE_LINE, nbytes)
    elif posix_memalign(&block.iov_base, HUGE_PAGE, nbytes) == 0:
        madvise(block.iov_base, nbytes, MADV_HUGEPAGE)
    return block


cdef void deallocate(iovec block) noexcept:
    cdef Spares* kept = &spares[block.iov_len >= HUGE_PAGE]
    cdef int index
    if SMALLEST_SPARE <= block.iov_len <= LARGEST_SPARE:
        for index in range(SPARE_BLOCKS):
            if kept.blocks[index].iov_base == NULL:
                kept.next = index
        block, kept.blocks[kept.next] = kept.blocks[kept.next], block
        kept.next = (kept.next + 1) % SPARE_BLOCKS
    free(block.iov_base)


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
        PyBuffer_FillInfo(view, self, self.address if self.nbytes else <char*>spares, self.nbytes, False, flags)

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil:
        """The contiguous memory that starts at `offset`."""
        return iovec(self.address + offset, self.nbytes - offset)

    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil:
        cdef iovec piece
        while length > 0:
            piece = self.piece_at(offset)
            piece.iov_len = min(piece.iov_len, <size_t>length)
            memcpy(target, piece.iov_base, piece.iov_len)
            offset += piece.iov_len
            target += piece.iov_len
            length -= piece.iov_len

    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil:
        cdef iovec piece
        while length > 0:
            piece = self.piece_at(offset)
            piece.iov_len = min(piece.iov_len, <size_t>length)
            memcpy(piece.iov_base, source, piece.iov_len)
            offset += piece.iov_len
            source += piece.iov_len
            length -= piece.iov_len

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
        return copied

    cpdef void commit(self, Py_ssize_t length) noexcept:
        """A receive has filled the first `length` bytes."""


cdef void copy_range(Buffer target, Py_ssize_t offset, Buffer source, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
    cdef iovec piece
    while length > 0:
        piece = source.piece_at(start)
        piece.iov_len = min(piece.iov_len, <size_t>length)
        target.write(offset, <char*>piece.iov_base, piece.iov_len)
        offset += piece.iov_len
        start += piece.iov_len
        length -= piece.iov_len


cdef class Exported(Buffer):
    """Another object's memory: simple, or temporary if it is strided."""

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cpdef void commit(self, Py_ssize_t length) noexcept:
        if self.owned:
            repack(&self.view, 0, <char*>self.view.buf, self.address, self.address + length, True)


cdef char* repack(Py_buffer* view, int axis, char* strided, char* packed, char* end, bint unpack) noexcept nogil:
    """Copies between strided and packed memory in C order, up to `end`. Returns how far it came."""
    cdef Py_ssize_t index, step, run = view.itemsize, runs = view.shape[axis]
    if axis < view.ndim - 1:
        for index in range(runs):
            packed = repack(view, axis + 1, strided + index * view.strides[axis], packed, end, unpack)
        return packed
    if view.strides[axis] == run:
        run, runs = run * runs, 1
    for index in range(runs):
        step = min(run, end - packed)
        if unpack:
            memcpy(strided + index * view.strides[axis], packed, step)
        else:
            memcpy(packed, strided + index * view.strides[axis], step)
        packed += step
    return packed


@cython.no_gc
cdef class Vector(Buffer):
    def __dealloc__(self):
        free(self.pieces)

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil:
        # Copies run forwards, so the search goes on from where the last one ended.
        if offset < self.cursor_offset:
            self.cursor = self.cursor_offset = 0
        while offset >= self.cursor_offset + <Py_ssize_t>self.pieces[self.cursor].iov_len:
            self.cursor_offset += self.pieces[self.cursor].iov_len
            self.cursor += 1
        offset -= self.cursor_offset
        return iovec(<char*>self.pieces[self.cursor].iov_base + offset, self.pieces[self.cursor].iov_len - offset)

    cpdef void commit(self, Py_ssize_t length) noexcept:
        cdef Buffer part
        for part in self.parts:
            part.commit(min(length, part.nbytes))
            length -= min(length, part.nbytes)


cdef bint holds_objects(const char* format) noexcept:
    cdef bint in_field_name = False
    while format != NULL and format[0]:
        if format[0] == b":":
            in_field_name = not in_field_name
        elif format[0] == b"O" and not in_field_name:
            return True
        format += 1
    return False


cdef int export(object data, Py_buffer* view, bint writable) except -1:
    if not PyObject_CheckBuffer(data):
        raise TypeError(f"a {type(data).__name__} is not a buffer; send() and recv() take any object")
    try:
        PyObject_GetBuffer(data, view, PyBUF_STRIDES | PyBUF_FORMAT)
    except ValueError:
        # NumPy has no format for dates, but does give their bytes.
        if getattr(getattr(data, "dtype", None), "hasobject", True):
            raise
        PyObject_GetBuffer(data, view, PyBUF_STRIDES)
    if holds_objects(view.format):
        PyBuffer_Release(view)
        raise TypeError("an array of Python objects holds pointers, not data; use send() and recv()")
    if writable and view.readonly:
        PyBuffer_Release(view)
        raise TypeError(f"cannot receive into a read-only {type(data).__name__}")
    return 0


cdef Buffer choose_single(object data, bint writable):
    cdef Exported exported
    cdef iovec block
    if isinstance(data, Buffer):
        return <Buffer>data
    exported = Exported.__new__(Exported)
    export(data, &exported.view, writable)
    exported.nbytes = exported.view.len
    if PyBuffer_IsContiguous(&exported.view, b"C"):
        exported.address = <char*>exported.view.buf
    elif exported.nbytes:
        block = allocate(exported.nbytes)
        if block.iov_base == NULL:
            raise MemoryError(f"no memory to pack a strided buffer of {exported.nbytes} bytes")
        exported.address, exported.owned = <char*>block.iov_base, block.iov_len
        if not writable:
            repack(&exported.view, 0, <char*>exported.view.buf, exported.address, exported.address + exported.nbytes, False)
    return exported


cpdef Buffer choose(object data, bint writable):
    """A Buffer for an object with the buffer protocol, or for a list or tuple of them."""
    cdef Vector vector
    cdef Buffer part
    if not isinstance(data, (list, tuple)):
        return choose_single(data, writable)
    parts = [choose_single(item, writable) for item in data]
    if len(parts) < 2:
        return parts[0] if parts else Buffer.__new__(Buffer)
    vector = Vector.__new__(Vector)
    vector.parts = parts
    vector.pieces = <iovec*>malloc(len(parts) * sizeof(iovec))
    if vector.pieces == NULL:
        raise MemoryError
    for part in parts:
        if part.nbytes:
            vector.pieces[vector.count] = iovec(part.address, part.nbytes)
            vector.count += 1
            vector.nbytes += part.nbytes
    return vector
