"""Wrong results, on purpose.

The ranks pass arrays around a ring, and get wrong numbers without any error. See what a check finds.
"""

import numpy as np

import tagwire

comm = tagwire.world()
following, preceding = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size

readings, received = np.ones(8, dtype="float32"), np.zeros(4, dtype="float64")
sending = comm.isend_buffer(readings, following)
comm.recv_into(received, preceding)
sending.wait()
if comm.rank == 0:
    print(f"rank {preceding} sent ones, and rank 0 got {received}")

field, halo = np.zeros(100_000), np.zeros(100_000)
for _ in range(3):
    sending = comm.isend_buffer(field, following)
    field += 1
    comm.recv_into(halo, preceding)
    sending.wait()
