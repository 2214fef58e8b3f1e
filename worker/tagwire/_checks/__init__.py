"""Finds mistakes in the program's use of MPI. Type signatures are always compared, and the rest is for `--check`.

A rank finds what it can see by itself. For what takes several ranks' calls, it keeps logs that the broker compares.
"""
