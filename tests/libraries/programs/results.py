"""Each rank writes its results to a file of its own, which a test compares with those under MPICH."""

import json

from mpi4py import MPI


def report(name, value):
    with open(f"rank{MPI.COMM_WORLD.rank}.jsonl", "a") as file:
        print(json.dumps([name, value], default=lambda array: array.tolist()), file=file)
