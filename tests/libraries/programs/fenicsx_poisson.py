"""FEniCSx: a partitioned mesh, refinement, a Poisson problem, and its three kinds of output."""

import numpy as np
import ufl
from dolfinx import fem, io, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI
from results import report

world = MPI.COMM_WORLD
coarse = mesh.create_unit_square(world, 12, 12)
coarse.topology.create_entities(1)
domain = mesh.refine(coarse)[0]
space = fem.functionspace(domain, ("Lagrange", 2))
exact = fem.Function(space)
exact.interpolate(lambda x: 1 + np.sin(x[0]) + 2 * x[1] ** 2)
domain.topology.create_connectivity(1, 2)
border = fem.locate_dofs_topological(space, 1, mesh.exterior_facet_indices(domain.topology))
u, v, x = ufl.TrialFunction(space), ufl.TestFunction(space), ufl.SpatialCoordinate(domain)
problem = LinearProblem(
    ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx,
    (ufl.sin(x[0]) - 4) * v * ufl.dx,
    bcs=[fem.dirichletbc(exact, border)],
    petsc_options={"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"},
    petsc_options_prefix="poisson_",
)
solution = problem.solve()


def integral(form):
    return domain.comm.allreduce(fem.assemble_scalar(fem.form(form * ufl.dx)))


report("unknowns", space.dofmap.index_map.size_global)
report("integral", integral(solution))
report("is accurate", integral((solution - exact) ** 2) < 1e-12)

with io.XDMFFile(world, "mesh.xdmf", "w") as file:
    file.write_mesh(domain)
with io.XDMFFile(world, "mesh.xdmf", "r") as file:
    report("cells read back", file.read_mesh().topology.index_map(2).size_global)
with io.VTXWriter(world, "solution.bp", [solution]) as writer:
    writer.write(0.0)
with io.VTKFile(world, "solution.pvd", "w") as file:
    file.write_function(solution)
