"""The tools of mpi4py.util.sync that are built on windows."""

from contextlib import contextmanager

import numpy as np
from mpi4py import MPI
from mpi4py.util.sync import Condition, Counter, Mutex, Semaphore
from recording import case, main, outcome

RANKS = (1, 4)
ROUTES = ("auto", "zmq", "mixed")

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


@contextmanager
def using(tool):
    try:
        yield tool
    finally:
        world.Barrier()
        tool.free()


def ledger():
    """A shared number. `next(0)` reads it."""
    return using(Counter(comm=world))


@case
def a_counter_alone():
    with using(Counter(5, 2)) as counter:
        return next(counter), *map(counter.next, (None, 10, 0, -3)), counter.next(incr=1), iter(counter) is counter


@case
def counters_of_every_type():
    results = {}
    for code in "bBhHiIlLqQfd":
        start, step = (0.5, 0.25) if code in "fd" else (3, 2)
        with using(Counter(start, step, typecode=code, comm=world, root=size - 1)) as counter:
            mine = [next(counter) for _ in range(5)]
            results[code] = mine == sorted(mine), sorted(world.allreduce(mine))
    return results


@case
def a_counter_hands_out_each_task_once():
    with using(Counter(comm=world)) as counter:
        mine = []
        for task in counter:
            if task >= 50:
                break
            mine.append(task)
        return sorted(world.allreduce(mine)), counter.next(0)


@case
def misuse_of_a_counter():
    results = [outcome(Counter, 0.5), outcome(Counter, 1 << 40), outcome(Counter, typecode="z")]
    with using(Counter(typecode="B")) as counter:
        results += [outcome(counter.next, each) for each in (-1, 256, 1.5, 1, 1)]
    return results, counter.free(), outcome(counter.next)


@case
def a_mutex_alone():
    results = []
    for recursive in (False, True):
        with using(Mutex(recursive=recursive)) as mutex:
            for call in [mutex.release, *[mutex.acquire] * 2, lambda m=mutex: m.acquire(False), *[mutex.release] * 4]:
                results.append((outcome(call), mutex.locked(), mutex.count()))
            with mutex as entered:
                results.append((entered is mutex, mutex.locked()))
        results.append(
            [outcome(call) for call in (mutex.free, mutex.acquire, mutex.release, mutex.locked, mutex.count)]
        )
    return results


@case
def a_mutex_excludes():
    with using(Mutex(comm=world)) as mutex, ledger() as inside:
        others = []
        for _ in range(10):
            with mutex:
                others.append(inside.next(1))
                inside.next(-1)
        return others


@case
def a_held_mutex_refuses_the_others():
    results = []
    with using(Mutex(recursive=True, comm=world)) as mutex:
        for holder in range(size):
            if rank == holder:
                mutex.acquire()
            world.Barrier()
            results.append((mutex.acquire(blocking=False), mutex.locked(), mutex.count()))
            world.Barrier()
            while mutex.locked():
                mutex.release()
    return results


@case
def an_exception_releases_a_mutex():
    def fail():
        with mutex:
            raise KeyError

    with using(Mutex(comm=world)) as mutex:
        return outcome(fail), mutex.locked()


@case
def tools_of_separate_communicators_are_separate():
    half = world.Split(rank % 2)
    mutex, counter = Mutex(comm=half), Counter(comm=half)
    won = world.allreduce(half.rank == 0 and mutex.acquire(False), MPI.SUM)
    tickets = sorted(half.allgather(next(counter)))
    for each in (mutex, counter, half):
        each.free()
    return int(won), tickets


@case
def a_condition_alone():
    with using(Condition()) as condition:
        results = [
            outcome(call) for call in (condition.wait, condition.notify, condition.notify_all, condition.release)
        ]
        with condition as entered, condition:
            results += [entered is condition, condition.locked(), condition.wait_for(lambda: "ready")]
            results += [condition.notify(), condition.notify(0), condition.notify(-1), condition.notify_all()]
    results += [outcome(call) for call in (condition.free, condition.acquire, condition.notify, condition.locked)]
    with using(Condition(recursive=False)) as condition, condition:
        return results, outcome(condition.acquire)


@case
def a_given_mutex_outlives_its_condition():
    with using(Mutex()) as mutex:
        condition = Condition(mutex)
        results = [condition.acquire(), mutex.locked(), condition.free(), mutex.locked()]
        return results, mutex.acquire(), mutex.release()


@case
def ranks_take_turns_on_a_condition():
    with using(Mutex(recursive=True, comm=world)) as mutex, using(Condition(mutex)) as condition, ledger() as turn:
        results = []
        for _ in range(3):
            with condition, condition:
                condition.wait_for(lambda: turn.next(0) % size == size - 1 - rank)
                results.append((turn.next(), mutex.count()))
                condition.notify_all()
        return results


@case
def notify_counts_those_it_wakes():
    with using(Condition(comm=world)) as condition, ledger() as waiting:
        if rank:
            with condition:
                waiting.next()
                return condition.wait(), condition.locked()
        while True:
            with condition:
                if waiting.next(0) == size - 1:
                    return condition.notify(), condition.notify(0), condition.notify(size), condition.notify_all()


@case
def a_semaphore_alone():
    results = [outcome(Semaphore, -1), outcome(Semaphore, 1.5)]
    with using(Semaphore(2)) as bounded:
        results += [outcome(bounded.release), bounded.acquire(), outcome(bounded.release, 2)]
        results += [bounded.acquire(False), bounded.acquire(False), outcome(bounded.release, 0), bounded.release(2)]
        with bounded as entered:
            results.append(entered is bounded)
    with using(Semaphore(0, bounded=False)) as unbounded:
        results += [unbounded.acquire(False), unbounded.release(2), *(unbounded.acquire(False) for _ in range(3))]
    return results, unbounded.free(), outcome(unbounded.acquire), outcome(unbounded.release)


@case
def a_semaphore_admits_only_so_many():
    with using(Semaphore(2, comm=world)) as semaphore, ledger() as inside:
        others = []
        for _ in range(8):
            with semaphore:
                others.append(inside.next(1))
                inside.next(-1)
        world.Barrier()
        admitted = world.allreduce(int(semaphore.acquire(blocking=False)))
        return max(others) < 2, admitted


@case
def a_semaphore_signals():
    with using(Semaphore(0, bounded=False, comm=world)) as semaphore, ledger() as produced:
        if rank == 0:
            for _ in range(3 * (size > 1)):
                produced.next()
                semaphore.release(size - 1)
            seen = []
        else:
            seen = [(semaphore.acquire(), produced.next(0) > 0) for _ in range(3)]
        world.Barrier()
        return seen, semaphore.acquire(False)


@case
def the_programs_own_messages_are_not_disturbed():
    value = np.zeros(1, "i")
    request = world.Irecv(value, MPI.ANY_SOURCE, MPI.ANY_TAG)
    with using(Mutex(comm=world)) as mutex, using(Semaphore(comm=world)) as semaphore:
        for tool in (mutex, semaphore) * 3:
            with tool:
                pass
    world.Send(np.full(1, rank + 1, "i"), (rank + 1) % size)
    request.Wait()
    return value


main()
