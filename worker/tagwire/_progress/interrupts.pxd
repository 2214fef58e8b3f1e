cdef void hold() noexcept
cdef void release() noexcept
cdef int run_handlers() except -1
cdef void enter_from_c() noexcept
cdef void return_to_c() noexcept
cdef int heed_ctrl_c() except -1
cpdef unsigned count() noexcept
cdef void raise_after_return(error) except *
cpdef object attempt(function=*, argument=*, bint is_last=*)
cpdef object load(loader, data, bint can_be_repeated)
