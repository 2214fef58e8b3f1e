"""Copies straight between the memory of two processes, where the kernel allows it."""

import os

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from tagwire._native.allocator cimport iovec
from tagwire._native.buffers cimport Vector
from tagwire._native.rings cimport ControlBlock
from tagwire._native.system cimport full_fence, kernel_copy_crawls, load_acquire, store_release

cdef extern from "<sys/uio.h>" nogil:
    Py_ssize_t process_vm_readv(int, const iovec*, unsigned long, const iovec*, unsigned long, unsigned long)
    Py_ssize_t process_vm_writev(int, const iovec*, unsigned long, const iovec*, unsigned long, unsigned long)

cdef extern from "<sys/prctl.h>" nogil:
    int prctl(int option, unsigned long argument, ...)
    int PR_SET_PTRACER

cdef enum:
    UNTRIED, ALLOWED, REFUSED

cdef enum:
    RELEASE_GIL_FROM = 2 << 20
    PIECES_IN_A_CALL = 256
    PAGE = 4096
    DETOUR_FROM = 16 << 10
    DETOUR_BYTES = 128 << 10

cdef struct Description:
    void* address  # Of the bytes, or of a table of `pieces` iovecs.
    Py_ssize_t pieces
    uint64_t relocations

cdef char[DETOUR_BYTES + PAGE] detour  # The engine's lock guards it.


def open_memory(Inbox inbox, int worker_pid):
    """Lets the other ranks of this worker copy to and from this process."""
    prctl(PR_SET_PTRACER, worker_pid, 0, 0, 0)  # Yama admits the worker's descendants.
    inbox.cookie = int.from_bytes(os.urandom(8), "little") | 1
    inbox.control_block.cookie, inbox.control_block.cookie_address = inbox.cookie, <uint64_t>&inbox.cookie
    store_release(&inbox.control_block.pid, <int>os.getpid())


cdef void withdraw_descriptions(Inbox inbox) noexcept:
    """Comes before this process relocates a buffer that it may have described for reading.

    A reader compares the count with its description's after it has copied. If they are equal, the copy was over before
    the program had its memory back. If not, it asks for the bytes, which then come from the buffer's new place.
    """
    if inbox is not None:
        store_release(&inbox.control_block.relocations, inbox.control_block.relocations + 1)
        full_fence()


cdef bint read_remote(int pid, void* target, void* source, size_t length) noexcept nogil:
    cdef iovec local = iovec(target, length), remote = iovec(source, length)
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == <Py_ssize_t>length


@cython.final
cdef class RemoteMemory:
    """The memory of the rank at the other end of a ring."""

    def __init__(self, Inbox inbox, Ring outgoing, Ring incoming):
        self.inbox, self.outgoing, self.incoming = inbox, outgoing, incoming

    cpdef Buffer describe(self, Buffer buffer):
        """What the other rank needs in order to reach a buffer of ours. None if the kernel cannot follow it."""
        if buffer.strided:
            return None
        cdef Buffer description = Buffer.__new__(Buffer, sizeof(Description))
        cdef Description where = Description(buffer.address, 0, self.inbox.control_block.relocations)
        if type(buffer) is Vector:
            where.address, where.pieces = (<Vector>buffer).table(), (<Vector>buffer).count
        (<Description*>description.address)[0] = where
        return description

    cpdef bint reachable(self) noexcept:
        """The cookie proves both the kernel's consent, and that the pid names that rank in our PID namespace."""
        cdef ControlBlock* other = self.outgoing.other_block
        cdef uint64_t found = 0
        if self.verdict == UNTRIED and self.inbox.cookie and load_acquire(&other.pid):
            read_remote(other.pid, &found, <void*>other.cookie_address, sizeof(found))
            self.verdict = ALLOWED if found == other.cookie else REFUSED
        return self.verdict == ALLOWED

    cpdef int process(self) noexcept:
        return self.outgoing.other_block.pid if self.reachable() else 0

    cpdef bint copy(self, Buffer local, Buffer description, Py_ssize_t offset, Py_ssize_t length, bint outwards) except -1:
        """Copies a range between the same offsets of both buffers. False if the kernel would not, or it has moved."""
        cdef Description remote
        cdef Buffer table
        cdef iovec whole
        cdef iovec* pieces = &whole
        cdef int pid = self.outgoing.other_block.pid
        cdef bint copied
        if local.strided or description.nbytes != sizeof(Description) or not self.reachable():
            return False
        description.read(0, <char*>&remote, sizeof(Description))
        whole = iovec(remote.address, offset + length)
        if remote.pieces:
            table = Buffer.__new__(Buffer, remote.pieces * sizeof(iovec))
            pieces = <iovec*>table.address
            if not read_remote(pid, pieces, remote.address, table.nbytes):
                return False
        if length < RELEASE_GIL_FROM:
            copied = copy_pieces(pid, local, pieces, max(remote.pieces, 1), offset, offset + length, outwards)
        else:
            with nogil:
                copied = copy_pieces(pid, local, pieces, max(remote.pieces, 1), offset, offset + length, outwards)
        full_fence()
        return copied and load_acquire(&self.outgoing.other_block.relocations) == remote.relocations

    cpdef bint fetch(self, Buffer local, Buffer description, int64_t number, Py_ssize_t length) except -1:
        """Copies the start of the lent message `number`. False if its sender has recalled it, even half-way.

        The sender marks a recall, and only then gives its program the buffer back. This rank copies, and only then
        reads the mark. Each has a full fence in between, so a copy that finds no mark saw the message's own bytes.
        """
        store_release(&self.incoming.tail.fetching, number)
        return (
            <int64_t>load_acquire(&self.incoming.tail.recalled) < number
            and self.copy(local, description, 0, length, False)
            and <int64_t>load_acquire(&self.incoming.tail.recalled) < number
        )

    cpdef bint is_fetching(self, int64_t number) noexcept:
        return <int64_t>load_acquire(&self.outgoing.tail.fetching) >= number

    cpdef void recall(self, int64_t number) noexcept:
        """Takes back every lent message up to this one."""
        store_release(&self.outgoing.tail.recalled, max(<uint64_t>number, self.outgoing.tail.recalled))
        full_fence()


cdef Py_ssize_t move(int pid, iovec* ours, iovec* theirs, Py_ssize_t count, bint outwards) noexcept nogil:
    if outwards:
        return process_vm_writev(pid, ours, count, theirs, count, 0)
    return process_vm_readv(pid, ours, count, theirs, count, 0)


cdef bint needs_detour(iovec ours, iovec theirs, bint outwards) noexcept nogil:
    if outwards:
        return kernel_copy_crawls(theirs.iov_base, ours.iov_base)
    return kernel_copy_crawls(ours.iov_base, theirs.iov_base)


cdef Py_ssize_t move_by_detour(int pid, iovec ours, iovec theirs, bint outwards) noexcept nogil:
    """Moves a part, through memory that lies half a page away from both ends."""
    cdef size_t shift = (<size_t>theirs.iov_base - <size_t>&detour[0] + PAGE // 2) % PAGE
    cdef iovec through = iovec(&detour[shift], min(ours.iov_len, <size_t>DETOUR_BYTES))
    theirs.iov_len = through.iov_len
    if outwards:
        memcpy(through.iov_base, ours.iov_base, through.iov_len)
    cdef Py_ssize_t moved = move(pid, &through, &theirs, 1, outwards)
    if moved > 0 and not outwards:
        memcpy(ours.iov_base, through.iov_base, moved)
    return moved


cdef Py_ssize_t move_some(int pid, iovec* ours, iovec* theirs, Py_ssize_t count, bint outwards) noexcept nogil:
    if ours[0].iov_len >= DETOUR_FROM and needs_detour(ours[0], theirs[0], outwards):
        return move_by_detour(pid, ours[0], theirs[0], outwards)
    return move(pid, ours, theirs, count, outwards)


cdef bint copy_at(int pid, char* own, char* other, Py_ssize_t length, bint outwards) noexcept nogil:
    """Between an address of this process's and one of another's, under the engine's lock."""
    cdef iovec ours, theirs
    cdef Py_ssize_t done = 0, moved
    while done < length:
        ours, theirs = iovec(own + done, length - done), iovec(other + done, length - done)
        moved = move_some(pid, &ours, &theirs, 1, outwards)
        if moved <= 0:
            return False
        done += moved
    return True


cdef bint copy_pieces(
    int pid, Buffer local, iovec* pieces, Py_ssize_t count, Py_ssize_t offset, Py_ssize_t end, bint outwards
) noexcept nogil:
    cdef iovec[PIECES_IN_A_CALL] ours, theirs
    cdef Py_ssize_t index = 0, piece_offset = 0, batched, at, moved, step
    while offset < end:
        if offset < piece_offset:  # The last call was cut short.
            index = piece_offset = 0
        batched, at = 0, offset
        while at < end and batched < PIECES_IN_A_CALL:
            while index < count and at >= piece_offset + <Py_ssize_t>pieces[index].iov_len:
                piece_offset += pieces[index].iov_len
                index += 1
            if index == count:
                return False
            ours[batched] = local.piece_at(at)
            step = min(<Py_ssize_t>ours[batched].iov_len, piece_offset + <Py_ssize_t>pieces[index].iov_len - at, end - at)
            ours[batched].iov_len = step
            theirs[batched] = iovec(<char*>pieces[index].iov_base + (at - piece_offset), step)
            batched += 1
            at += step
        moved = move_some(pid, ours, theirs, batched, outwards)
        if moved <= 0:
            return False
        offset += moved
    return True
