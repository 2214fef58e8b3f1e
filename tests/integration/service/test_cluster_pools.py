"""Pools on a cluster of two workers of two slots."""

from support.jobs import write_program
from support.pools import pool_program


def submit(cluster, folder, n, main, definitions=""):
    (folder / "program.py").write_text(pool_program(main, definitions))
    return cluster.cli("submit", "-n", n, "program.py", cwd=folder)


def test_workers_find_the_program_in_their_own_copy_of_its_folder(cluster, tmp_path):
    for name in ("beside", "added/added", "given/given", "data/marker"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.py").touch()
    look = """
        def look(_):
            import added, beside, given

            get_comm_workers().barrier()
            folder = os.environ["TAGWIRE_JOB_FOLDER"]
            paths = __file__, added.__file__, beside.__file__, given.__file__, os.getcwd(), os.environ["PLACE"]
            assert all(path.startswith(folder) and os.path.exists(path) for path in paths), (folder, paths)
            return folder
    """
    main = """
        sys.path.append("added")
        here = os.path.abspath
        with MPIPoolExecutor(path=[here("given")], wdir=here("data"), env={"PLACE": here("data")}) as executor:
            print(executor.num_workers, len(set(executor.map(look, range(3)))))
    """
    assert submit(cluster, tmp_path, 1, main, look).lines == ["3 2"]


def test_a_new_pool_gets_all_the_slots_of_one_that_is_shut_down(cluster, tmp_path):
    main = """
        for size in [3, None] * 6:
            with MPIPoolExecutor(size) as executor:
                print(executor.num_workers, executor.submit(abs, -1).result())
    """
    assert submit(cluster, tmp_path, 1, main).lines == ["3 1"] * 12


def test_a_default_pool_takes_the_slots_that_are_left(cluster, tmp_path):
    main = """
        with MPIPoolExecutor(2).bootup(), MPIPoolExecutor() as executor:
            print(executor.num_workers, executor.submit(os.getpid).result() != os.getpid())
    """
    assert submit(cluster, tmp_path, 1, main).lines == ["1 True"]


def test_a_default_pool_on_a_full_cluster_raises_with_the_numbers(cluster, tmp_path):
    main = """
        try:
            MPIPoolExecutor().submit(abs, 1)
        except MPI.Exception as error:
            print(error.Get_error_class() == MPI.ERR_SPAWN, error)
        MPI.COMM_WORLD.barrier()
    """
    lines = submit(cluster, tmp_path, 4, main).lines
    assert len(lines) == 4 and all(line.startswith("True") and "0 of the 4" in line for line in lines)


def test_a_size_that_does_not_fit_raises_with_the_numbers(cluster, tmp_path):
    main = """
        try:
            MPIPoolExecutor(5).submit(abs, 1)
        except MPI.Exception as error:
            print(error.Get_error_class() == MPI.ERR_SPAWN, error)
    """
    [line] = submit(cluster, tmp_path, 1, main).lines
    assert line.startswith("True") and "5 slots" in line and "3 of the 4" in line


def test_a_joined_job_spawns_on_its_own_tasks(cluster, tmp_path):
    main = """
        with MPIPoolExecutor(2) as executor:
            print(executor.num_workers, executor.submit(abs, -1).result())
    """
    program = write_program(tmp_path, pool_program(main))
    assert cluster.cli("join", "--job-key", "pool", "--tasks", 1, "--index", 0, program).lines == ["2 1"]
