"""Files in "external32" and in representations of the program's own, against the standard's definition."""

import struct

import numpy as np

from integration.files.common import alternate, count_of, new_file, raises
from support.harness import MPI, on_ranks


@on_ranks(3)
def test_a_view_scales_with_the_values_in_the_file(comm):
    """A long has 4 bytes there. The data takes several conversions, and more on some ranks than on others."""
    data = -(np.arange(150_000 * (comm.rank + 1), dtype="l") * 3 + comm.rank)
    for write, read in [("Write_at", "Read_at"), ("Write_at_all", "Read_at_all"), ("Iwrite_at_all", "Iread_at_all")]:
        with new_file(collective_buffering="true") as (file, path):
            alternate(file, MPI.LONG, datarep="external32")
            assert count_of(getattr(file, write), 0, data) == data.nbytes
            comm.barrier()
            assert (np.fromfile(path, ">i4")[comm.rank :: 3][: len(data)] == data).all()
            back = np.ones(500_000, "l")
            assert count_of(getattr(file, read), 0, back) == 8 * 450_000
            assert (back[: len(data)] == data).all() and (back[450_000:] == 1).all()
            assert file.Get_byte_offset(1) == 12 + 4 * comm.rank


@on_ranks(2)
def test_extents_in_the_file(comm):
    long = MPI.LONG
    extents = [
        (long, 4),
        (MPI.WCHAR.Dup(), 2),
        (MPI.DOUBLE_INT, 12),
        (long.Create_contiguous(3), 12),
        (long.Create_vector(2, 1, 3), 16),
        (long.Create_hvector(2, 1, 24), 28),
        (long.Create_indexed([1, 2], [0, 4]), 24),
        (long.Create_indexed_block(1, [0, 4]), 20),
        (long.Create_hindexed([1, 2], [0, 32]), 40),
        (long.Create_hindexed_block(1, [0, 32]), 36),
        (long.Create_resized(0, 40), 40),
        (long.Create_darray(2, 0, [6], [MPI.DISTRIBUTE_BLOCK], [MPI.DISTRIBUTE_DFLT_DARG], [2]), 24),
        (MPI.Datatype.Create_struct([1, 1], [0, 8], [MPI.DOUBLE, MPI.CHAR]), 9),
    ]
    with new_file() as (file, _):
        assert [file.Get_type_extent(each) for each, _ in extents] == [each.extent for each, _ in extents]
        file.Set_view(datarep="external32")
        assert [file.Get_type_extent(each) for each, _ in extents] == [extent for _, extent in extents]


def records():
    data = np.array([(7, [0.5, -2.0]), (-3, [1.0, 4.0])], np.dtype("h,2d", align=True))
    return data, MPI.Datatype.Create_struct([1, 2], [0, 8], [MPI.SHORT, MPI.DOUBLE]).Commit()


@on_ranks(2)
def test_records_lose_their_padding(comm):
    (data, record), back = records(), np.zeros_like(records()[0])
    with new_file() as (file, path):
        file.Set_view(datarep="external32")
        file.Write_ordered([data, record])
        assert path.read_bytes() == 2 * struct.pack(">hddhdd", 7, 0.5, -2, -3, 1, 4)
        assert count_of(file.Read_at, 18, [back, record]) == 36
        assert (back == data[::-1]).all()


@on_ranks(2)
def test_a_value_that_does_not_fit_fails_on_all_ranks(comm):
    with new_file() as (file, path):
        alternate(file, MPI.LONG, datarep="external32")
        with raises(MPI.ERR_CONVERSION, "rank 1", path, 1 << 40):
            file.Write_all(np.full(100, comm.rank << 40, "l"))


@on_ranks(2)
def test_a_representation_of_the_programs(comm):
    def write(userbuf, datatype, count, filebuf, position):
        values = np.frombuffer(userbuf, datatype.typechar)[position:][:count]
        filebuf[:] = "".join(f"{value:6g}" for value in values).encode()

    def read(userbuf, datatype, count, filebuf, position):
        np.frombuffer(userbuf, datatype.typechar)[position:][:count] = np.frombuffer(filebuf, "S6").astype(float)

    MPI.Register_datarep("text", read, write, lambda datatype: 6)
    (data, record), back = records(), np.zeros_like(records()[0])
    with new_file() as (file, path):
        alternate(file, MPI.DOUBLE, 3, datarep="text")
        file.Write_all([data, record])
        assert path.read_text() == 2 * "     7   0.5    -2" + 2 * "    -3     1     4"
        file.Iread_at(0, [back, record]).Wait()
        assert (back == data).all() and file.Get_type_extent(MPI.INT) == 6
        with raises(MPI.ERR_CONVERSION, "ValueError"):
            file.Write_all(np.array([1 / 3]))
    for name in ("text", "native"):
        with raises(MPI.ERR_DUP_DATAREP, name):
            MPI.Register_datarep(name, read, write, len)


@on_ranks(2)
def test_a_representation_without_functions_copies(comm):
    MPI.Register_datarep("words", None, None, lambda datatype: 4)
    with new_file() as (file, path):
        file.Set_view(0, MPI.INT, datarep="words")
        file.Write_ordered(np.array([comm.rank], "i"))
        assert path.read_bytes() == struct.pack("ii", 0, 1)
        with raises(MPI.ERR_CONVERSION, "MPI_DOUBLE has 8 bytes in memory and 4 in the file"):
            file.Write(np.ones(1))
