"""MPIPoolExecutor and Pool on workers that they spawn."""

import os
import sys
import threading
import time
from dataclasses import dataclass

import numpy as np
from mpi4py import MPI, futures
from mpi4py.util.pool import Pool
from recording import case, main, outcome

RANKS = (1,)
SPAWNS = True
ROUTES = ("auto",)
AT_IMPORT = __name__, globals().get("GIVEN"), os.environ.get("POOL_VARIABLE"), os.getcwd() == "/"
remembered = []


@dataclass
class Point:
    x: int


def remember(*args, **kwargs):
    remembered[:] = [args, kwargs]


def surroundings():
    return AT_IMPORT, sys.modules["__main__"].__name__, sys.path[-1] == "/given", sys.flags.optimize, remembered


def worlds(_):
    workers = futures.get_comm_workers()
    same = workers.Compare(MPI.COMM_WORLD) in (MPI.IDENT, MPI.CONGRUENT)
    return same, workers.allgather(MPI.COMM_WORLD.rank), MPI.Comm.Get_parent().remote_size


def nested(number):
    with futures.MPIPoolExecutor(1) as executor:
        return executor.submit(Point, number).result()


@case
def tasks():
    with futures.MPIPoolExecutor(2) as executor:
        return [
            executor.num_workers,
            list(executor.map(worlds, range(2))),
            list(executor.map(Point, range(5), chunksize=2)) == list(map(Point, range(5))),
            executor.submit(np.negative, np.ones(200_000)).result().sum(),
            outcome(executor.submit(divmod, 1, 0).result),
            executor.submit(lambda: 1).exception() is not None,
            outcome(executor.submit(threading.Lock).result),
            type(executor.submit(sys.exit, 3).exception()),
            executor.submit(nested, 4).result() == Point(4),
        ]


@case
def options():
    given = {"globals": {"GIVEN": 1}, "env": {"POOL_VARIABLE": "2"}, "wdir": "/", "path": ["/given"]}
    given |= {"python_exe": sys.executable, "python_args": ["-O"], "initkwargs": {"two": 2}, "use_pkl5": True}
    with futures.ProcessPoolExecutor(1, remember, [1], **given) as special, futures.MPIPoolExecutor(1) as plain:
        return special.submit(surroundings).result(), plain.submit(surroundings).result()


@case
def without_main():
    with futures.MPIPoolExecutor(1, main=False) as executor:
        return outcome(executor.submit(Point, 1).result), executor.submit(abs, -1).result()


@case
def shutting_down():
    unused, executor = futures.MPIPoolExecutor(1), futures.MPIPoolExecutor(1)
    unused.shutdown()
    pending = [executor.bootup().submit(time.sleep, 0.1) for _ in range(50)]
    executor.shutdown(cancel_futures=True)
    late = [(outcome(each.submit, abs, 1), outcome(each.bootup), each.num_workers) for each in (unused, executor)]
    return all(task.done() for task in pending), pending[-1].cancelled(), late


@case
def pool_interface():
    with Pool(2) as pool:
        results = pool.map(abs, range(-5, 0)), pool.apply(os.getpid) != os.getpid()
        pool.close()
        pool.join()
    return results


if __name__ == "__main__":
    main()
