cdef void upkeep() noexcept
