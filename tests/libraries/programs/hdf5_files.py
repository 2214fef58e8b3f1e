"""Parallel HDF5 through h5py: independent, collective and compressed access."""

import h5py
import numpy as np
from mpi4py import MPI
from results import report

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
rows = np.arange(4 * 60, dtype="f8").reshape(4, 60) + 1000 * rank
mine = slice(4 * rank, 4 * rank + 4)
hints = MPI.Info.Create({"romio_cb_write": "enable"})

with h5py.File("data.h5", "w", driver="mpio", comm=world, info=hints) as file:
    file.attrs["ranks"] = size
    file.create_dataset("independent", (4 * size, 60), "f8")[mine] = rows
    for name, options in {
        "collective": {},
        "chunked": {"chunks": (3, 7)},
        "compressed": {"chunks": (3, 16), "compression": "gzip", "shuffle": True, "fletcher32": True},
        "growing": {"chunks": (2, 60), "maxshape": (None, 60)},
    }.items():
        dataset = file.create_dataset(f"group/{name}", (4 * size, 60), "f8", **options)
        with dataset.collective:
            dataset[mine] = rows
    file["group/growing"].resize(5 * size, axis=0)
    file["group/growing"][4 * size + rank] = rank
    columns = file.create_dataset("columns", (50, 2 * size), "i4")
    with columns.collective:
        columns[:, rank::size] = np.full((50, 2), rank + 1, "i4")
    records = file.create_dataset("records", (size,), np.dtype([("id", "i2"), ("at", "f4", 3)]))
    records[rank] = rank, (rank, 0.5, -rank)
    file.flush()
    file.atomic = True
    report("atomic", file.atomic)
    comm, info = file.id.get_access_plist().get_fapl_mpio()
    report("the file's communicator", [comm.Compare(world), comm.allreduce(1), info["romio_cb_write"]])
    comm.Free()
    info.Free()

with h5py.File("data.h5", "r", driver="mpio", comm=world) as file:
    for name in ["independent", "columns", *(f"group/{each}" for each in file["group"])]:
        with file[name].collective:
            report(name, file[name][rank::2, 1::3])
    report("records", file["records"]["at"])

half = world.Split(rank % 2)
with h5py.File(f"half{rank % 2}.h5", "w", driver="mpio", comm=half) as file:
    file.create_dataset("ranks", (half.size,), "i8")[half.rank] = rank
with h5py.File(f"half{rank % 2}.h5") as file:
    report("read without MPI", file["ranks"][:])

try:
    h5py.File("no/such/folder.h5", "r", driver="mpio", comm=world)
except OSError:
    report("a missing file", "raises")
