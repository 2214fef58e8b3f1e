"""Every kind of epoch on a window."""

from functools import partial

import numpy as np
from exposing import Exposed, each_flavor, group_of, ints, left, numbered, rank, right, size, world
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1, 4)


@each_flavor
def fences(expose):
    with expose(numbered(size + 2)) as e:
        win, mine, got = e.win, ints(rank + 1), np.zeros((size, 1), "i")
        win.Fence(MPI.MODE_NOPRECEDE)
        for target in range(size):
            win.Put(mine, target, e.at(target, rank))
            win.Accumulate(mine, target, e.at(target, size))
        win.Fence(MPI.MODE_NOSTORE)
        after_puts = e.cells.copy()
        e.cells[-1] = -rank
        win.Fence(assertion=MPI.MODE_NOPUT)
        for target in range(size):
            win.Get(got[target], target, e.at(target, size + 1))
        win.Fence(MPI.MODE_NOSTORE | MPI.MODE_NOSUCCEED)
        return after_puts, got


@each_flavor
def post_start_complete_wait(expose):
    results = []
    with expose(numbered(4)) as e, group_of(left) as origins, group_of(right) as targets:
        win = e.win
        # In an allocated window, Open MPI's Wait never returns after MODE_NOCHECK.
        for turn in range(4 if win.flavor == MPI.WIN_FLAVOR_ALLOCATE else 6):
            promise, mine, got = MPI.MODE_NOCHECK * (turn >= 4), ints(10 * turn + rank), ints(0)
            win.Post(origins, promise)
            if promise:
                world.Barrier()
            win.Start(targets, promise)
            win.Put(mine, right, e.at(right, turn % 2))
            win.Get(got, right, e.at(right, 1 - turn % 2))
            win.Complete()
            if turn % 2:
                while not win.Test():
                    pass
            else:
                results.append(win.Wait())
            results.append((got, e.cells.copy()))
    return results


@each_flavor
def one_target_of_many_origins_some_of_them_idle(expose):
    with expose(numbered(2)) as e, group_of(*range(size)) as everyone, group_of(0) as first:
        win, mine = e.win, ints(rank + 1)
        win.Post(everyone if rank == 0 else MPI.GROUP_EMPTY)
        win.Start(first)
        if rank != 2:
            win.Accumulate(mine, 0, e.at(0, 1))
        win.Complete()
        win.Wait()
        result = e.cells.copy()
        win.Start(MPI.GROUP_EMPTY)
        win.Complete()
        return result


@each_flavor
def exclusive_locks_exclude(expose):
    """A reader with a shared lock never sees half of a writer's update."""
    with expose(ints(0, 0)) as e:
        pair, torn = ints(0, 0), 0
        for _ in range(10):
            with e.lock(0) as win:
                win.Get(pair, 0, e.at(0, 0))
                win.Flush(0)
                pair += 1
                for index in (0, 1):
                    win.Put(pair[index : index + 1], 0, e.at(0, index))
                    win.Flush(0)
            with e.lock(0, MPI.LOCK_SHARED) as win:
                win.Get(pair, 0, e.at(0, 0))
            torn += int(pair[0] != pair[1])
        return torn, e.contents()


@each_flavor
def shared_locks_are_held_together(expose):
    with expose(numbered()) as e:
        got = np.zeros((size, 1), "i")
        for target in range(size):
            e.win.Lock(target, lock_type=MPI.LOCK_SHARED)
            e.win.Get(got[target], target, e.at(target, rank))
            e.win.Flush(target)
        world.Barrier()
        for target in range(size):
            e.win.Unlock(target)
        return got


@each_flavor
def every_flush(expose):
    results = []
    with expose(numbered(4)) as e:
        win = e.win
        for promise in (0, MPI.MODE_NOCHECK):
            win.Lock_all(promise)
            flushes = [partial(win.Flush, right), win.Flush_all, partial(win.Flush_local, right), win.Flush_local_all]
            for index, flush in enumerate(flushes):
                value, got = ints(1000 * bool(promise) + 10 * index + rank), ints(0)
                win.Put(value, right, e.at(right, index))
                flush()
                value[:] = -1
                if index >= 2:
                    win.Flush(right)
                world.Barrier()
                win.Sync()
                win.Get(got, left, e.at(left, index))
                win.Flush_local(left)
                results.append((e.cells[index], got[0]))
            win.Unlock_all()
            world.Barrier()
    return results


@each_flavor
def a_rank_is_its_own_target(expose):
    with expose(numbered()) as e:
        values, got = ints(-5, -6), np.zeros((4, 1), "i")
        with e.lock(rank, MPI.LOCK_EXCLUSIVE, MPI.MODE_NOCHECK) as win:
            win.Put(values, rank, e.at(rank, 0))
            win.Get(got[0], rank, e.at(rank, 2))
            win.Accumulate(values, rank, e.at(rank, 3), MPI.MIN)
            win.Get_accumulate(values[:1], got[1], rank, e.at(rank, 5))
            win.Fetch_and_op(values[:1], got[2], rank, e.at(rank, 6), MPI.REPLACE)
            expected = ints(100 * rank + 7)
            win.Compare_and_swap(values[1:], expected, got[3], rank, e.at(rank, 7))
        return got, e.contents()


@each_flavor
def tickets_are_unique_and_one_rank_wins_a_swap(expose):
    with expose(ints(0, -1)) as e:
        tickets, one, me, nobody, old = np.zeros((25, 1), "i"), ints(1), ints(rank), ints(-1), ints(0)
        with e.lock(0, MPI.LOCK_SHARED) as win:
            for ticket in tickets:
                win.Fetch_and_op(one, ticket, 0, e.at(0, 0))
            win.Compare_and_swap(me, nobody, old, 0, e.at(0, 1))
        total, winner = world.bcast(e.contents())
        mine = tickets.ravel().tolist()
        return total, mine == sorted(mine), sorted(world.allreduce(mine)), old[0] == (-1 if rank == winner else winner)


@case
def two_windows_have_separate_epochs():
    with Exposed("allocated", numbered(2)) as first, Exposed("created", numbered(2)) as second:
        got = ints(0, 0)
        first.win.Fence()
        with second.lock(right) as win:
            win.Get(got, right)
        first.win.Put(got[:1], left, 1)
        first.win.Fence(MPI.MODE_NOSUCCEED)
        return first.contents(), second.contents()


@case
def calls_in_the_wrong_epoch():
    """Only those that every MPI refuses."""
    with Exposed("allocated", numbered(), MPI.COMM_SELF) as e, group_of(rank) as me:
        win = e.win
        results = [outcome(win.Unlock, 0), *map(outcome, (win.Unlock_all, win.Complete, win.Wait, win.Test))]
        results.append(outcome(win.Lock, 1))
        with e.lock(0, MPI.LOCK_SHARED):
            results += [outcome(win.Lock, 0, MPI.LOCK_SHARED), outcome(win.Lock_all)]
        win.Lock_all()
        results += [outcome(win.Lock_all), outcome(win.Lock, 0, MPI.LOCK_SHARED)]
        win.Unlock_all()
        win.Post(me)
        win.Start(me)
        results += [outcome(win.Post, me), outcome(win.Start, me), win.Test()]
        win.Complete()
        return results, win.Wait()


main()
