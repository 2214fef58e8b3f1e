cpdef bytes plain_pickle(object value)
