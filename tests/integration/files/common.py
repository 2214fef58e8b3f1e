"""What the tests of files share."""

import contextlib
import shutil
import tempfile
from pathlib import Path
from textwrap import dedent

import pytest

from support.harness import MPI

ROUTES = ["auto", "zmq", "mixed"]

PRELUDE = """\
import os, signal, sys, threading, time
import numpy as np
from mpi4py import MPI
comm = MPI.COMM_WORLD
rank, size, path = comm.rank, comm.size, sys.argv[1]
NEW = MPI.MODE_RDWR | MPI.MODE_CREATE
def alternating(file):
    file.Set_view(8 * rank, MPI.DOUBLE, MPI.DOUBLE.Create_resized(0, 8 * size).Commit())
    return file
def error_of(call, *args):
    try:
        call(*args)
    except MPI.Exception as error:
        return str(error)
"""


def program(body):
    return PRELUDE + dedent(body).lstrip("\n")


def line_of(source, text):
    """As a report cites it."""
    (number,) = [number for number, line in enumerate(source.splitlines(), 1) if text in line]
    return f"program.py:{number}"


@contextlib.contextmanager
def shared_folder():
    world = MPI.COMM_WORLD
    folder = Path(world.bcast(tempfile.mkdtemp() if world.rank == 0 else None))
    yield folder
    world.Barrier()
    if world.rank == 0:
        shutil.rmtree(folder)


@contextlib.contextmanager
def new_file(contents=b"", amode=None, **hints):
    """Yields the open file and its path."""
    with shared_folder() as folder:
        if MPI.COMM_WORLD.rank == 0:
            (folder / "data").write_bytes(contents)
        MPI.COMM_WORLD.Barrier()
        file = MPI.File.Open(MPI.COMM_WORLD, folder / "data", amode or MPI.MODE_RDWR, MPI.Info.Create(hints))
        yield file, folder / "data"
        file.free()


def alternate(file, etype, length=1, displacement=0, datarep="native"):
    """The ranks take turns with blocks of `length` etypes."""
    shape = [file.group_size * length], [length], [file.group_rank * length]
    file.Set_view(displacement, etype, etype.Create_subarray(*shape).Commit(), datarep)


@contextlib.contextmanager
def raises(error_class, *texts):
    with pytest.raises(MPI.Exception) as raised:
        yield
    assert raised.value.Get_error_class() == error_class, str(raised.value)
    assert all(str(text) in str(raised.value) for text in texts), str(raised.value)


def count_of(call, *arguments):
    status = MPI.Status()
    request = call(*arguments) if call.__name__.startswith("I") else call(*arguments, status)
    if request is not None:
        request.Wait(status)
    return status.count
