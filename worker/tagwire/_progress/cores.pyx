"""Which core a waiting rank runs on. It moves where the kernel chooses badly, and is never pinned."""

cimport cython

from tagwire._native.system cimport change_core, keep_off_core, move_to_core, sched_getcpu

from tagwire import _tuning as tuning

cdef enum:
    SWITCHED_NS = 8_000  # A yield that took longer gave the core to somebody else.
    SETTLING_NS = 2_000_000
    RANKS_IN_A_SHORT_TURN = 4
    SHORT_TURN_NS = 150_000
    TURNS_IN_STEP = 32

cdef bint may_move = tuning.MOVE_CORES


@cython.final
cdef class Cores:
    def __init__(self, int local_rank, int local_size, int cores):
        self.count, self.wire_threads, self.current = cores, [], -1
        # With cores to spare there is no home, or every job would make for the first few.
        self.home = local_rank % cores if may_move and local_size >= cores else -1
        # The more ranks share a core, the longer a turn of them all takes, even if none computes.
        self.patience = max(1, local_size // cores // RANKS_IN_A_SHORT_TURN)

    def note_wire_threads(self, list threads):
        self.wire_threads = threads if may_move else []

    cdef void avoid_crowding(self, int64_t began, int64_t now) noexcept nogil:
        """The kernel likes to wake a rank on its waker's core, where the two then take turns though others are idle."""
        self.crowded_yields = self.crowded_yields + 1 if now - began > SWITCHED_NS else 0
        if may_move and self.crowded_yields >= 3 and now >= self.settled_at:
            self.crowded_yields, self.settled_at = 0, now + SETTLING_NS
            change_core()

    cdef void even_out(self, int64_t waited) noexcept:
        """Ranks that do little but collectives go at the pace of the fullest core, and the kernel is slow to see it."""
        self.short_turns = self.short_turns + 1 if waited < self.patience * SHORT_TURN_NS else 0
        if self.short_turns == TURNS_IN_STEP:
            self.short_turns = 0
            self.go_home()

    cdef void keep_apart(self, int64_t now) noexcept:
        """Ranks that meet on a core drive their libzmq threads onto another, where sending then holds up receiving."""
        if now >= self.settled_at:
            self.settled_at = now + SETTLING_NS
            self.go_home()

    cdef void go_home(self) noexcept:
        if self.home >= 0:
            move_to_core(self.home, self.count)

    cdef void make_way_for_wire(self) noexcept:
        """On our core, libzmq's thread would interrupt us for each frame. Elsewhere it sends them together."""
        if self.current != sched_getcpu():
            self.current = sched_getcpu()
            for thread in self.wire_threads:
                keep_off_core(thread, self.current)
