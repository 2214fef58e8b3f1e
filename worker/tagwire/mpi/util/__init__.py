"""Helpers on top of `MPI`."""
