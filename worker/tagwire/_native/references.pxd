cpdef list owners(holder)
