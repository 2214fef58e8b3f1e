cdef bint pause(bint lets_others_run) noexcept
cdef void resume(bint outer) noexcept
cdef void begin_sleep() noexcept
cdef void end_sleep() noexcept
