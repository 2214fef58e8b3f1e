"""mpi4py.futures and mpi4py.util.pool, on a communicator's ranks and on threads."""

import functools
import itertools
import time

import numpy as np
from mpi4py import MPI, futures
from mpi4py.util import pool
from recording import case, main

RANKS = (1, 3)
comm = MPI.COMM_WORLD
state = []


def with_executor(**options):
    def decorate(body):
        @functools.wraps(body)
        def run():
            with futures.MPICommExecutor(comm, **options) as executor:
                return None if executor is None else body(executor)

        return case(run)

    return decorate


def outcome(call, *args, **kwargs):
    try:
        return call(*args, **kwargs)
    except (Exception, SystemExit) as error:
        return type(error).__name__


def remember(*args, **kwargs):
    state[:] = [args, kwargs]


def recall():
    return state


def sum_over_workers(value):
    workers = futures.get_comm_workers()
    return workers.size, workers.allreduce(value)


def leave():
    raise SystemExit(3)


@with_executor()
def submit_and_map(executor):
    return [
        executor.num_workers,
        executor.bootup() is executor,
        executor.submit(dict, fn=1, self=2).result(),
        executor.submit(np.negative, np.ones(200_000)).result().sum(),
        list(executor.map(pow, range(20), itertools.repeat(2), chunksize=3)),
        sorted(executor.starmap(divmod, [(7, 2), (9, 4), [1, 1]], unordered=True)),
        list(itertools.islice(executor.map(abs, itertools.count(), buffersize=2), 5)),
        list(executor.map(abs, [])),
    ]


@with_executor(root=comm.size - 1)
def failing_tasks(executor):
    results = executor.map(divmod, [1, 1, 1], [1, 0, 1])
    return [
        outcome(executor.submit(divmod, 1, 0).result),
        outcome(executor.submit(leave).result),
        [outcome(next, results) for _ in range(3)],
        comm.size > 1 and executor.submit(lambda: 1).exception() is not None,
        comm.size > 1 and outcome(executor.submit(memoryview, b"").result),
        executor.submit(abs, -1).result(),
    ]


@with_executor()
def bad_arguments(executor):
    return [
        outcome(executor.map, abs, [1], chunksize=0),
        outcome(executor.map, abs, [1], buffersize=0),
        outcome(executor.map, abs, [1], buffersize="many"),
        outcome(futures.ThreadPoolExecutor, 0),
        outcome(futures.ThreadPoolExecutor, 1, "not callable"),
        outcome(futures.MPICommExecutor, comm, comm.size),
        outcome(futures.get_comm_workers),
        outcome(next, executor.map(time.sleep, [0.5], timeout=0.001)),
        outcome(next, executor.map(time.sleep, [0.5], timeout=0.001, unordered=True)),
    ]


@with_executor(initializer=remember, initargs=[1], initkwargs={"two": 2})
def initializer(executor):
    return executor.submit(recall).result()


@with_executor(initializer=divmod, initargs=(1, 0))
def failing_initializer(executor):
    return outcome(lambda: executor.submit(abs, 1).result()), outcome(executor.submit, abs, 1)


@with_executor()
def parallel_tasks(executor):
    return list(executor.map(sum_over_workers, range(1, executor.num_workers + 1)))


@with_executor()
def shutting_down(executor):
    tasks = [executor.submit(time.sleep, 0.2) for _ in range(50)]
    executor.shutdown(cancel_futures=True)
    late = outcome(executor.submit, abs, 1), outcome(executor.bootup), executor.num_workers
    return all(task.done() for task in tasks), tasks[-1].cancelled(), late


def future_that(fate):
    future = futures.Future()
    {"r": lambda: future.set_result(1), "e": lambda: future.set_exception(KeyError()), "c": future.cancel}.get(
        fate, int
    )()
    return future


@case
def collect():
    seen = []
    for fates in ("", "rr", "re", "rc", "ec", "ce", "ep", "cp", "rp"):
        inputs = [future_that(fate) for fate in fates]
        seen.append((outcome(futures.collect(inputs).result, 0), [future.cancelled() for future in inputs]))
    return seen


@case
def compose():
    hooks = [None, str, lambda _: 1 / 0, lambda _: ValueError()]
    pending = future_that("p")
    futures.compose(pending).cancel()
    composed = [futures.compose(future_that(fate), a, b) for fate in "recp" for a in hooks[:3] for b in hooks]
    return pending.cancelled(), [outcome(future.result, 0) for future in composed]


@case
def pool_interface():
    calls = []
    with pool.ThreadPool(2) as workers:
        failed = workers.apply_async(divmod, (1, 0), error_callback=lambda error: calls.append(type(error).__name__))
        failed.wait()
        mapped = workers.map_async(abs, range(-5, 0), 2, callback=calls.append)
        slow = workers.apply_async(time.sleep, (0.5,))
        return [
            (outcome(slow.successful), outcome(slow.get, 0.001) in ("TimeoutError", "_Timeout"), slow.ready()),
            (failed.ready(), failed.successful(), outcome(failed.get), mapped.get(), mapped.successful(), calls),
            (workers.apply(int, ("11",), {"base": 2}), workers.map(abs, []), workers.starmap(pow, [(2, 3), (3, 2)])),
            (list(workers.imap(abs, [-1, -2])), sorted(workers.imap_unordered(abs, [-1, -2]))),
            (list(workers.istarmap(pow, [(2, 3)])), list(workers.istarmap_unordered(pow, [(2, 3)]))),
            (outcome(workers.map, abs, [1], 0), outcome(pool.ThreadPool, 0)),
            (workers.close(), workers.join(), outcome(workers.apply, abs, (1,))),
        ]


main()
