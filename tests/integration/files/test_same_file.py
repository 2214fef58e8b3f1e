"""Ranks that do not see the same file raise, and leave everything as it was."""

import contextlib
import os
from unittest import mock

from integration.files.common import raises, shared_folder
from support.harness import MPI, on_ranks

SAYS = "the ranks do not see the same file"


@contextlib.contextmanager
def apart(comm):
    """Rank 2 works in another folder. Yields a function that lists both."""
    with shared_folder() as folder:
        own = folder / ("far" if comm.rank == 2 else "near")
        own.mkdir(exist_ok=True)
        comm.barrier()
        with contextlib.chdir(own):
            yield lambda: {str(each.relative_to(folder)): each.read_bytes() for each in folder.glob("*/*")}


def on_hosts_of_their_own(comm, **alike):
    """What ranks on different machines would find out about their files."""
    from tagwire._ops.files import identity

    real = identity.of
    return mock.patch.object(
        identity, "of", lambda *file: real(*file)._replace(kernel=f"host {comm.rank}", device=comm.rank, **alike)
    )


def put(comm, ranks, contents):
    comm.barrier()
    if comm.rank in ranks:
        with open("data", "wb") as file:
            file.write(contents)
    comm.barrier()


@on_ranks(3)
def test_other_working_folders(comm):
    new = MPI.MODE_RDWR | MPI.MODE_CREATE | MPI.MODE_DELETE_ON_CLOSE
    with apart(comm) as listing:
        with raises(MPI.ERR_NO_SUCH_FILE, SAYS, "rank 2", "far/data"):
            MPI.File.Open(MPI.COMM_WORLD, "data", new)
        assert listing() == {}
        put(comm, [2], b"theirs")
        with raises(MPI.ERR_NOT_SAME, SAYS, "rank 2", "far/data"):
            MPI.File.Open(MPI.COMM_WORLD, "data", new)
        assert listing() == {"far/data": b"theirs"}
        put(comm, [0], b"theirs")
        for amode in (new, MPI.MODE_RDONLY):
            with raises(MPI.ERR_NOT_SAME, SAYS):
                MPI.File.Open(MPI.COMM_WORLD, "data", amode)
        assert listing() == {"near/data": b"theirs", "far/data": b"theirs"}


@on_ranks(3)
def test_a_hint_lets_ranks_read_copies(comm):
    with apart(comm):
        put(comm, [0, 2], b"copy")
        file = MPI.File.Open(MPI.COMM_WORLD, "data", info=MPI.Info.Create({"assume_same_file": "true"}))
        file.Read_all(room := bytearray(4))
        file.Close()
        assert room == b"copy"
        with raises(MPI.ERR_NOT_SAME, SAYS):
            MPI.File.Open(MPI.COMM_WORLD, "data", MPI.MODE_RDWR, MPI.Info.Create({"assume_same_file": "true"}))


@on_ranks(3)
def test_one_file_under_several_names_and_devices(comm):
    with apart(comm) as listing, on_hosts_of_their_own(comm):
        put(comm, [0], b"")
        if comm.rank == 2:
            os.symlink("../near/data", "data")
        comm.barrier()
        for amode in (MPI.MODE_RDONLY, MPI.MODE_WRONLY):
            MPI.File.Open(MPI.COMM_WORLD, "data", amode).Close()
        file = MPI.File.Open(MPI.COMM_WORLD, "data", MPI.MODE_RDWR)
        file.Set_atomicity(True)
        file.Set_view(0, MPI.BYTE, MPI.BYTE.Create_indexed([2], [0]).Create_resized(0, 1).Commit())
        file.Write_at(0, b"x")  # Such a view locks the whole file, so no lock of the Open may be left.
        file.Close()
        assert listing()["near/data"] == b"x"


@on_ranks(3)
def test_machines_from_one_image_are_told_apart(comm):
    with apart(comm), on_hosts_of_their_own(comm, inode=5, changed_ns=7):
        put(comm, [0, 2], b"same")
        with raises(MPI.ERR_NOT_SAME, SAYS, "rank 2"):
            MPI.File.Open(MPI.COMM_WORLD, "data", MPI.MODE_RDWR)


@on_ranks(3)
def test_a_network_file_system_needs_no_lock_to_be_recognised(comm):
    from tagwire._ops.files import identity

    with shared_folder() as folder, on_hosts_of_their_own(comm, file_system=identity.NFS):
        with mock.patch.object(identity, "has_mark", return_value=False):
            file = MPI.File.Open(MPI.COMM_WORLD, folder / "data", MPI.MODE_RDWR | MPI.MODE_CREATE)
        file.Set_view(comm.rank, MPI.BYTE, MPI.BYTE.Create_resized(0, 3).Commit())
        for call in (file.Write, file.Write_all):
            call(bytes([comm.rank]) * 100)
        file.Close()
        assert (folder / "data").read_bytes() == b"\0\1\2" * 200
