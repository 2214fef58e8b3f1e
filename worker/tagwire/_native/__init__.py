"""Compiled primitives: buffers, packets, counters, slot rings, and calls into the kernel and libzmq."""
