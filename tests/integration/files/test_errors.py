"""Each failure has its class and names its cause, on every rank of a collective call, and the file stays usable."""

import contextlib
import os
import resource
import shutil
import sys

import numpy as np
import pytest

from integration.files.common import alternate, count_of, new_file, program, raises, shared_folder
from support.harness import MPI, on_ranks
from support.jobs import write_program
from support.processes import TAGWIRE, Process


def open_all(path, amode=0):
    return MPI.File.Open(MPI.COMM_WORLD, path, amode or MPI.MODE_RDONLY)


@contextlib.contextmanager
def as_nobody(is_wanted):
    """Root may write anything."""
    is_wanted = is_wanted and os.geteuid() == 0
    if is_wanted:
        os.seteuid(65534)
    try:
        yield
    finally:
        if is_wanted:
            os.seteuid(0)


@contextlib.contextmanager
def size_limit(nbytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes or before[0], before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@on_ranks(3)
def test_what_cannot_be_opened(comm):
    new = MPI.MODE_RDWR | MPI.MODE_CREATE
    with shared_folder() as folder:
        if comm.rank == 0:
            (folder / "there").write_bytes(b"kept")
            os.mkfifo(folder / "pipe")
        comm.barrier()
        for name, amode, error_class, reason in [
            ("missing", 0, MPI.ERR_NO_SUCH_FILE, "No such file"),
            ("missing/below", new, MPI.ERR_NO_SUCH_FILE, "No such file"),
            ("there", new | MPI.MODE_EXCL, MPI.ERR_FILE_EXISTS, "File exists"),
            ("there/below", 0, MPI.ERR_BAD_FILE, "Not a directory"),
            ("", 0, MPI.ERR_BAD_FILE, "Is a directory"),
            ("", new, MPI.ERR_BAD_FILE, "Is a directory"),
            ("pipe", 0, MPI.ERR_BAD_FILE, "Illegal seek"),
            ("x" * 300, new, MPI.ERR_BAD_FILE, "too long"),
            ("fresh", new | MPI.MODE_APPEND * (comm.rank == 2), MPI.ERR_NOT_SAME, "ranks 0 and 2 differ in the access"),
        ]:
            with raises(error_class, folder / name, reason):
                open_all(folder / name, amode)
        with raises(MPI.ERR_AMODE, "rank 1", "exactly one"):
            open_all(folder / "fresh", MPI.MODE_CREATE if comm.rank == 1 else new)
        assert sorted(os.listdir(folder)) == ["pipe", "there"]
        assert (folder / "there").read_bytes() == b"kept"


@on_ranks(3)
def test_no_permission(comm):
    with new_file(b"kept") as (_, path):
        os.chmod(path.parent, 0o755)
        os.chmod(path, 0o444)
        comm.barrier()
        with as_nobody(comm.rank > 0), raises(MPI.ERR_ACCESS, path, "Permission denied"):
            open_all(path, MPI.MODE_WRONLY)
        os.chmod(path, 0o222)
        comm.barrier()
        with as_nobody(True):  # Such a file cannot be mapped.
            file = open_all(path, MPI.MODE_WRONLY)
        alternate(file, MPI.BYTE)
        file.Write(bytes([comm.rank]) * 500)
        file.Close()
        os.chmod(path, 0o644)
        assert path.read_bytes() == b"\0\1\2" * 500


@on_ranks(3)
def test_a_device_that_is_full(comm):
    file = open_all("/dev/full", MPI.MODE_WRONLY)
    data = bytes(1 << 20)
    for call in (file.Write, file.Iwrite, file.Write_shared):
        with raises(MPI.ERR_NO_SPACE, "/dev/full", "No space left"):
            count_of(call, data)
    for call in (file.Write_all, file.Iwrite_all, file.Write_ordered):
        with raises(MPI.ERR_NO_SPACE, "rank 2", "/dev/full", "No space left"):
            count_of(call, data if comm.rank == 2 else b"")
    file.Write_all_begin(data)
    with raises(MPI.ERR_NO_SPACE, "rank 0"):
        file.Write_all_end(data)
    file.Sync()
    file.Close()


@on_ranks(3)
def test_an_aggregator_that_cannot_write_fails_all(comm):
    data = np.arange(200_000) * 3 + comm.rank
    with new_file(cb_buffer_size="100000") as (file, path):
        alternate(file, MPI.INT64_T)
        with size_limit(2 << 20 if comm.rank == 1 else 0):
            for call in (file.Write_at_all, file.Iwrite_at_all):
                with raises(MPI.ERR_NO_SPACE, "rank 1", path, "File too large"):
                    count_of(call, 0, data)
        with size_limit(2 << 20):
            for call in (file.Set_size, file.Preallocate):
                with raises(MPI.ERR_NO_SPACE, path):
                    call(1 << 30)
            with raises(MPI.ERR_NO_SPACE, path):
                file.Write_at(0, data)
        comm.barrier()
        file.Write_at_all(0, data)
        assert (np.fromfile(path, "q") == np.arange(600_000)).all()


def test_a_disk_that_fills_up(tmp_path):
    """A small tmpfs in a mount namespace of the job's own. Writing through a mapping must not raise SIGBUS there."""
    source = program("""
        file = alternating(MPI.File.Open(comm, path + "/data", NEW))
        file.Set_size(8 << 20)
        for call in (file.Write_at, file.Write_at_all):
            print(error_of(call, 0, np.ones(1 << 19)))
        file.Close()
    """)
    private = ["unshare", "--mount", "--map-root-user", "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && "$@"']
    (disk := tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or Process([*private, disk, sys.executable, "-V"]).wait().status:
        pytest.skip("this user cannot mount a file system")
    with Process([*private, disk, TAGWIRE, "run", "-n", 2, write_program(tmp_path, source), disk]) as job:
        lines = job.wait().check().lines
    assert len(lines) == 4
    assert all(line.startswith("MPI_ERR_NO_SPACE") and f"{disk}/data': No space left" in line for line in lines)


@on_ranks(3)
def test_one_ranks_mistake_is_raised_on_all(comm):
    is_wrong = comm.rank == 1
    with new_file(b"kept") as (file, _):
        for error_class, text, call, arguments in [
            (MPI.ERR_ARG, "rank 1: the offset -1 is negative", file.Write_at_all, [-is_wrong, b""]),
            (MPI.ERR_ARG, "largest possible file", file.Read_at_all, [is_wrong << 70, bytearray(1)]),
            (MPI.ERR_ARG, "displacement -1", file.Set_view, [-is_wrong]),
            (MPI.ERR_ARG, "MODE_SEQUENTIAL", file.Set_view, [MPI.DISPLACEMENT_CURRENT * is_wrong]),
            (MPI.ERR_TYPE, "Commit", file.Set_view, [0, MPI.INT, MPI.INT.Create_vector(2, 1, 2) if is_wrong else None]),
            (MPI.ERR_NOT_SAME, "representation", file.Set_view, [0, MPI.INT, None, ["native", "external32"][is_wrong]]),
            (MPI.ERR_NOT_SAME, "ranks 0 and 1 differ in the size", file.Set_size, [is_wrong]),
            (MPI.ERR_NOT_SAME, "flag", file.Set_atomicity, [is_wrong]),
            (MPI.ERR_NOT_SAME, "offset", file.Seek_shared, [is_wrong]),
            (MPI.ERR_ARG, "before the start", file.Seek_shared, [-1]),
            (MPI.ERR_ARG, "negative", file.Preallocate, [-1]),
        ]:
            with raises(error_class, text):
                call(*arguments)
        file.Read_all(room := bytearray(4))
        assert (room, file.atomicity, file.Get_position_shared()) == (b"kept", False, 0)


@on_ranks(2)
def test_calls_out_of_turn(comm):
    with new_file(b"kept", MPI.MODE_RDONLY) as (file, path):
        room, copy = bytearray(4), MPI.File(file)
        with raises(MPI.ERR_IO, "no split collective has begun"):
            file.Read_all_end(room)
        file.Read_at_all_begin(0, room)
        with raises(MPI.ERR_IO, "Read_all_begin comes before the end of Read_at_all_begin"):
            file.Read_all_begin(room)
        with raises(MPI.ERR_IO, "what has begun is Read_at_all_begin"):
            file.Read_all_end(room)
        file.Read_at_all_end(room)
        assert room == b"kept"
        for call, argument in [(file.Iwrite, b"x"), (file.Write_ordered, b"x"), (file.Set_size, 0)]:
            with raises(MPI.ERR_READ_ONLY, path, "MODE_RDONLY"):
                call(argument)
        file.Close()
        for call in (copy.Close, copy.Get_size, copy.Get_group, file.Sync):
            with raises(MPI.ERR_FILE, "closed"):
                call()


@pytest.mark.parametrize(("policy", "inherits"), [("exception", False), ("default", True)])
def test_the_handler_of_file_null_is_that_of_open_and_delete(run_job, tmp_path, policy, inherits):
    source = program("""
        seen = []
        handler = MPI.File.Create_errhandler(lambda file, code: seen.append((bool(file), code == MPI.ERR_NO_SUCH_FILE)))
        MPI.FILE_NULL.Set_errhandler(handler)
        error_of(MPI.File.Open, comm, path), error_of(MPI.File.Delete, path)
        error_of(MPI.File.Open(comm, path, NEW).Seek, -1)
        print(MPI.FILE_NULL.Get_errhandler() == handler, seen, flush=True)
        MPI.FILE_NULL.Set_errhandler(MPI.ERRORS_ARE_FATAL)
        MPI.File.Open(comm, path + "/below")
    """)
    result = run_job(source, 1, args=[tmp_path / "data"], env={"MPI4PY_RC_ERRORS": policy}, check=False)
    assert result.lines == [f"True {[(False, True)] * 2 + [(True, False)] * inherits}"]
    assert result.status != 0 and "Not a directory (the error handler is ERRORS_ARE_FATAL)" in result.stderr
