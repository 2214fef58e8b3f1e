"""Estimates pi by throwing darts, in a job that can be cancelled and resumed.

    job=$(tagwire submit -n 4 --detach examples/checkpoints.py)
    tagwire cancel $job
    tagwire rerun $job --resume -n 2

`cancel` sends SIGTERM, on which the ranks finish their round and rank 0 saves the counts. `--resume` gives the new job
that file. Each batch of darts has a seed of its own, so the answer depends on neither the stops nor the ranks.
"""

import argparse
import json
import signal
import threading
import time
from pathlib import Path

import numpy as np

import tagwire

CHECKPOINT = Path("checkpoint.json")
DARTS = 1_000_000  # In a batch.
SAVE_SECONDS = 10  # A job may also end without warning.


def hits_in(batch: int) -> int:
    x, y = np.random.default_rng(batch).random((2, DARTS))
    return int(np.count_nonzero(x * x + y * y < 1))


def save(done: int, hits: int) -> None:
    """By renaming, so that the file is whole whenever the job ends or somebody fetches it."""
    draft = CHECKPOINT.with_suffix(".part")
    draft.write_text(json.dumps([done, hits]))
    draft.replace(CHECKPOINT)


def main() -> None:
    parser = argparse.ArgumentParser(description="Estimates pi, and goes on from checkpoint.json if that is there.")
    parser.add_argument("--batches", type=int, default=10_000, help="of a million darts")
    batches = parser.parse_args().batches
    asked_to_stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: asked_to_stop.set())
    comm = tagwire.world()

    done, hits = comm.bcast(json.loads(CHECKPOINT.read_text()) if comm.rank == 0 and CHECKPOINT.exists() else [0, 0])
    if comm.rank == 0:
        print(f"starting at batch {done}")
    saved_at = time.monotonic()
    stopping = False
    while done < batches and not stopping:
        hits += comm.allreduce(hits_in(done + comm.rank) if done + comm.rank < batches else 0)
        done = min(batches, done + comm.size)
        # The signal reaches the ranks at different moments, and they must all stop in one round.
        stopping = comm.allreduce(int(asked_to_stop.is_set()), tagwire.MAX)
        if comm.rank == 0 and (stopping or done == batches or time.monotonic() - saved_at > SAVE_SECONDS):
            save(done, hits)
            saved_at = time.monotonic()
    if comm.rank == 0:
        print(f"stopped at batch {done}" if done < batches else f"pi is about {4 * hits / (max(done, 1) * DARTS):.8f}")


if __name__ == "__main__":
    main()
