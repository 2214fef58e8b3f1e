"""Calls for which the real mpi4py is no oracle, and limits of size."""

import pytest

PREAMBLE = """
    import asyncio, ctypes, inspect, resource
    import numpy as np
    import tagwire
    from mpi4py import MPI
    comm, rank = MPI.COMM_WORLD, MPI.COMM_WORLD.rank
"""


def test_a_request_can_be_awaited_while_other_tasks_run(run_job):
    program = """
    async def receive():
        into = np.zeros(100_000)
        return await comm.irecv(source=1 - rank, tag=1), await comm.Irecv(into, 1 - rank, 2), into.sum()

    async def main():
        receiving = asyncio.create_task(receive())
        await asyncio.sleep(0)
        await comm.Ibarrier()
        await comm.isend("text", 1 - rank, 1)
        await comm.Isend(np.ones(100_000), 1 - rank, 2)
        print(*await receiving, await MPI.REQUEST_NULL, *await asyncio.gather(comm.irecv(), comm.isend(5, 1 - rank)))

    asyncio.run(main())
    """
    assert run_job(PREAMBLE + program).lines == ["text None 100000.0 None 5 None"] * 2


def test_a_bfloat16_tensor_is_sent_and_reduced(run_job):
    program = """
    class Tensor:
        '''NumPy exports 16-bit integers, and this relabels them as DLPack's kDLBfloat.'''

        def __init__(self, values):
            self.bits = (np.array(values, "f").view("I") >> 16).astype("H")

        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, **_):
            capsule, pointer = self.bits.__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
            pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
            ctypes.c_uint8.from_address(pointer(capsule, b"dltensor") + 20).value = 4
            return capsule

        def __str__(self):
            return str((self.bits.astype("I") << 16).view("f").tolist())

    for op in (MPI.SUM, MPI.PROD, MPI.MAX, MPI.MIN):
        tensor = Tensor([[1.5, -2, 256, 256], [2, -3, 1, 3]][rank])
        comm.Allreduce(MPI.IN_PLACE, tensor, op)
        rank or print(tensor)
    tensor = Tensor([rank + 0.5])
    comm.Bcast(tensor, 1)
    rank or print(tensor)
    """
    assert run_job(PREAMBLE + program).lines == [
        "[3.5, -5.0, 256.0, 260.0]",  # 257 and 259 lie half-way, and go to the even neighbour.
        "[3.0, 6.0, 256.0, 768.0]",
        "[2.0, -2.0, 256.0, 256.0]",
        "[1.5, -3.0, 1.0, 3.0]",
        "[1.5]",
    ]


def test_a_type_of_a_billion_blocks_takes_no_memory(run_job):
    program = """
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    record = MPI.Datatype.Create_struct([1, 1], [0, 8], [MPI.INT, MPI.DOUBLE])
    for datatype in [
        MPI.DOUBLE.Create_vector(10**9, 1, 2),
        record.Create_hvector(10**9, 2, 64),
        record.Create_subarray([2000] * 3, [1000] * 3, [1] * 3),
        MPI.INT.Create_darray(2, 1, [2 * 10**9], [MPI.DISTRIBUTE_CYCLIC], [1], [2]),
    ]:
        print(datatype.Commit().size // 10**9)
    """
    assert run_job(PREAMBLE + program, 1, env={"OPENBLAS_NUM_THREADS": "1"}).lines == ["8", "24", "12", "4"]


def test_waitany_takes_ten_thousand_requests_in_order(run_job):
    program = """
    cells = np.zeros((10_000, 1))
    requests = [comm.Irecv(cell, 0, tag) for tag, cell in enumerate(cells)]
    for tag in reversed(range(len(cells))):
        comm.Send(np.ones(1), 0, tag)
    print([MPI.Request.Waitany(requests) for _ in cells] == list(range(len(cells))), cells.all())
    """
    assert run_job(PREAMBLE + program, 1).lines == ["True True"]


def test_a_revoked_communicator_of_one_rank_refuses_its_calls(run_job):
    program = """
    alone, cell = MPI.COMM_SELF.Dup(), np.zeros(1)
    alone.Revoke()
    for name, *arguments in [
        ["Barrier"], ["Bcast", cell], ["allreduce", 1], ["Gather", cell, cell.copy()], ["Dup"], ["Split"], ["Iprobe"],
        ["Send", cell, 0], ["Send", cell, MPI.PROC_NULL], ["Recv", cell, MPI.PROC_NULL], ["Create_group", alone.group],
    ]:
        try:
            print(name, getattr(alone, name)(*arguments))
        except MPI.Exception as error:
            assert error == MPI.ERR_REVOKED
    print(alone.Agree(1), alone.Shrink().size)
    """
    assert run_job(PREAMBLE + program, 1).lines == ["1 1"]


def test_partitions_may_be_marked_from_threads_and_of_a_derived_type(run_job, transport):
    program = """
    from concurrent.futures import ThreadPoolExecutor
    data, column = np.arange(128_000.0).reshape(-1, 2) * (1 - rank), MPI.DOUBLE.Create_resized(0, 16).Commit()
    request = comm.Precv_init([data, column], 5, 0, 1) if rank else comm.Psend_init([data, column], 64, 1, 1)
    for _ in range(3):
        request.Start()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(request.Pready, range(0 if rank else 64)))
        request.Wait()
    rank and print((data[:, 0] == np.arange(0, 128_000, 2)).all(), data[:, 1].any())
    """
    assert run_job(PREAMBLE + program, transport=transport).lines == ["True False"]


def test_a_revoke_ends_a_partitioned_request_that_lacks_parts(run_job):
    program = """
    ours = comm.Dup()
    request = ours.Precv_init(np.ones(2), 2, 0, 1) if rank else ours.Psend_init(np.ones(2), 2, 1, 1)
    request.Start()
    rank or request.Pready(0)
    while rank and not request.Parrived(0):
        pass
    comm.Barrier()
    rank and ours.Revoke()
    while not ours.Is_revoked():
        pass
    for call in (lambda: request.Parrived(1) if rank else request.Pready(1), request.Wait):
        try:
            call()
        except MPI.Exception as error:
            print(error == MPI.ERR_REVOKED)
    """
    assert run_job(PREAMBLE + program).lines == ["True"] * 4


def test_a_plain_message_never_matches_a_partitioned_request(run_job):
    program = """
    into, plain = np.zeros(2), comm.isend("plain", 1 - rank, 7)
    pair = [comm.Psend_init(np.ones(2), 2, 1 - rank, 7), comm.Precv_init(into, 2, 1 - rank, 7)]
    MPI.Prequest.Startall(pair)
    pair[0].Pready_range(0, 1)
    MPI.Request.Waitall([*pair, plain])
    print(into, comm.recv())
    """
    assert run_job(PREAMBLE + program).lines == ["[1. 1.] plain"] * 2


def test_every_public_class_and_call_has_a_docstring_and_a_signature(run_job):
    program = """
    def is_ours(value):
        return inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, property)

    public = {f"{module.__name__}.{name}": getattr(module, name) for module in (tagwire, MPI) for name in dir(module)}
    for owner, kind in list(public.items()):
        if inspect.isclass(kind) and "._" not in owner:
            names = set(dir(kind)) - set(dir(int)) - set(dir(OSError))
            public |= {f"{owner}.{name}": getattr(kind, name) for name in names}
    ours = {name: value for name, value in public.items() if "._" not in name and is_ours(value)}
    ours = {name: value for name, value in ours.items() if type(value).__name__ != "Missing"}
    for name, value in ours.items():
        if not inspect.getdoc(value):
            print(name)
        if value in (MPI.Request, MPI.Group):
            assert str(inspect.signature(value)) == f"({value.__name__.lower()}=None)"
        if inspect.isroutine(value):
            assert "*args" not in str(inspect.signature(value)), name
    print(len(ours) > 1000)
    """
    assert run_job(PREAMBLE + program, 1).lines == ["True"]


@pytest.mark.parametrize("text", ["fast", "-1", "1.5", "2"])
def test_a_bad_tuning_value_is_named(run_job, text):
    result = run_job("import tagwire; tagwire.world()", 1, env={"TAGWIRE_MOVE_CORES": text}, check=False)
    assert result.status and f"TAGWIRE_MOVE_CORES must be a whole number from 0 to 1, and not '{text}'" in result.stderr
