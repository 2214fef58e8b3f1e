"""MPI's files: opening and closing them, their views and pointers, and independent and collective access."""
