"""Fortran through both of MPICH's bindings, and C++ through SWIG, all built on the spot."""

import ctypes
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import mpi4py
import numpy as np
from mpi4py import MPI
from results import report

world, sources = MPI.COMM_WORLD.Dup(), Path(__file__).parent
if world.rank == 0:
    subprocess.run(["mpifort", "-shared", "-fPIC", sources / "bindings.f90", "-o", "bindings.so"], check=True)
    headers = [f"-I{mpi4py.get_include()}", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(
        ["swig", "-c++", "-python", "-outdir", ".", "-o", "wrap.cc", headers[0], sources / "wrapped.i"], check=True
    )
    subprocess.run(["mpicxx", "-shared", "-fPIC", *headers, "wrap.cc", "-o", "_wrapped.so"], check=True)
world.Barrier()

for name in "classic", "modern":
    found = np.zeros(12, "i")
    getattr(ctypes.CDLL("./bindings.so"), name)(world.py2f(), found.ctypes)
    report(name, found)

sys.path.insert(0, os.getcwd())
report("C++", __import__("wrapped").reversed(world).allgather(world.rank))
