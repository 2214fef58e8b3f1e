"""MPI.File. A case returns the bytes of its file, so those are compared too.

Where Open MPI departs from the standard, as in the count of a short collective read, tests/integration/files checks it.
"""

import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1, 2, 3, 4)

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
NEW = MPI.MODE_RDWR | MPI.MODE_CREATE
numbers = count()


def new_path(contents=None):
    path = Path(sys.argv[1], f"file-{next(numbers)}")
    if contents is not None and rank == 0:
        path.write_bytes(contents)
    comm.Barrier()
    return path


@contextmanager
def opened(path, amode=NEW):
    file = MPI.File.Open(comm, path, amode)
    yield file
    file.Close()
    comm.Barrier()


def settle(file):
    file.Sync()
    comm.Barrier()
    file.Sync()


def own(length, dtype="i"):
    return (100 * (rank + 1) + np.arange(length)).astype(dtype)


def use(file, name, *arguments):
    """Completes a call of any form, and returns its count of bytes."""
    status = MPI.Status()
    if name.startswith("I"):
        getattr(file, name)(*arguments).Wait(status)
    elif name.endswith("_begin"):
        getattr(file, name)(*arguments)
        getattr(file, name.replace("begin", "end"))(arguments[-1], status)
    else:
        getattr(file, name)(*arguments, status)
    return status.count


def reading(name):
    return name.replace("Write", "Read").replace("write", "read")


@case
def properties():
    path = new_path(b"0123456789")
    with opened(path, MPI.MODE_RDWR | MPI.MODE_UNIQUE_OPEN) as file:
        copy = MPI.File(file)
        found = [file.size, file.amode == MPI.MODE_RDWR | MPI.MODE_UNIQUE_OPEN, file.group_size, file.group_rank]
        found += [file.group.Compare(comm.group) == MPI.IDENT, file.atomicity, file.Get_view(), file.Get_position()]
        found += [
            copy == file,
            bool(file),
            MPI.File.f2py(file.py2f()) == file,
            MPI.File.fromhandle(file.handle) == file,
        ]
        found += [type(file.info), file.Get_errhandler() == MPI.ERRORS_RETURN]
        file.atomicity = True
        found += [file.Get_atomicity()]
    return found, bool(file), file == MPI.FILE_NULL, outcome(file.Get_size), outcome(file.Close), file.free()


@case
def names_and_subclasses():
    class Mine(MPI.File):
        pass

    path, found = new_path(b"abc"), []
    for name in (str(path), bytes(path), path):
        file = Mine.Open(comm, name)
        found.append((type(file), file.size, file.amode == MPI.MODE_RDONLY))
        file.free()
    return found


@case
def explicit_offsets():
    path, found = new_path(), []
    with opened(path) as file:
        file.Set_view(3, MPI.INT)
        for turn, name in enumerate(["Write_at", "Write_at_all", "Iwrite_at", "Iwrite_at_all", "Write_at_all_begin"]):
            back = np.zeros(5, "i")
            written = use(file, name, 5 * (turn * size + rank), own(5) + turn)
            settle(file)
            found.append((written, use(file, reading(name), 5 * (turn * size + (rank + 1) % size), back), back))
        found.append(file.Get_position())
    return found, path.read_bytes()


@case
def individual_pointers():
    path, found = new_path(), []
    with opened(path) as file:
        file.Set_view(4 * rank, MPI.INT, MPI.INT.Create_resized(0, 4 * size).Commit())
        for name in ["Write", "Write_all", "Iwrite", "Iwrite_all", "Write_all_begin"]:
            back = np.zeros(40, "i")
            found.append((use(file, name, own(40)), file.Get_position()))
            settle(file)
            file.Seek(-40, MPI.SEEK_CUR)
            found.append((use(file, reading(name), back), back, file.Get_byte_offset(file.Get_position())))
    return found, path.read_bytes()


@case
def ordered_access():
    path, found = new_path(), []
    with opened(path) as file:
        file.Set_view(2, MPI.SHORT, MPI.SHORT.Create_vector(2, 2, 3).Commit())
        for name in ["Write_ordered", "Write_ordered_begin"]:
            found.append(use(file, name, own(2 * rank + 1, "h")))
        settle(file)
        found.append(file.Get_position_shared())
        settle(file)
        file.Seek_shared(0)
        for name in ["Read_ordered", "Read_ordered_begin"]:
            back = np.zeros(2 * (size - 1 - rank) + 1, "h")
            found.append((use(file, name, back), back))
        found.append(file.Get_position())
    return found, path.read_bytes()


@case
def shared_pointer_in_turn():
    path, found = new_path(), []
    with opened(path) as file:
        file.Set_view(0, MPI.INT)
        for name in ["Write_shared", "Iwrite_shared", "Read_shared", "Iread_shared"]:
            if name == "Read_shared":
                settle(file)
                file.Seek_shared(-2 * size * (size + 1) // 2, MPI.SEEK_CUR)
            for turn in reversed(range(size)):
                if turn == rank:
                    data = own(rank + 1) + len(name)
                    found.append((use(file, name, data), data, file.Get_position_shared()))
                comm.Barrier()
    return found, path.read_bytes()


@case
def shared_pointer_at_once():
    path = new_path()
    with opened(path) as file:
        for index in range(50):
            file.Write_shared(np.array([rank, index], "i"))
        comm.Barrier()
        end = file.Get_position_shared()
    return end, sorted(np.fromfile(path, "i").reshape(-1, 2).tolist())


@case
def seeking():
    path, found = new_path(bytes(100)), []
    with opened(path, MPI.MODE_RDONLY) as file:
        file.Set_view(4, MPI.INT)
        for offset, whence in [(3, MPI.SEEK_SET), (2, MPI.SEEK_CUR), (-1, MPI.SEEK_END), (50, MPI.SEEK_END)]:
            file.Seek(offset, whence)
            found.append((file.Get_position(), file.Get_byte_offset(file.Get_position())))
        file.Set_view()
        for offset, whence in [(3, MPI.SEEK_SET), (2, MPI.SEEK_CUR), (-1, MPI.SEEK_END)]:
            file.Seek_shared(offset, whence)
            found.append(file.Get_position_shared())
            comm.Barrier()
        found += [file.Get_position(), outcome(file.Seek, 0, 5), outcome(file.Get_byte_offset, -1)]
    return found


@case
def short_reads():
    path, found = new_path(bytes(range(50))), []
    with opened(path, MPI.MODE_RDONLY) as file:
        for offset in (0, 20, 50, 1000):
            back = np.full(40, 255, "B")
            found.append((use(file, "Read_at", offset, back), back))
        found += [use(file, "Read", np.zeros(64, "B")), file.Get_position()]
    return found


@case
def sizes():
    path, found = new_path(b"x" * 30), []
    with opened(path) as file:
        for call, nbytes in [(file.Set_size, 10), (file.Set_size, 20), (file.Preallocate, 5), (file.Preallocate, 64)]:
            call(nbytes)
            found.append(file.size)
            comm.Barrier()
    return found, path.read_bytes()[:10]  # What follows is undefined.


@case
def modes():
    path = new_path(b"head")
    with opened(path, MPI.MODE_WRONLY | MPI.MODE_APPEND) as file:
        found = [file.Get_position(), file.Get_position_shared(), outcome(file.Read_at, 0, bytearray(1))]
        comm.Barrier()
        file.Write_ordered(bytes([65 + rank]))
    with opened(path, MPI.MODE_RDONLY) as file:
        found.append(outcome(file.Write_at, 0, b"x"))
    found.append(path.read_bytes())
    comm.Barrier()
    with opened(path, MPI.MODE_RDONLY | MPI.MODE_DELETE_ON_CLOSE):
        pass
    found.append(path.exists())
    comm.Barrier()
    with opened(path, MPI.MODE_WRONLY | MPI.MODE_CREATE | MPI.MODE_EXCL | MPI.MODE_SEQUENTIAL) as file:
        file.Write_ordered(b"ab")
    return found, path.read_bytes()


@case
def refusals():
    there, missing = new_path(b"kept"), new_path()
    found = [
        outcome(MPI.File.Open, MPI.COMM_SELF, missing),
        outcome(MPI.File.Open, MPI.COMM_SELF, missing / "below", NEW),
        outcome(MPI.File.Open, MPI.COMM_SELF, there, NEW | MPI.MODE_EXCL),
        outcome(MPI.File.Open, comm, there, MPI.MODE_RDONLY | MPI.MODE_CREATE),
        outcome(MPI.File.Open, comm, there, MPI.MODE_RDONLY | MPI.MODE_RDWR),
        outcome(MPI.File.Open, comm, there, MPI.MODE_RDWR | MPI.MODE_SEQUENTIAL),
        outcome(MPI.File.Open, comm, there, MPI.MODE_CREATE),
        outcome(MPI.File.Open, comm, 5),
        outcome(MPI.File.Delete, missing),
    ]
    with opened(there) as file:
        found.append(outcome(file.Set_view, 0, MPI.DOUBLE, MPI.INT))
        found.append(outcome(file.Set_view, 0, MPI.INT, MPI.INT.Create_vector(2, 1, 2)))
        found.append(outcome(file.Set_view, 0, MPI.INT, MPI.INT.Create_indexed([1, 1], [2, 0]).Commit()))
        found.append(outcome(file.Set_view, 0, MPI.INT, MPI.INT, "no such"))
    return found, there.read_bytes(), missing.exists()


@case
def deleting():
    path = new_path(b"gone")
    if rank == 0:
        MPI.File.Delete(path)
    comm.Barrier()
    return path.exists()


@case
def views():
    path = new_path()
    with opened(path) as file:
        filetype = MPI.DOUBLE.Create_vector(3, 2, 4).Commit()
        file.Set_view(16, MPI.DOUBLE, filetype)
        filetype.Free()
        disp, etype, again, datarep = file.Get_view()
        found = [disp, etype, again.size, again.extent, datarep, file.Get_type_extent(again)]
        again.Free()
        return found, [file.Get_byte_offset(offset) for offset in range(14)]


@case
def blocks_of_an_array():
    """Large enough for several rounds of aggregation, and with ghost cells in memory."""
    path, rows, columns = new_path(), 3000, 40
    padded = np.arange((rows + 2) * (columns + 2), dtype="d").reshape(rows + 2, -1) + rank / 8
    inner = MPI.DOUBLE.Create_subarray(padded.shape, (rows, columns), (1, 1)).Commit()
    block = MPI.DOUBLE.Create_subarray((rows, columns * size), (rows, columns), (0, columns * rank)).Commit()
    back = np.zeros_like(padded)
    with opened(path) as file:
        file.Set_view(0, MPI.DOUBLE, block)
        file.Write_all([padded, 1, inner])
        settle(file)
        file.Read_at_all(0, [back, 1, inner])
    whole = np.fromfile(path).reshape(rows, -1)
    expected = padded[1:-1, 1:-1]
    return (whole[:, columns * rank :][:, :columns] == expected).all(), (back[1:-1, 1:-1] == expected).all(), back.sum()


@case
def external32():
    path, found = new_path(), []
    with opened(path) as file:
        for turn, (datatype, code) in enumerate([(MPI.INT, "i"), (MPI.DOUBLE, "d"), (MPI.SHORT, "h")]):
            file.Set_view(200 * turn, datatype, datatype, "external32")
            file.Write_at(4 * rank, own(4, code))
            settle(file)
            back = np.zeros(4 * size, code)
            file.Read_at(0, back)
            found.append((back, file.Get_view()[3], file.Get_type_extent(datatype)))
    return found, path.read_bytes()


@case
def error_handlers():
    path, calls = new_path(b"x"), []
    handler = MPI.File.Create_errhandler(lambda file, code: calls.append((type(file), MPI.Get_error_class(code))))
    with opened(path, MPI.MODE_RDONLY) as file:
        file.Set_errhandler(handler)
        found = [file.Get_errhandler() == handler, outcome(file.Write, b"y"), file.Call_errhandler(MPI.ERR_IO)]
    return found, calls == [(MPI.File, MPI.ERR_READ_ONLY), (MPI.File, MPI.ERR_IO)]


main()
