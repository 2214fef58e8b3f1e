"""Times the statements of call_table.py on two ranks, but for those that a system lacks: calls.py GROUP [PATTERN]"""

import array
import re
import sys
import timeit
from contextlib import nullcontext
from functools import cache

import numpy as np
from call_table import GROUPS, MORE_FIXTURES, SIZES, STREAM_SIZES
from mpi4py import MPI
from timing import report, seconds_each

comm = MPI.COMM_WORLD
rank, peer = comm.rank, 1 - comm.rank


class Tensor:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


def until(call, *arguments):
    while not (result := call(*arguments)):
        pass
    return result


def finished(made, request):
    request.Wait()
    return made


def use_once(pair):
    MPI.Prequest.Startall(pair)
    pair[0].Pready(0)
    MPI.Request.Waitall(pair)
    for request in pair:
        request.Free()


def kept(make, made={}):  # noqa: B006
    """What this line of code made the first time."""
    key = id(make.__code__)
    if key not in made:
        made[key] = make(), make
    return made[key][0]


def forms_of(name):
    cell = np.ones(1)
    return {
        name: cell,
        f"{name}2": np.ones(2),
        f"{name}_bytes": bytearray(8),
        f"{name}_array": array.array("d", [1]),
        f"{name}_view": memoryview(np.ones(1)),
        f"{name}_buffer": MPI.buffer.allocate(8),
        f"{name}_square": np.ones((4, 4)),
        f"{name}_fortran": np.ones((4, 4), order="F"),
        f"{name}_cube": np.ones((32, 32, 32)),
        f"{name}_tensor": Tensor(np.ones(1)),
        f"{name}_absolute": MPI.DOUBLE.Create_hindexed([1], [MPI.Get_address(cell)]).Commit(),
    }


def datatypes():
    double, fields = MPI.DOUBLE, MPI.Datatype.Create_struct([1, 3, 1], [0, 8, 40], [MPI.INT, MPI.DOUBLE, MPI.SHORT])
    made = {
        "contiguous": double.Create_contiguous(16),
        "short vector": double.Create_vector(16, 1, 32),
        "long vector": double.Create_vector(1024, 16, 32),
        "indexed": double.Create_indexed([1 + n % 3 for n in range(500)], [7 * n + n % 4 for n in range(500)]),
        "struct": fields.Create_contiguous(500),
        "subarray": double.Create_subarray((32, 32, 32), (30, 30, 1), (1, 1, 1)),
        "darray": double.Create_darray(2, 0, [128, 128], [MPI.DISTRIBUTE_CYCLIC] * 2, [4, 4], [1, 2]),
    }
    return {name: datatype.Commit() for name, datatype in made.items()}


@cache
def fixtures(group):
    names = {name: getattr(MPI, name) for name in ("Datatype", "Grequest", "Group", "Info", "Message", "Prequest")}
    names |= globals() | forms_of("a") | forms_of("b") | {"Request": MPI.Request, "types": datatypes()}
    out, room = ({size: np.full(size, rank, "B") for size in SIZES.values()} for _ in "ab")
    MPI.Attach_buffer(bytearray(16 << 20))
    names |= {
        "out": out,
        "room": room,
        "rows": {size: list(np.ones((32, size), "B")) for size in STREAM_SIZES.values()},
        "pairs": {size: [comm.Recv_init(room[size], peer), comm.Send_init(out[size], peer)] for size in out},
        "standing": comm.Recv_init(names["b"], peer),
        "ready": comm.Rsend_init(names["a"], peer),
        "c": np.zeros(1),
        "zero": np.zeros(1),
        "flag": np.ones(1, "i"),
        "line": np.ones(names["types"]["short vector"].extent // 8),
        "spare": bytearray(1 << 16),
        "address": MPI.Get_address(names["a"]),
        "record": {"step": 7, "loss": 0.25, "name": "rank"},
        "numbers": list(range(1000)),
        "ones": [1, 1],
        "starts": [0, 8],
        "doubles": [MPI.DOUBLE] * 2,
        "scattered": [3 * n + n % 2 for n in range(100)],
        "vector": names["types"]["short vector"],
        "status": MPI.Status(),
        "error": MPI.Exception(MPI.ERR_RANK),
        "own_error": MPI.Add_error_code(MPI.Add_error_class()),
        "info": MPI.Info.Create({"key": "value"}),
        "group": comm.group,
        "first": comm.group.Incl([0]),
        "comm_key": MPI.Comm.Create_keyval(),
        "type_key": MPI.Datatype.Create_keyval(),
        "ring": comm.Create_cart([2], [True]),
        "graph": comm.Create_graph([1, 2], [1, 0]),
        "adjacent": comm.Create_dist_graph_adjacent([peer], [peer]),
    }
    names["graph"].Set_errhandler(MPI.Comm.Create_errhandler(lambda *_: None))
    if group == "modes":
        names["unmatched"] = [names["ring"].Irecv(names["c"], peer, tag) for tag in range(100)]
    if group == "partitioned":
        names["parted"] = [comm.Psend_init(out[16 << 10], 4, peer, 8), comm.Precv_init(room[16 << 10], 4, peer, 8)]
    return names


def measure(group, pattern, names):
    for label, *statements in GROUPS[group]():
        if re.search(pattern, label):
            timer = timeit.Timer(statements[rank % len(statements)], "import gc; gc.enable()", globals=names)
            try:
                report(rank, group, label, seconds_each(timer.timeit, lambda own: comm.allreduce(own, MPI.MAX)))
            except (NotImplementedError, MPI.Exception) as error:
                print(f"{label}: {error!r}", file=sys.stderr)


def main(group, pattern=""):
    more = MORE_FIXTURES.get(group)
    with more(group) if more else nullcontext({}) as names:
        measure(group, pattern, fixtures(group) | names)
    for request in fixtures(group).get("unmatched", []):
        request.Cancel()
        request.Wait()
    MPI.Detach_buffer()


if __name__ == "__main__":
    main(*sys.argv[1:])
