"""Estimates pi with child processes that it starts itself, more of them in each round."""

import argparse
import os
import sys

import numpy as np
from mpi4py import MPI


def child(parent):
    world, intervals = MPI.COMM_WORLD, parent.bcast(None, root=0)
    middles = (np.arange(world.rank, intervals, world.size) + 0.5) / intervals
    parent.reduce(float(np.sum(4 / (1 + middles**2))) / intervals, root=0)
    parent.Disconnect()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--children", type=int, default=3, help="how many there are in the last round")
    world = MPI.COMM_WORLD
    root = MPI.ROOT if world.rank == 0 else MPI.PROC_NULL
    for count in range(1, parser.parse_args().children + 1):
        children = world.Spawn(sys.executable, [os.path.abspath(__file__)], maxprocs=count)
        children.bcast(1000 * count, root=root)
        estimate = children.reduce(None, root=root)
        children.Disconnect()
        if world.rank == 0:
            print(f"{1000 * count} intervals on {count} of its children: {estimate:.8f}")


if __name__ == "__main__":
    if parent := MPI.Comm.Get_parent():
        child(parent)
    else:
        main()
