"""Collective algorithms, written once as schedules that serve the native API and `tagwire.mpi`, blocking or not.

A schedule is a generator. It posts internal messages, yields those it has to wait for, and returns the result.
Whatever can be wrong with the caller's arguments raises before the collective is counted, so the call can be repeated.
"""
