"""Rank 1 holds the GIL for SECONDS, while an old peer and a new one send to it and wait for its answer."""

import ctypes
import sys
import time

import tagwire

comm = tagwire.world()
body = bytes(range(256)) * 20_000
if comm.rank == 1:
    comm.sendrecv("met", 0, 0)
    until = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < until:  # A signal may cut it short.
        ctypes.PyDLL(None).sleep(max(1, round(until - time.monotonic())))  # A PyDLL keeps the GIL.
    for source in (0, 2):
        assert [comm.recv(source).data for _ in range(101)] == [*range(100), body]
        comm.send("awake", source)
else:
    if comm.rank == 0:
        comm.sendrecv("met", 1, 1)
    time.sleep(0.5)
    for message in [*range(100), body]:
        comm.send(message, 1)
    print(comm.recv(1).data)
