"""Parallel netCDF, over HDF5 and over PnetCDF."""

import netCDF4
import numpy as np
from mpi4py import MPI
from results import report

world = MPI.COMM_WORLD
mine = slice(5 * world.rank, 5 * world.rank + 5)

for form in "NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_64BIT_DATA":
    with netCDF4.Dataset(f"{form}.nc", "w", parallel=True, comm=world, info=MPI.Info(), format=form) as file:
        file.createDimension("time", None)
        file.createDimension("x", 5 * world.size)
        height = file.createVariable("height", "f4", ("x",))
        heat = file.createVariable("heat", "f8", ("time", "x"), compression="zlib" if form == "NETCDF4" else None)
        heat.units = "K"
        height[mine] = np.arange(5) * world.rank
        heat.set_collective(True)
        for step in range(4):
            heat[step, mine] = np.linspace(step, world.rank, 5)
    with netCDF4.Dataset(f"{form}.nc", parallel=True) as file:
        file["heat"].set_collective(True)
        report(form, [file["height"][:].data, file["heat"][:, world.rank :].data, file["heat"].units])
