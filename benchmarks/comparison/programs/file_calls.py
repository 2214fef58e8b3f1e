"""The calls of files, in the format of call_table.py.

Each rank has its own range of `plain`. In the files of `VIEWS`, the two ranks' extents alternate. Files are in the
folder for temporary files, and their pages stay in the cache.
"""

import itertools
import os
import shutil
import tempfile
from contextlib import contextmanager

SIZES = {"8 B": 8, "64 KiB": 64 << 10, "2 MiB": 2 << 20}
VIEWS = {"8 B": 8, "256 B": 256, "4 KiB": 4 << 10, "64 KiB": 64 << 10}
VIEWED = 256 << 10


def _statements(text):
    return [(line.strip(), line.strip()) for line in text.strip().splitlines()]


def _forms(verb, together, arguments, buffer):
    """The blocking, non-blocking and split forms of an access."""
    start = f"I{verb.lower()}"
    yield verb, f"{{0}}.{verb}({arguments})"
    yield f"{start} and Wait", f"{{0}}.{start}({arguments}).Wait()"
    yield together, f"{{0}}.{together}({arguments})"
    if together.endswith("_all"):
        yield f"{start}_all and Wait", f"{{0}}.{start}_all({arguments}).Wait()"
    yield f"{together}_begin and _end", f"{{0}}.{together}_begin({arguments}); {{0}}.{together}_end({buffer})"


def _accesses():
    for verb in ("Write", "Read"):
        for label, size in SIZES.items():
            data, place = f"data[{size}]", f"rank * {size}"
            for name, statement in _forms(f"{verb}_at", f"{verb}_at_all", f"{place}, {data}", data):
                yield f"{name}, {label}", statement.format("plain")
        for name, statement in _forms(verb, f"{verb}_all", "a", "a"):
            yield f"Seek and {name}, 8 B", f"plain.Seek(8 * rank); {statement.format('plain')}"
        for name, statement in _forms(f"{verb}_shared", f"{verb}_ordered", "a", "a"):
            yield (
                f"Seek_shared and 32 times {name}, 8 B",
                (f"plain.Seek_shared(0)\nfor _ in range(32): {statement.format('plain')}"),
            )


def _views():
    for verb in ("Write", "Read"):
        for label, extent in VIEWS.items():
            for call in (f"{verb}_at", f"{verb}_at_all"):
                yield f"{call}, 256 KiB in extents of {label}", f"viewed[{extent}].{call}(0, data[{VIEWED}])"
        call = f"I{verb.lower()}_at_all"
        yield f"{call} and Wait, 256 KiB in extents of 256 B", f"viewed[256].{call}(0, data[{VIEWED}]).Wait()"
        for name in ("short vector", "long vector", "subarray"):
            yield f"{verb}_at, {name} type in memory", f"plain.{verb}_at(rank << 20, [a_cube, 1, types['{name}']])"
        for label, size in SIZES.items():
            yield f"{verb}_at, external32, {label}", f"portable.{verb}_at(rank * {size // 8}, data[{size}])"
        yield f"{verb}_at, atomic, 8 B", f"atomic.{verb}_at(8 * rank, a)"


def _files():
    return _statements("""
        File.Open(comm, path).Close()
        File.Open(comm, path, MPI.MODE_RDWR | MPI.MODE_CREATE).free()
        File.Open(comm, path + '.new', MPI.MODE_WRONLY | MPI.MODE_CREATE | MPI.MODE_DELETE_ON_CLOSE).Close()
        File.Open(MPI.COMM_SELF, own_path, MPI.MODE_WRONLY | MPI.MODE_CREATE).Close(); File.Delete(own_path)
        idle.Set_view()
        idle.Set_view(8, MPI.DOUBLE, vector)
        idle.Set_size(0); idle.Preallocate(4096)
        idle.Set_size(4096)
        plain.Write_at(8 * rank, a); plain.Sync()
        idle.Set_atomicity(False); idle.Get_atomicity()
        idle.Set_info(info); idle.Get_info().Free()
        plain.Seek(8); plain.Get_position(); plain.Get_byte_offset(8)
        plain.Seek(0, MPI.SEEK_END)
        plain.Seek_shared(0)
        plain.Get_position_shared()
        plain.Get_size(); plain.size
        plain.Get_amode(); plain.amode; plain.atomicity; plain.group_rank; plain.group_size
        plain.Get_view(); plain.Get_type_extent(vector)
        plain.Get_group().Free()
        plain.Set_errhandler(MPI.ERRORS_RETURN); plain.Get_errhandler().Free(); plain.Call_errhandler(MPI.ERR_IO)
        MPI.Register_datarep(f'form {next(serial)}', None, None, len)
        plain.f2py(plain.py2f()); plain.fromhandle(plain.handle)
    """)


GROUPS = {"file_accesses": _accesses, "file_views": _views, "files": _files}


@contextmanager
def fixtures(group):
    """The names that these statements need, besides those of calls.py."""
    # The table is also read where there is no mpi4py.
    import numpy as np
    from mpi4py import MPI

    comm, files = MPI.COMM_WORLD, []
    folder = comm.bcast(tempfile.mkdtemp() if comm.rank == 0 else None)

    def filled(name):
        if comm.rank == 0:
            np.ones(max(SIZES.values()) // 4).tofile(os.path.join(folder, name))
        comm.Barrier()
        files.append(MPI.File.Open(comm, os.path.join(folder, name), MPI.MODE_RDWR))
        return files[-1]

    names = {name: filled(name) for name in ("plain", "idle", "portable", "atomic")}
    names["portable"].Set_view(0, MPI.DOUBLE, MPI.DOUBLE, "external32")
    names["atomic"].Set_atomicity(True)
    viewed = {extent: filled(f"viewed-{extent}") for extent in VIEWS.values()}
    for extent, file in viewed.items():
        alternate = MPI.DOUBLE.Create_contiguous(extent // 8).Create_resized(0, 2 * extent).Commit()
        file.Set_view(comm.rank * extent, MPI.DOUBLE, alternate)
    yield names | {
        "File": MPI.File,
        "serial": itertools.count(),
        "viewed": viewed,
        "data": {size: np.ones(size // 8) for size in [*SIZES.values(), VIEWED]},
        "path": os.path.join(folder, "plain"),
        "own_path": os.path.join(folder, f"rank-{comm.rank}"),
    }
    for file in files:
        file.Close()
    comm.Barrier()
    if comm.rank == 0:
        shutil.rmtree(folder)
