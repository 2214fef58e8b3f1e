"""Skewed shuffle.

Every rank sends keys to every other, and the low ranks get most. Watch the unexpected queues and the heat map.
"""

import argparse
import time

import numpy as np

import tagwire

BATCHES, KEYS_IN_A_BATCH = 4, 60_000

parser = argparse.ArgumentParser()
parser.add_argument("--seconds", type=float, default=30)
seconds = parser.parse_args().seconds

comm = tagwire.world()
random = np.random.default_rng(comm.rank)

start = time.monotonic()
rounds = sent = received = 0
while (elapsed := comm.bcast(time.monotonic() - start)) < seconds:
    sends = []
    for batch in range(1 + rounds // 3 % BATCHES):
        keys = random.random(KEYS_IN_A_BATCH // (1 + comm.rank % 4)) ** 3
        owners = (keys * comm.size).astype(int)
        sends += [comm.isend(keys[owners == owner], owner, tag=batch) for owner in range(comm.size)]
        sent += len(keys)
    time.sleep(0.2 + 0.2 * random.random())  # Meanwhile the keys wait in the unexpected queues.
    received += sum(len(comm.recv(timeout=60).data) for _ in sends)
    tagwire.wait_all(sends)
    comm.barrier()
    rounds += 1
    if comm.rank == rounds % comm.size:
        print(f"{elapsed:5.1f} s  round {rounds:3}  rank {comm.rank} holds {received:,} keys")

sent, received = comm.allreduce(sent), comm.allreduce(received)
if comm.rank == 0:
    print(f"{rounds} rounds: {sent:,} keys sent and {received:,} received")
