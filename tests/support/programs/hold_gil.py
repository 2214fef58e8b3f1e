"""Rank 1 holds the GIL for SECONDS, while an old peer and a new one send to it and wait for its answer."""

import ctypes
import os
import sys
import tempfile
import time

import tagwire

comm = tagwire.world()
body = bytes(range(256)) * 20_000
holding = os.path.join(tempfile.gettempdir(), "tagwire-holding-" + os.environ["TAGWIRE_JOB"])
if comm.rank == 1:
    comm.sendrecv("met", 0, 0)
    ctypes.PyDLL(None).system(f"mkdir {holding}; sleep {sys.argv[1]}".encode())  # A PyDLL keeps the GIL.
    for source in (0, 2):
        assert [comm.recv(source).data for _ in range(101)] == [*range(100), body]
        comm.send("awake", source)
    os.rmdir(holding)
else:
    if comm.rank == 0:
        comm.sendrecv("met", 1, 1)
    while not os.path.exists(holding):
        time.sleep(0.01)
    for message in [*range(100), body]:
        comm.send(message, 1)
    print(comm.recv(1).data)
