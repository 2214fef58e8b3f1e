from libc.stdint cimport int64_t

cdef extern from "<sys/uio.h>" nogil:
    cdef struct iovec:
        void* iov_base
        size_t iov_len

cdef iovec allocate(size_t nbytes) noexcept
cdef void deallocate(iovec block) noexcept
cdef void note_bulk_traffic() noexcept
cdef void release_idle_memory(int64_t now) noexcept
