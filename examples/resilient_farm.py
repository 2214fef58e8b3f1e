"""A task farm that gives the right answer while ranks die. It finds the longest Collatz chain below a limit.

    tagwire run -n 5 --on-failure continue examples/resilient_farm.py [--limit 200000] [--tasks 100] [--kill 2]

`--kill N` makes N ranks kill themselves in the middle of a task; you can also kill any rank but 0 yourself. Rank 0
remembers who has which task, and deals a dead rank's task again. At the end the survivors form a new communicator.
"""

import argparse
import os
import signal
from contextlib import suppress

import tagwire

TASK, ANSWER, STOP = range(3)


def chain_length(n: int) -> int:
    length = 1
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        length += 1
    return length


def longest_chain(starts: range) -> tuple[int, int]:
    return max(((chain_length(start), start) for start in starts), default=(0, 0))


def manage(comm: tagwire.Comm, tasks: list[range]) -> tuple[int, int]:
    answers = []
    idle = list(range(1, comm.size))
    assigned: dict[int, range] = {}
    while assigned or (tasks and idle):
        try:
            if tasks and idle:
                rank = idle.pop()
                assigned[rank] = tasks.pop()
                comm.send(assigned[rank], rank, TASK)
            else:
                # A wildcard receive raises once for each death, and then goes on.
                answer = comm.recv(tagwire.ANY_SOURCE, ANSWER)
                if assigned.pop(answer.source, None) is not None:
                    answers.append(answer.data)
                    idle.append(answer.source)
        except tagwire.PeerFailed as failure:
            if failure.rank in assigned:
                print(f"rank {failure.rank} died; its task is dealt again")
                tasks.append(assigned.pop(failure.rank))
            idle = [rank for rank in idle if rank != failure.rank]
    for rank in idle:
        with suppress(tagwire.PeerFailed):
            comm.send(None, rank, STOP)
    # Tasks are left only if every other rank has died.
    return max(answers + [longest_chain(task) for task in tasks])


def work(comm: tagwire.Comm, is_doomed: bool) -> int:
    done = 0
    while (message := comm.recv(0)).tag == TASK:
        if is_doomed:
            os.kill(os.getpid(), signal.SIGKILL)
        comm.send(longest_chain(message.data), 0, ANSWER)
        done += 1
    return done


def tally(comm: tagwire.Comm, done: int) -> list[int]:
    """A collective that survives deaths: try it, agree on whether it worked everywhere, and otherwise shrink again."""
    while True:
        comm = comm.shrink()
        counts = None
        try:
            counts = comm.allgather(done)
        except (tagwire.PeerFailed, tagwire.Revoked):
            comm.revoke()
        with suppress(tagwire.PeerFailed):
            if comm.agree(counts is not None):
                return counts


def main() -> None:
    parser = argparse.ArgumentParser(description="Finds the longest Collatz chain below a limit, while ranks die.")
    parser.add_argument("--limit", type=int, default=200_000)
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--kill", type=int, default=0, metavar="N", help="how many ranks kill themselves")
    args = parser.parse_args()
    if args.tasks < 1 or args.limit < 2:
        parser.error("--tasks must be at least 1, and --limit at least 2")
    comm = tagwire.world()
    if comm.rank:
        tally(comm, work(comm, is_doomed=comm.rank <= args.kill))
        return
    length, start = manage(comm, [range(1 + i, args.limit, args.tasks) for i in range(args.tasks)])
    print(f"the longest chain below {args.limit} starts at {start} and has {length} numbers")
    counts = tally(comm, 0)
    print(f"{len(counts)} of {comm.size} ranks survived; the workers among them did {counts[1:]} tasks")


if __name__ == "__main__":
    main()
