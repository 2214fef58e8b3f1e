"""MPIPoolExecutor with WORKERS spawned workers: its start, tiny tasks, and large arguments and results."""

import sys
import time

import numpy as np
from mpi4py.futures import MPIPoolExecutor
from timing import report, seconds_each

TASKS = 2000
LARGE = 8 << 20


def echo(value):
    return value


def cases(executor):
    """For each, a function and the number of tasks in one call of it."""
    array, data = np.ones(LARGE, "u1"), bytes(LARGE)
    return {
        "One task, there and back": (lambda: executor.submit(echo, 1).result(), 1),
        "`submit`, for each task": (
            lambda: [f.result() for f in [executor.submit(echo, n) for n in range(TASKS)]],
            TASKS,
        ),
        "`map`, for each task": (lambda: list(executor.map(echo, range(TASKS))), TASKS),
        "An 8 MiB array, there and back": (lambda: executor.submit(echo, array).result(), 1),
        "8 MiB of bytes, there and back": (lambda: executor.submit(echo, data).result(), 1),
    }


def main():
    case, start = sys.argv[1], time.perf_counter()
    with MPIPoolExecutor(int(case)) as executor:
        executor.submit(echo, 1).result()
        report(0, case, "Start, to the first result", time.perf_counter() - start)
        for label, (call, tasks) in cases(executor).items():

            def repeat(count, call=call):
                for _ in range(count):
                    call()

            report(0, case, label, seconds_each(repeat, float) / tasks)


if __name__ == "__main__":
    main()
