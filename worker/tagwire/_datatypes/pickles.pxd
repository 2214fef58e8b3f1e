cpdef object pack(object value, bint snapshot=*)
cpdef object unpack(object data)
cpdef bint has_arrays(object data) except -1
