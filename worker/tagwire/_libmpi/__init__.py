"""The C front: a `libmpi.so.12` with MPICH's ABI. docs/internals/c-front.md explains it."""
