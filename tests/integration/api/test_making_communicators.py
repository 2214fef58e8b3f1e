"""Making a communicator waits for its ranks. The standard does not ask for that, but programs rely on it."""

PROGRAM = """
    import os, time
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    grid = world.Create_cart([3])
    makers = {
        "Dup": world.Dup,
        "Idup": lambda: world.Idup()[1].Wait(),
        "Create": lambda: world.Create(world.group.Incl([0])),
        "Create_group": lambda: world.Create_group(world.group),
        "Create_cart": lambda: world.Create_cart([2]),
        "Create_graph": lambda: world.Create_graph([0], []),
        "Create_dist_graph_adjacent": lambda: world.Create_dist_graph_adjacent([], []),
        "Sub": lambda: grid.Sub([False]),
    }
    early = []
    for name, make in makers.items():
        if world.rank == 2:
            time.sleep(0.05)
            os.mkdir(name)
        make()
        early += [name] * (not os.path.exists(name))
    print(early)
"""


def test_no_rank_returns_before_all_have_called(run_job, tmp_path, transport):
    assert run_job(PROGRAM, 3, cwd=tmp_path, transport=transport).lines == ["[]"] * 3
