cimport cython
from libc.stdint cimport int64_t

cdef int64_t SCANNED_DEPTH, INDEXED_DEPTH, SCANS_PER_INDEXED, SPREAD


cdef class Entry:
    cdef readonly int64_t context, tag, mask, since
    cdef public int64_t signature, label
    cdef readonly int peer
    cdef readonly bint queued
    cdef int64_t order
    cdef Entry older, newer
    cdef Node nodes

    @cython.final
    cdef bint wants(self, int64_t context, int source, int64_t tag) noexcept


@cython.final
cdef class Node:
    cdef Entry entry
    cdef Index index
    cdef object key
    cdef Node before, after, sibling


@cython.final
cdef class Index:
    cdef bint any_source
    cdef int64_t mask
    cdef dict buckets
    cdef Entry newest

    cdef int64_t key(self, int64_t context, int64_t source, int64_t tag) noexcept
    @cython.locals(node=Node, oldest=Node)
    cdef void add(self, Entry entry)
    cdef void discard(self, Node node)


cdef class Queue:
    cdef Entry oldest, newest, unindexed
    cdef readonly int64_t count, node_count
    cdef int64_t added
    cdef readonly dict indexes

    cpdef list entries(self, int64_t most=*)
    cpdef void remove(self, Entry entry)
    cdef void _insert(self, Entry entry, Entry older, Entry newer) noexcept
    cdef void _unindex(self, Entry entry)
    cdef int64_t _pattern(self, bint any_source, int64_t mask) noexcept


@cython.final
cdef class PostedQueue(Queue):
    cpdef void add(self, Entry receive)
    @cython.locals(entry=Entry)
    cpdef Entry find(self, int64_t context, int source, int64_t tag)
    @cython.locals(index=Index, first=Node, node=Node, best=Entry)
    cdef Entry _find_indexed(self, int64_t context, int source, int64_t tag)
    cdef void _index_all(self)
    @cython.locals(index=Index)
    cdef void _index(self, Entry receive)


@cython.final
cdef class UnexpectedQueue(Queue):
    cdef int64_t most_nodes, scanned

    cpdef void add(self, Entry message)
    cpdef void put_back(self, Entry message)
    @cython.locals(index=Index, first=Node, node=Node, passed=int64_t)
    cpdef Entry find(self, Entry wanted)
    cdef void _extend(self, Index index, Entry wanted, int64_t passed)
    cdef void _drop_indexes(self)
