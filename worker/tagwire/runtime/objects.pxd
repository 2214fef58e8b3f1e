cpdef object pack(object value, bint snapshot=*)
cpdef object unpack(object data)
