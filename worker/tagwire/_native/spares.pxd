ctypedef int (*Clear)(object instance) noexcept

cpdef void keep(type cls) except *
cdef void keep_cleared_by(type cls, Clear clear) except *
cdef object make(type cls)
