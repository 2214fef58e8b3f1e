from libc.stdint cimport int64_t


cdef class Cores:
    cdef int count, home, current, crowded_yields, short_turns
    cdef int64_t patience, settled_at
    cdef list wire_threads

    cdef void avoid_crowding(self, int64_t began, int64_t now) noexcept nogil
    cdef void even_out(self, int64_t waited) noexcept
    cdef void keep_apart(self, int64_t now) noexcept
    cdef void go_home(self) noexcept
    cdef void make_way_for_wire(self) noexcept
