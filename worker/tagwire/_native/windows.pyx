"""The memory of windows, and what each kind of access does to it. windows.pyi documents it."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_SetFromErrno
from libc.stdint cimport INT64_MAX
from libc.string cimport memcmp, memset
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap

from tagwire._native.buffers cimport Exported, part_of
from tagwire._native.remote cimport copy_at
from tagwire._native.shapes cimport shape_of
from tagwire._native.system cimport full_fence

cdef extern from *:
    ctypedef long long wide "__int128"

cdef enum:
    ATOMIC_STEP = 64 << 10  # Others wait for the mutex no longer than this much takes.


@cython.final
@cython.no_gc
cdef class Mapping(Buffer):
    """Python's mmap keeps a descriptor open, and a program may have thousands of windows."""

    cdef readonly Mapping whole
    cdef readonly bint is_lent

    def __dealloc__(self):
        if self.whole is not None:
            self.whole.is_lent = False
        elif self.address != NULL:
            munmap(self.address, self.nbytes)

    def lend(self):
        cdef Mapping loan = Mapping.__new__(Mapping)
        loan.whole, loan.address, loan.nbytes, self.is_lent = self, self.address, self.nbytes, True
        return loan

    def clear(self, Py_ssize_t nbytes):
        memset(self.address, 0, max(min(nbytes, self.nbytes), 0))

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.address, self.nbytes, False, flags)

    @property
    def location(self):
        return <size_t>self.address


def map_memory(int descriptor, Py_ssize_t nbytes):
    cdef Mapping mapping = Mapping.__new__(Mapping)
    cdef int flags = MAP_PRIVATE | MAP_ANONYMOUS if descriptor < 0 else MAP_SHARED
    cdef void* address = mmap(NULL, nbytes, PROT_READ | PROT_WRITE, flags, descriptor, 0)
    if address == MAP_FAILED:
        PyErr_SetFromErrno(OSError)
    mapping.address, mapping.nbytes = <char*>address, nbytes
    return mapping


def order_memory():
    full_fence()


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Access:
    pass


cdef int64_t locate(Access access, Program program, int64_t disp, int64_t unit, int64_t count, int64_t extent) except -2:
    cdef wide origin = <wide>disp * unit, reach = <wide>(count - 1) * extent, nbytes = <wide>count * program.body.size
    cdef wide low = origin + program.body.low + min(reach, <wide>0), high = origin + program.body.high + max(reach, <wide>0)
    if low < 0 or max(high, nbytes) > INT64_MAX // 8:
        return -1
    access.offset, access.shape = low, shape_of(program, count, extent)
    return nbytes


@cython.final
@cython.no_gc
cdef class Foreign(Buffer):
    """A run of another process's memory."""

    cdef int pid
    cdef char* start
    cdef bint has_failed

    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil:
        self.has_failed = self.has_failed or not copy_at(self.pid, target, self.start + offset, length, False)

    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil:
        self.has_failed = self.has_failed or not copy_at(self.pid, <char*>source, self.start + offset, length, True)


@cython.final
@cython.no_gc
cdef class WindowMemory:
    def __init__(self, owner, size_t base, int pid, LockTable table not None):
        self.owner, self.base, self.pid, self.table = owner, <char*>base, pid, table

    cpdef bint can_perform(self, Access access, bint prefers_request) noexcept:
        """The kernel would take longer for each run of a shape than a packet takes for many."""
        return not self.pid or (access.shape is None and not prefers_request)

    cpdef Buffer view(self, Access access):
        cdef Exported own = Exported.__new__(Exported)
        PyBuffer_FillInfo(&own.view, self, NULL, 0, False, 0)
        if access.shape is None:
            own.address = self.base + access.offset
        else:
            own.point_to(self.base + access.offset, access.shape.program, access.shape.items)
        own.nbytes = access.nbytes
        return own

    cpdef bint perform(self, Access access, int64_t start, int64_t length) except -1:
        cdef int64_t done = 0, step = length
        cdef Buffer whole = None if access.shape is None else self.view(access), target
        if length > ATOMIC_STEP and access.action >= REPLACE:
            step = ATOMIC_STEP - ATOMIC_STEP % max(access.itemsize, 1)
        foreign.has_failed = False
        while done < length:
            step = min(step, length - done)
            if whole is not None:
                target = part_of(whole, start + done, step)
            else:
                target = run_at(self.pid, self.base + access.offset + start + done, step)
            if access.action == PUT:
                target.copy_from(0, access.data, 0, step)
            elif access.action == GET:
                access.result.copy_from(0, target, 0, step)
            else:
                self.table.enter()
                try:
                    update(access, target, done)
                finally:
                    self.table.leave()
            done += step
        return not foreign.has_failed


# The engine's lock guards these, which spare each access its allocations.
cdef Foreign foreign = Foreign()
cdef Buffer own_run = Buffer(), old = Buffer(), combined = Buffer()
cdef char[ATOMIC_STEP] old_bytes, combined_bytes
old.address, combined.address = old_bytes, combined_bytes


cdef inline Buffer run_at(int pid, char* address, int64_t nbytes):
    if pid:
        foreign.pid, foreign.start, foreign.nbytes = pid, address, nbytes
        return foreign
    own_run.address, own_run.nbytes = address, nbytes
    return own_run


cdef int update(Access access, Buffer target, int64_t done) except -1:
    """The old values may take a detour, since the program may fetch them into the buffer of its operands."""
    cdef int64_t length = target.nbytes
    old.nbytes = combined.nbytes = length
    cdef char* fetched = old_bytes
    if access.result is not None and target is not foreign and access.action != SWAP_IF_EQUAL and is_apart(access):
        fetched = access.result.address + done
    if access.result is not None or (target is foreign and access.action == COMBINE):
        target.read(0, fetched, length)
    if foreign.has_failed:
        return 0
    if access.action == REPLACE:
        target.copy_from(0, access.data, done, length)
    elif access.action == SWAP_IF_EQUAL:
        access.data.read(length, combined_bytes, length)
        if not memcmp(old_bytes, combined_bytes, length):
            target.copy_from(0, access.data, 0, length)
    elif access.action == COMBINE and target is foreign:
        access.kernel.combine(old, part_of(access.data, done, length), combined)
        target.write(0, combined_bytes, length)
    elif access.action == COMBINE:
        access.kernel.combine(target, part_of(access.data, done, length), target)
    if access.result is not None and fetched == &old_bytes[0]:
        access.result.write(done, old_bytes, length)
    return 0


cdef inline bint is_apart(Access access) noexcept:
    """Whether its result is one run, which none of its operands lie in."""
    cdef char* result = access.result.address
    if result == NULL or access.data is None:
        return result != NULL
    cdef char* data = access.data.address
    return data != NULL and (data + access.data.nbytes <= result or result + access.result.nbytes <= data)
