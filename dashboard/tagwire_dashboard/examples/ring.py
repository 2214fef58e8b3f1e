"""Ring.

Each rank greets the next, and then they add up their ranks. It is over in a moment.
"""

import socket

import tagwire

comm = tagwire.world()
following, preceding = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size

message = comm.sendrecv(f"hello from rank {comm.rank} on {socket.gethostname()}", following, preceding)
print(f"rank {comm.rank} heard: {message.data}")

total = comm.allreduce(comm.rank)
if comm.rank == 0:
    print(f"the {comm.size} ranks add up to {total}")
