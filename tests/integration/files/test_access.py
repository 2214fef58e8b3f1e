"""What the standard asks of reads and writes, where Open MPI cannot serve as the oracle."""

import asyncio
import resource
import struct
import threading

import numpy as np

from integration.files.common import alternate, count_of, new_file, program, raises, shared_folder
from support.harness import MPI, on_ranks, pattern
from support.processes import wait_until

AGGREGATED = {"collective_buffering": "true", "cb_buffer_size": "1000"}


@on_ranks(3)
def test_short_reads_give_true_counts_in_every_form(comm):
    contents = pattern(10_007)
    for hints in ({}, AGGREGATED):
        for width in (1, 5, 3000):
            with new_file(contents, **hints) as (file, _):
                alternate(file, MPI.BYTE, width, 2)
                own = bytes(byte for at, byte in enumerate(contents[2:]) if at // width % 3 == comm.rank)
                for call in (file.Read_at, file.Read_at_all, file.Iread_at, file.Iread_at_all):
                    for offset in (0, 100, len(own), 10**6):
                        room, there = bytearray(b"?" * 9000), own[offset:]
                        assert count_of(call, offset, room) == len(there)
                        assert room == there.ljust(9000, b"?")
                file.Seek(0, MPI.SEEK_END)
                assert file.Get_position() == len(own)


@on_ranks(3)
def test_a_short_ordered_read_still_moves_the_pointer_past_all(comm):
    with new_file(bytes(range(15))) as (file, _):
        assert count_of(file.Read_ordered, bytearray(10)) == [10, 5, 0][comm.rank]
        assert file.Get_position_shared() == 30


@on_ranks(3)
def test_offsets_beyond_4_gib(comm):
    far, data = 5 << 30, np.arange(5000) * 3 + comm.rank
    with new_file(**AGGREGATED) as (file, path):
        file.Write_at(far + comm.rank, bytes([comm.rank + 1]))
        file.Seek_shared(far + 3)
        file.Write_ordered(b"o")
        alternate(file, MPI.INT64_T, displacement=far + 8)
        file.Write_at_all(far // 8, data)
        back = np.zeros_like(data)
        file.Read_at_all(far // 8, back)
        assert (back == data).all()
        assert file.Get_byte_offset(far // 8) == 4 * far + 8 + 8 * comm.rank
        assert (np.fromfile(path, "q", offset=4 * far + 8) == np.arange(15_000)).all()
        assert np.fromfile(path, "B", 6, offset=far).tobytes() == b"\1\2\3ooo"
        file.Set_view(8 * comm.rank, MPI.INT64_T, MPI.INT64_T.Create_hvector(40, 1, far // 4).Commit())
        file.Write_all(data[:40])
        assert np.fromfile(path, "q", 3, offset=39 * far // 4).tolist() == [117, 118, 119]
        assert path.stat().st_blocks * 512 < 1 << 30
        file.Set_size(far + 1)
        assert file.size == far + 1


@on_ranks(3)
def test_no_write_touches_the_bytes_between_its_extents(comm):
    """Each rank has a handle of its own. Two write tiny extents, while the third fills their gaps with plain writes."""
    with new_file() as (_, path):
        file = MPI.File.Open(MPI.COMM_SELF, path, MPI.MODE_WRONLY)
        if comm.rank < 2:
            file.Set_view(comm.rank, MPI.BYTE, MPI.BYTE.Create_resized(0, 3).Commit())
        for value in range(1, 30):
            if comm.rank < 2:
                for _ in range(20):
                    file.Write_at(0, bytes([value]) * 2000)
            else:
                for place in range(2000):
                    file.Write_at(3 * place + 2, bytes([value]))
            comm.barrier()
            assert path.read_bytes() == bytes([value]) * 6000
            comm.barrier()
        file.Close()


@on_ranks(3)
def test_an_overlap_between_ranks_hides_no_hole(comm):
    """Two ranks write the same bytes, so that the lengths add up to the whole range."""
    with new_file(b"." * 3000, **AGGREGATED) as (file, path):
        file.Set_view([0, 0, 2][comm.rank], MPI.BYTE, MPI.BYTE.Create_resized(0, 3).Commit())
        file.Write_all(b"aab"[comm.rank :][:1] * 1000)
        assert path.read_bytes() == b"a.b" * 1000


@on_ranks(3)
def test_ranks_may_take_part_with_nothing(comm):
    with new_file(**AGGREGATED) as (file, path):
        filetype = MPI.BYTE.Create_resized(0, 2) if comm.rank else MPI.BYTE.Create_contiguous(0)
        file.Set_view(max(comm.rank - 1, 0), MPI.BYTE, filetype.Commit())
        assert count_of(file.Write_all, bytes([comm.rank]) * 900 * bool(comm.rank)) == 900 * bool(comm.rank)
        assert count_of(file.Read_at_all, 0, bytearray(10)) == 10 * bool(comm.rank)
        assert path.read_bytes() == b"\1\2" * 900


@on_ranks(3)
def test_a_view_for_reading_may_overlap_itself(comm):
    with new_file(b"abcdefgh", MPI.MODE_RDONLY) as (file, _):
        file.Set_view(0, MPI.BYTE, MPI.BYTE.Create_vector(2, 3, 1).Commit())
        file.Read_all(room := bytearray(12))
        assert room == b"abcbcdefgfgh"


@on_ranks(3)
def test_memory_stays_bounded(comm):
    data = np.full(4 << 20, comm.rank, "d")
    for datarep in ("native", "external32"):
        with new_file(collective_buffering="true") as (file, _):
            alternate(file, MPI.DOUBLE, 4, datarep=datarep)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            file.Write_all(data)
            file.Iread_at_all(0, data).Wait()
            file.Write_at(0, data)
            file.Read_at(0, data)
            assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < data.nbytes // 1024 * 3 // 4
            assert file.size == 3 * data.nbytes and data.min() == data.max() == comm.rank


@on_ranks(3)
def test_atomic_accesses_never_mix(comm):
    with new_file(bytes(400 * 5000)) as (file, _):
        file.Set_view(0, MPI.BYTE, MPI.BYTE.Create_vector(400, 10, 5000).Commit())
        file.Set_atomicity(True)
        room = bytearray(4000)
        for turn in range(30):
            write = [file.Write_at, file.Write_at_all, file.Iwrite_at][turn % 3]
            count_of(write, 0, bytes([3 * turn + comm.rank]) * 4000)
            file.Read_at(0, room)
            assert len(set(room)) == 1


@on_ranks(3)
def test_non_blocking_collectives_wait_for_nobody_and_advance_unasked(comm):
    data = np.arange(100_000) * 3 + comm.rank
    with new_file() as (file, path):
        alternate(file, MPI.INT64_T)
        if comm.rank:
            comm.recv(comm.rank - 1)
        requests = [file.Iwrite_all(data[:60_000]), file.Iwrite_all(data[60_000:])]
        assert file.Get_position() == len(data)
        if comm.rank < 2:
            comm.send(None, comm.rank + 1)
        wait_until(lambda: np.array_equal(np.fromfile(path, "q"), np.arange(300_000)))
        MPI.Request.Waitall(requests)


@on_ranks(3)
def test_requests_can_be_tested_awaited_freed_and_left_to_close(comm):
    data = pattern(1 << 20, comm.rank)

    async def write(file):
        await file.Iwrite_at((3 + comm.rank) << 20, data)

    with new_file() as (file, path):
        request = file.Iwrite_at(comm.rank << 20, data)
        request.Cancel()
        status = MPI.Status()
        wait_until(lambda: request.Test(status))
        assert (status.count, status.Is_cancelled(), bool(request)) == (1 << 20, False, False)
        asyncio.run(write(file))
        file.Iwrite_at((6 + comm.rank) << 20, data).Free()
        file.Close()
        assert path.read_bytes() == 3 * b"".join(pattern(1 << 20, rank) for rank in range(3))


@on_ranks(3)
def test_threads_share_the_pointer_with_other_ranks(comm):
    def append(thread):
        for index in range(100):
            file.Write_shared(struct.pack("iii", comm.rank, thread, index))

    with new_file() as (file, path):
        threads = [threading.Thread(target=append, args=[number]) for number in range(3)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        file.Write_ordered(struct.pack("iii", comm.rank, -1, -1))
        records = list(struct.iter_unpack("iii", path.read_bytes()))
        assert sorted(records[:-3]) == [(*each,) for each in np.ndindex(3, 3, 100)]
        assert records[-3:] == [(rank, -1, -1) for rank in range(3)]


@on_ranks(3)
def test_the_shared_pointer_works_while_rank_0_computes(comm):
    with new_file() as (file, path):
        if comm.rank:
            for _ in range(10):
                file.Write_shared(b"x")
        while comm.rank == 0 and path.read_bytes() != b"x" * 20:
            sum(range(10_000))
        assert [each.name for each in path.parent.iterdir()] == ["data"]


@on_ranks(3)
def test_many_open_files_have_a_pointer_each(comm):
    """More than fit rank 0's shared memory. The second half take the places of files that were closed."""
    with new_file() as (_, path):
        files = [MPI.File.Open(MPI.COMM_WORLD, path) for _ in range(300)]
        for turn in (1, 2):
            for number, file in enumerate(files):
                file.Read_shared(bytearray(number))
            comm.barrier()
            expected = [3 * number * (turn if number % 2 else 1) for number in range(300)]
            assert [file.Get_position_shared() for file in files] == expected
            for number in range(0, 300, 2):
                files[number].Close()
                files[number] = MPI.File.Open(MPI.COMM_WORLD, path)
        for file in files:
            file.Close()


def test_the_shared_pointer_works_while_rank_0_holds_the_gil(run_job, tmp_path):
    source = program("""
        import ctypes
        file = MPI.File.Open(comm, path, NEW)
        if rank == 0:
            ctypes.PyDLL(None).system(f"touch {path}.held; until [ -s {path} ]; do sleep 0.01; done".encode())
        while not os.path.exists(path + ".held"):
            time.sleep(0.01)
        file.Write_shared(bytes([rank]))
        file.Close()
    """)
    run_job(source, 2, args=[tmp_path / "data"])
    assert (tmp_path / "data").read_bytes() == b"\1\0"


@on_ranks(3)
def test_a_sequential_file_continues_at_the_shared_pointer(comm):
    with new_file(amode=MPI.MODE_WRONLY | MPI.MODE_SEQUENTIAL) as (file, path):
        file.Write_shared(b"h")
        file.Set_view(MPI.DISPLACEMENT_CURRENT, MPI.SHORT, MPI.SHORT.Create_resized(0, 3).Commit())
        assert (file.Get_view()[0], file.Get_position_shared()) == (3, 0)
        file.Write_ordered([b"ab", MPI.SHORT])
        assert path.read_bytes() == b"hhhab\0ab\0ab"
        for call, arguments in [(file.Write, [b"x"]), (file.Write_at_all, [0, b"x"]), (file.Seek, [0])]:
            with raises(MPI.ERR_UNSUPPORTED_OPERATION, "MODE_SEQUENTIAL"):
                call(*arguments)


@on_ranks(3)
def test_names_and_hints(comm):
    with shared_folder() as folder:
        hints = MPI.Info.Create({"file_perm": "0600", "cb_nodes": "many"})
        for name in (f"ufs:{folder}/a", f"{folder}/b:c", bytes(folder) + b"/\xff"):
            file = MPI.File.Open(MPI.COMM_WORLD, name, MPI.MODE_WRONLY | MPI.MODE_CREATE, hints)
            file.Set_view(info=MPI.Info.Create({"cb_buffer_size": "0"}))
            file.Write_ordered(b"x")
            assert dict(file.info.items()) == {"file_perm": "0600", "cb_nodes": "many", "cb_buffer_size": "0"}
            file.Close()
        found = {each.name: (each.stat().st_mode & 0o777, each.read_bytes()) for each in folder.iterdir()}
        assert found == dict.fromkeys(["a", "b:c", "\udcff"], (0o600, b"xxx"))
        comm.barrier()
        if comm.rank == 0:
            MPI.File.Delete(f"ufs:{folder}/a")
            assert not (folder / "a").exists()
