"""An mpi4py program, with nothing of tagwire in it: works out pi as the area under 4 / (1 + x²) from 0 to 1.

tagwire run -n 4 examples/pi_mpi4py.py [--strips 1000000]
"""

import argparse

import numpy as np
from mpi4py import MPI

parser = argparse.ArgumentParser(description="Works out pi by the midpoint rule.")
parser.add_argument("--strips", type=int, default=1_000_000, help="how many strips the area is cut into")
strips = parser.parse_args().strips
if strips < 1:
    parser.error("--strips must be at least 1")

comm = MPI.COMM_WORLD
midpoints = (np.arange(comm.Get_rank(), strips, comm.Get_size()) + 0.5) / strips
share, total = np.array([np.sum(4 / (1 + midpoints**2)) / strips]), np.empty(1)
comm.Reduce(share, total, op=MPI.SUM, root=0)
if comm.Get_rank() == 0:
    print(f"pi is about {total[0]:.10f}, says {MPI.get_vendor()[0]} on {comm.Get_size()} ranks")
