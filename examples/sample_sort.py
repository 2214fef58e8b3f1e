"""Sorts numbers that are spread over the ranks, so that each rank ends with one run of the sorted whole.

    tagwire run -n 4 examples/sample_sort.py [--count 4000000 | --input numbers.npy] [--output sorted.npy]

Each rank sorts its own numbers and offers evenly spaced samples. The samples decide where one rank's range ends and
the next begins, and one all-to-all moves every number to its rank.
"""

import argparse
from itertools import pairwise

import numpy as np

import tagwire

SAMPLES_PER_RANK = 256


def sample_sort(comm: tagwire.Comm, numbers: np.ndarray) -> np.ndarray:
    numbers = np.sort(numbers)
    samples = np.sort(np.concatenate(comm.allgather(numbers[:: max(len(numbers) // SAMPLES_PER_RANK, 1)])))
    if not len(samples):
        return numbers
    splitters = samples[np.arange(1, comm.size) * len(samples) // comm.size]
    parts = np.split(numbers, np.searchsorted(numbers, splitters))
    # The stable sort merges the runs that are already in order.
    return np.sort(np.concatenate(comm.alltoall(parts)), kind="stable")


def main() -> None:
    parser = argparse.ArgumentParser(description="Sorts numbers that are spread over the ranks.")
    parser.add_argument("--count", type=int, default=4_000_000, help="how many random numbers to sort")
    parser.add_argument("--input", help="a .npy file to sort instead")
    parser.add_argument("--output", help="a .npy file for the result")
    args = parser.parse_args()
    comm = tagwire.world()

    if args.input:
        numbers = np.array_split(np.load(args.input, mmap_mode="r").reshape(-1), comm.size)[comm.rank]
    else:
        numbers = np.random.default_rng(comm.rank).lognormal(size=len(range(comm.rank, args.count, comm.size)))
    run = sample_sort(comm, np.asarray(numbers))

    ends = comm.gather((run[0], run[-1]) if len(run) else None)
    lengths = comm.gather(len(run))
    runs = comm.gather(run) if args.output else None
    if comm.rank == 0:
        assert not any(before[1] > after[0] for before, after in pairwise(filter(None, ends)))
        print(f"sorted {sum(lengths)} numbers; the ranks hold {lengths}")
        if runs:
            np.save(args.output, np.concatenate(runs))


if __name__ == "__main__":
    main()
