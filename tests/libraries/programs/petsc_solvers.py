"""PETSc's linear, nonlinear and time-stepping solvers, and SLEPc. It frees nothing, and leaves that to the exit."""

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc
from results import report
from slepc4py import SLEPc

grid = PETSc.DMDA().create([24, 24], stencil_width=1)
matrix, solution = grid.createMat(), grid.createGlobalVec()
(left, right), (bottom, top) = grid.getRanges()
for j in range(bottom, top):
    for i in range(left, right):
        row = PETSc.Mat.Stencil()
        row.index = i, j
        for di, dj, value in (0, 0, 4.0), (1, 0, -1.0), (-1, 0, -1.0), (0, 1, -1.0), (0, -1, -1.0):
            if 0 <= i + di < 24 and 0 <= j + dj < 24:
                column = PETSc.Mat.Stencil()
                column.index = i + di, j + dj
                matrix.setValueStencil(row, column, value)
matrix.assemble()
ones = solution.duplicate()
ones.set(1.0)

for method, preconditioner, package in [
    ("cg", "jacobi", None),
    ("pipecg", "bjacobi", None),
    ("gmres", "asm", None),
    ("cg", "gamg", None),
    ("gmres", "hypre", None),
    ("preonly", "lu", "mumps"),
    ("preonly", "lu", "superlu_dist"),
    ("preonly", "redundant", None),
]:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.setTolerances(rtol=1e-11)
    solver.getPC().setType(preconditioner)
    if package:
        solver.getPC().setFactorSolverType(package)
    solver.solve(ones, solution)
    report(f"{method} {preconditioner} {package}", [solver.is_converged, solution.array])

report("reductions", [solution.norm(), solution.max()[1], solution.sum(), matrix.transposeMatMult(matrix).norm()])
scatter, whole = PETSc.Scatter.toAll(solution)
scatter.scatter(solution, whole)
report("gathered", whole.array[::37])


def residual(_, x, out):
    matrix.mult(x, out)
    out.array[:] -= 0.01 * np.exp(x.array_r)


newton = PETSc.SNES().create()
newton.setFunction(residual, ones.duplicate())
newton.setUseMF(True)
newton.setTolerances(rtol=1e-10)
solution.set(0.0)
newton.solve(None, solution)
report("Newton", solution.array)

stepper = PETSc.TS().create()
stepper.setType("rk")
stepper.setRHSFunction(lambda _, time, x, out: (matrix.mult(x, out), out.scale(-1.0)), ones.duplicate())
stepper.setTimeStep(0.01)
stepper.setMaxTime(0.2)
stepper.setExactFinalTime(PETSc.TS.ExactFinalTime.MATCHSTEP)
stepper.solve(solution)
report("time steps", solution.array)

eigen = SLEPc.EPS().create()
eigen.setOperators(matrix)
eigen.setProblemType(SLEPc.EPS.ProblemType.HEP)
eigen.solve()
report("largest eigenvalue", eigen.getEigenvalue(0))

for viewer in PETSc.Viewer().createBinary, PETSc.Viewer().createMPIIO, PETSc.Viewer().createHDF5:
    solution.setName("solution")
    stored = viewer("solution.bin", "w")
    solution.view(stored)
    stored.destroy()
    loaded = grid.createGlobalVec()
    loaded.setName("solution")
    stored = PETSc.Viewer().createHDF5 if "HDF5" in viewer.__name__ else PETSc.Viewer().createBinary
    loaded.load(stored := stored("solution.bin", "r"))
    stored.destroy()
    report(viewer.__name__, loaded.equal(solution))

half = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank % 2)
part = PETSc.Vec().createMPI(10, comm=half)
part.set(2.0)
report("on a split", [part.dot(part), part.getComm().tompi4py().allreduce(1)])
