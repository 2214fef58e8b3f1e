"""Reads and writes a file's extents, without the GIL. disk.pyi documents it.

A system call for each extent is slow where they are tiny, so extents that lie close together are taken as a *cluster*.
A read fetches the cluster's whole span, and picks from it. A write cannot do likewise, since writing the gaps back would
undo what another process has put there meanwhile. It maps the span, and has the kernel copy each extent into the
mapping. A store of our own would die of SIGBUS on a full disk or a truncated file. The kernel's copy only fails, and
the cluster is then written an extent at a time, which gives the true error.
"""

import os

cimport cython
from libc.errno cimport EBADF, EINTR, EIO, ENOMEM, errno
from libc.stdlib cimport free, realloc
from posix.fcntl cimport F_UNLCK, F_WRLCK, SEEK_END, SEEK_SET, flock
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, madvise, mmap, munmap
from posix.unistd cimport _SC_PAGESIZE, close, getpid, lseek, pread, pwrite, sysconf

from tagwire._native.allocator cimport iovec
from tagwire._native.buffers cimport Exported
from tagwire._native.extents cimport LISTED_LOOPS, list_extents
from tagwire._native.strides cimport Body, Loop, copy_loop, highest
from tagwire._native.system cimport kernel_copy_crawls

from tagwire import _tuning as tuning

cdef extern from "<sys/uio.h>" nogil:
    ssize_t preadv(int descriptor, const iovec* vector, int count, int64_t offset)
    ssize_t pwritev(int descriptor, const iovec* vector, int count, int64_t offset)
    ssize_t process_vm_readv(int pid, const iovec* local, size_t, const iovec* remote, size_t, unsigned long flags)

cdef extern from "<sys/vfs.h>" nogil:
    cdef struct statfs:
        long f_type
    int fstatfs(int descriptor, statfs* found)

cdef extern from "<sys/syscall.h>" nogil:
    enum: SYS_fcntl
    long syscall(long number, ...)  # The C library's own fcntl would tie a wheel to glibc 2.28.

cdef extern from "<fcntl.h>":
    enum: F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW

cdef enum:
    MADV_POPULATE_WRITE = 23  # Older headers lack it, and older kernels refuse it, which does no harm.
    MOST_PIECES = 1024  # IOV_MAX
    LONGEST_SPAN = 256 << 10
    LARGEST_FOLIO = 2 << 20
    FEWEST_MAPPED = 32
    SHORTEST_VECTORED = 1024
    DETOUR_FROM = 4096
    ALIASED = 4096  # Copies are slow between addresses that are nearly a multiple of this apart.
    PICKED_BYTES = 8 << 10

cdef int64_t SIEVED_STRIDE = tuning.SIEVED_STRIDE, MAPPED_STRIDE = tuning.MAPPED_STRIDE, PAGE = sysconf(_SC_PAGESIZE)

cdef struct Transfer:
    int descriptor, error
    bint writes, is_contended
    int64_t reach  # How far the extents of a cluster may be apart.
    int64_t done  # Of the data's bytes.
    const Loop* items  # Where the data lies, if it has gaps that the kernel could skip.
    char* origin
    int64_t skip
    char* staging  # Within the block.
    char* block
    int64_t block_bytes


@cython.final
cdef class Descriptor:
    """It is really closed once no thread uses it, so that none can reach another file that has got its number."""

    def __cinit__(self, int number):
        self.number = number

    def __dealloc__(self):
        if not self.is_closed:
            close(self.number)

    def fileno(self):
        return -1 if self.is_closed else self.number

    cdef int borrow(self) except -1:
        if self.is_closed:
            raise OSError(EBADF, os.strerror(EBADF))
        self.users += 1
        return 0

    cdef int give_back(self, int error) except -1:
        self.users -= 1
        if self.is_closed and not self.users:
            with nogil:
                if close(self.number) < 0 and errno != EINTR:
                    error = error or errno
        if error:
            raise OSError(error, os.strerror(error))
        return 0

    cpdef void close(self) except *:
        self.borrow()
        self.is_closed = True
        self.give_back(0)

    cpdef int64_t transfer(self, Extents extents, int64_t position, Buffer data, bint writes, bint is_contended=False) except -1:
        cdef int64_t reach = (MAPPED_STRIDE if self.may_map else 0) if writes else SIEVED_STRIDE
        cdef Transfer transfer = Transfer(self.number, 0, writes, is_contended, reach, 0, NULL, NULL, 0, NULL, NULL, 0)
        if position < 0 or data.nbytes > extents.nbytes - position:
            raise IndexError(f"{data.nbytes} bytes from {position} on are not within {extents.nbytes}")
        if data.strided and isinstance(data, Exported):
            transfer.items, transfer.origin = &(<Exported>data).items, (<Exported>data).origin
            transfer.skip = (<Exported>data).skip
        self.borrow()
        with nogil:
            move_all(&transfer, &extents.loop, position, data)
            free(transfer.block)
        self.give_back(transfer.error)
        return transfer.done

    cpdef int64_t size(self) except -1:
        cdef int64_t size
        cdef int error
        self.borrow()
        with nogil:
            size = lseek(self.number, 0, SEEK_END)  # Unlike fstat, it knows a block device's size.
            error = errno if size < 0 else 0
        self.give_back(error)
        return size

    cpdef void lock(self, int kind, int64_t offset, int64_t nbytes) except *:
        control_lock(self, F_OFD_SETLKW, kind, offset, nbytes)

    def try_lock(self, int kind, int64_t offset):
        control_lock(self, F_OFD_SETLK, kind, offset, 1)

    def is_locked_at(self, int64_t offset):
        return control_lock(self, F_OFD_GETLK, F_WRLCK, offset, 1)

    def file_system(self):
        cdef statfs found
        cdef int error
        self.borrow()
        with nogil:
            error = errno if fstatfs(self.number, &found) < 0 else 0
        self.give_back(error)
        return found.f_type & 0xFFFF_FFFF


cdef bint control_lock(Descriptor descriptor, int command, int kind, int64_t offset, int64_t nbytes) except -1:
    """Whether there is a lock on exactly that range."""
    cdef flock lock
    cdef int error = EINTR
    lock.l_type, lock.l_whence, lock.l_start, lock.l_len, lock.l_pid = kind, SEEK_SET, offset, nbytes, 0
    descriptor.borrow()
    with nogil:
        while error == EINTR:
            error = errno if syscall(SYS_fcntl, descriptor.number, command, &lock) < 0 else 0
    descriptor.give_back(error)
    return lock.l_type != F_UNLCK and lock.l_start == offset and lock.l_len == nbytes


cdef void move_all(Transfer* transfer, const Loop* extents, int64_t position, Buffer data) noexcept nogil:
    """Stops at an error, or at the end of the file."""
    cdef Loop[LISTED_LOOPS] table, clustered
    cdef Body listed, cluster
    cdef int64_t count
    while transfer.done < data.nbytes:
        listed = list_extents(extents, position + transfer.done, data.nbytes - transfer.done, table)
        while listed.count:
            cluster = Body(&clustered[0], 0, 0, listed.loops.offset, listed.loops.offset)
            count = take_cluster(&listed, &cluster, transfer.reach)
            if count > 1 and not transfer.writes:
                if not read_span(transfer, &cluster, data):
                    return
            elif count < FEWEST_MAPPED or not write_mapped(transfer, &cluster, data):
                if not move_each(transfer, &cluster, data):
                    return


cdef int64_t take_cluster(Body* listed, Body* cluster, int64_t reach) noexcept nogil:
    """Moves the first extent from one list to the other, and those that follow closely. Returns their number."""
    cdef Loop* loop
    cdef int64_t count = 0, taken, previous = cluster.low
    cdef bint is_close = True
    while listed.count and is_close:
        loop = listed.loops
        is_close = loop.nbytes <= reach and cluster.high <= loop.offset <= previous + reach
        is_close &= loop.offset + loop.nbytes - cluster.low <= LONGEST_SPAN
        if count and not is_close:
            break
        taken = 1
        if is_close and loop.nbytes <= loop.stride <= reach:
            taken = min(loop.repeats, (LONGEST_SPAN - (loop.offset - cluster.low) - loop.nbytes) // loop.stride + 1)
        cluster.loops[cluster.count] = Loop(loop.offset, cluster.size, taken, loop.stride, loop.nbytes, NULL)
        cluster.high = highest(&cluster.loops[cluster.count])
        cluster.count, cluster.size = cluster.count + 1, cluster.size + taken * loop.nbytes
        count, previous = count + taken, cluster.high - loop.nbytes
        loop.offset, loop.repeats = loop.offset + taken * loop.stride, loop.repeats - taken
        if loop.repeats:
            break
        listed.loops, listed.count = listed.loops + 1, listed.count - 1
    return count


cdef bint move_each(Transfer* transfer, const Body* cluster, Buffer data) noexcept nogil:
    cdef const Loop* loop
    for index in range(cluster.count):
        loop = &cluster.loops[index]
        for repeat in range(loop.repeats):
            if not move_extent(transfer, loop.offset + repeat * loop.stride, loop.nbytes, data):
                return False
    return True


cdef bint move_extent(Transfer* transfer, int64_t offset, int64_t length, Buffer data) noexcept nogil:
    cdef iovec[MOST_PIECES] vector
    cdef int64_t moved, pointed = 0
    cdef int count
    cdef bint is_staged
    while length:
        count = 0
        if data.address != NULL and not is_worth_staging(transfer, data.address + transfer.done, offset, length):
            vector[0], count = iovec(data.address + transfer.done, length), 1
        elif transfer.items != NULL:
            count = point_at(transfer.items, transfer.origin, transfer.skip + transfer.done, length, vector, &pointed)
            if count > 1 and pointed < count * SHORTEST_VECTORED:  # Packing such pieces is faster than the kernel.
                count, transfer.items = 0, NULL
        is_staged = not count
        if is_staged:
            if not stage(transfer, min(length, <int64_t>LONGEST_SPAN), offset):
                return False
            vector[0], count = iovec(transfer.staging, min(length, <int64_t>LONGEST_SPAN)), 1
            if transfer.writes:
                data.read(transfer.done, transfer.staging, vector[0].iov_len)
        moved = move_vector(transfer, vector, count, offset)
        if moved <= 0:
            return False
        if is_staged and not transfer.writes:
            data.write(transfer.done, transfer.staging, moved)
        transfer.done, offset, length = transfer.done + moved, offset + moved, length - moved
    return True


cdef int64_t move_vector(Transfer* transfer, const iovec* vector, int count, int64_t offset) noexcept nogil:
    cdef int64_t moved
    while True:
        if count == 1 and transfer.writes:
            moved = pwrite(transfer.descriptor, vector.iov_base, vector.iov_len, offset)
        elif count == 1:
            moved = pread(transfer.descriptor, vector.iov_base, vector.iov_len, offset)
        elif transfer.writes:
            moved = pwritev(transfer.descriptor, vector, count, offset)
        else:
            moved = preadv(transfer.descriptor, vector, count, offset)
        if moved >= 0 or errno != EINTR:
            transfer.error = errno if moved < 0 else EIO if transfer.writes and not moved else 0
            return moved


cdef bint read_span(Transfer* transfer, Body* cluster, Buffer data) noexcept nogil:
    cdef char[PICKED_BYTES] picked
    cdef Loop whole = Loop(-cluster.low, 0, 1, 0, cluster.size, cluster)
    cdef iovec rest
    cdef int64_t end = cluster.low, moved = 1, found, copied = 0, step
    if not stage(transfer, cluster.high - cluster.low, cluster.low):
        return False
    while end < cluster.high and moved > 0:
        rest = iovec(transfer.staging + (end - cluster.low), cluster.high - end)
        moved = move_vector(transfer, &rest, 1, end)
        end += max(moved, 0)
    found = cluster.size if end == cluster.high else bytes_before(cluster, end)
    while copied < found:
        if data.address != NULL:
            step = found
            copy_loop(&whole, transfer.staging, 0, data.address + transfer.done, found, False)
        else:
            step = min(found - copied, <int64_t>PICKED_BYTES)
            copy_loop(&whole, transfer.staging, copied, picked, step, False)
            data.write(transfer.done + copied, picked, step)
        copied += step
    transfer.done += found
    return found == cluster.size


cdef int64_t bytes_before(const Body* cluster, int64_t end) noexcept nogil:
    cdef const Loop* loop
    cdef int64_t found = 0
    for index in range(cluster.count):
        loop = &cluster.loops[index]
        for repeat in range(loop.repeats):
            found += min(max(end - loop.offset - repeat * loop.stride, 0), loop.nbytes)
    return found


cdef bint write_mapped(Transfer* transfer, Body* cluster, Buffer data) noexcept nogil:
    """False if the cluster must be written in another way."""
    cdef iovec[MOST_PIECES] vector
    cdef Loop whole = Loop(0, 0, 1, 0, cluster.size, cluster)
    # The kernel prepares a large folio for writing once if it is mapped whole, and otherwise once for each page.
    cdef int64_t start = cluster.low - cluster.low % LARGEST_FOLIO, first_page = cluster.low - cluster.low % PAGE
    cdef int64_t span = (cluster.high - start + LARGEST_FOLIO - 1) // LARGEST_FOLIO * LARGEST_FOLIO, copied = 0, pointed
    cdef char* packed = data.address + transfer.done
    cdef char* mapping
    cdef iovec source
    cdef int count, pid = getpid()
    if data.address == NULL:
        if not stage(transfer, cluster.size, cluster.low):
            return False
        packed = transfer.staging
        data.read(transfer.done, packed, cluster.size)
    # Only a write makes the file longer without a race against other writers.
    if pwrite(transfer.descriptor, packed + cluster.size - 1, 1, cluster.high - 1) != 1:
        return False
    mapping = <char*>mmap(NULL, span, PROT_READ | PROT_WRITE, MAP_SHARED, transfer.descriptor, start)
    if mapping != MAP_FAILED:
        madvise(mapping + (first_page - start), cluster.high - first_page, MADV_POPULATE_WRITE)
        while copied < cluster.size:
            count = point_at(&whole, mapping - start, copied, cluster.size - copied, vector, &pointed)
            source = iovec(packed + copied, pointed)
            if process_vm_readv(pid, vector, count, &source, 1, 0) != pointed:
                break
            copied += pointed
        munmap(mapping, span)
    if copied < cluster.size:
        transfer.reach = 0
        return False
    transfer.done += copied
    return True


cdef int point_at(const Loop* loop, char* origin, int64_t skip, int64_t length, iovec* vector, int64_t* nbytes) noexcept nogil:
    """Fills a vector with the first of these packed bytes. Returns its length."""
    cdef Loop[LISTED_LOOPS] table
    cdef Body listed = list_extents(loop, skip, length, table)
    cdef int count = 0
    cdef int64_t taken
    nbytes[0] = 0
    for index in range(listed.count):
        taken = min(table[index].repeats, MOST_PIECES - count)
        for repeat in range(taken):
            vector[count + repeat] = iovec(origin + table[index].offset + repeat * table[index].stride, table[index].nbytes)
        count += taken
        nbytes[0] += taken * table[index].nbytes
    return count


cdef bint stage(Transfer* transfer, int64_t nbytes, int64_t offset) noexcept nogil:
    """Makes room for the file's bytes from `offset` on, half a page out of step with them."""
    cdef void* grown
    if nbytes + ALIASED > transfer.block_bytes:
        grown = realloc(transfer.block, nbytes + ALIASED)
        if grown == NULL:
            transfer.error = ENOMEM
            return False
        transfer.block, transfer.block_bytes = <char*>grown, nbytes + ALIASED
    transfer.staging = transfer.block + (<size_t>offset + ALIASED // 2 - <size_t>transfer.block) % ALIASED
    return True


cdef inline bint is_worth_staging(const Transfer* transfer, const char* memory, int64_t offset, int64_t length) noexcept nogil:
    """Whether two copies are faster than one."""
    if length < DETOUR_FROM:
        return False
    if transfer.writes:  # The kernel copies under the file's lock, which is freed sooner if the source is in the cache.
        return transfer.is_contended or kernel_copy_crawls(<char*>offset, memory)
    return kernel_copy_crawls(memory, <char*>offset)  # As from the start of a page into a large NumPy array.
