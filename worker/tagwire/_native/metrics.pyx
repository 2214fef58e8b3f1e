"""A rank's counters, gauges and histograms: plain words that its worker can read at any time."""

cimport cython
from libc.string cimport memcpy

from tagwire._native.buffers cimport buffer_of
from tagwire._native.system cimport full_fence, leading_zeros, monotonic_ns

cdef enum:
    BOUNDS = 25
    SEARCHES_IN_A_SAMPLE = 64
    WAIT_RECORD = WAIT + 3


@cython.final
cdef class Metrics:
    def __init__(self, memory):
        self.memory, self.nbytes = buffer_of(memory, True), 0
        self.words = <int64_t*>self.memory.address
        self.grow(0)

    cpdef void grow(self, int size) except *:
        """Its `memory` has room for the largest job, of which only the pages in use cost anything."""
        cdef Py_ssize_t nbytes = 8 * (PEERS + PEER_WORDS * size)
        if self.memory.nbytes < nbytes:
            raise ValueError(f"the telemetry of a job of {size} needs {nbytes} bytes")
        self.nbytes = nbytes

    def snapshot(self):
        return self.memory.address[:self.nbytes]

    cpdef void add(self, int place, int64_t amount) noexcept:
        self.words[place] += amount

    cpdef void add_for_peer(self, int peer, int word) noexcept:
        self.words[PEERS + PEER_WORDS * peer + word] += 1

    cpdef void queued(self, int queue, int64_t entries, int64_t nbytes) noexcept:
        self.words[QUEUE_DEPTH + queue] += entries
        self.words[QUEUE_BYTES + queue] += nbytes

    cpdef void sent(self, int peer, int protocol, int transport, int64_t nbytes) noexcept:
        self.words[MESSAGES + 3 * protocol + transport] += 1
        self.words[BYTES + 3 * protocol + transport] += nbytes
        self.words[PEERS + PEER_WORDS * peer + MESSAGES_SENT] += 1
        self.words[PEERS + PEER_WORDS * peer + BYTES_SENT] += nbytes

    cpdef void matched(self, int peer, int protocol, int transport, int64_t nbytes) noexcept:
        self.words[MESSAGES + 9 + 3 * protocol + transport] += 1
        self.words[BYTES + 9 + 3 * protocol + transport] += nbytes
        self.words[PEERS + PEER_WORDS * peer + MESSAGES_MATCHED] += 1

    cpdef void accessed(self, int peer, int kind, int transport, int64_t put, int64_t fetched) noexcept:
        self.words[ACCESSES + 3 * kind + transport] += 1
        self.words[ACCESS_BYTES + 3 * kind + transport] += put + fetched
        self.words[PEERS + PEER_WORDS * peer + ACCESSES_MADE] += 1
        self.words[PEERS + PEER_WORDS * peer + BYTES_PUT] += put
        self.words[PEERS + PEER_WORDS * peer + BYTES_FETCHED] += fetched

    cpdef void observe(self, int histogram, int64_t ns) noexcept:
        """Bounds double from a microsecond, or from a 32nd of one for searches."""
        cdef int64_t whole_units = ((ns * 32 if histogram == MATCH_SEARCH else ns) - 1) // 1000
        cdef int bucket = 64 - leading_zeros(whole_units) if whole_units > 0 else 0
        self.words[histogram + min(bucket, BOUNDS)] += 1
        self.words[histogram + BOUNDS + 1] += max(ns, 0)

    cpdef int64_t begin_search(self) noexcept:
        """Times only a sample, because the clock costs as much as a search."""
        self.searches += 1
        return monotonic_ns() if self.searches % SEARCHES_IN_A_SAMPLE == 1 else 0

    cpdef void end_search(self, int64_t began) noexcept:
        if began:
            self.observe(MATCH_SEARCH, monotonic_ns() - began)

    cpdef void publish_wait(self, bytes record, int64_t since) noexcept:
        """The version is odd during the change, so that a reader can tell a torn record."""
        cdef Py_ssize_t length = len(record) if len(record) <= 8 * (PEERS - WAIT_RECORD) else 0
        self.words[WAIT] += 1
        full_fence()
        self.words[WAIT + 1], self.words[WAIT + 2] = since, length
        memcpy(&self.words[WAIT_RECORD], <char*>record, length)
        full_fence()
        self.words[WAIT] += 1
