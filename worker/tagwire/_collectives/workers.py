"""The two levels of a call that spans workers. Data crosses the network once for each worker, not for each rank."""

from bisect import bisect

from tagwire._collectives.call import Call


def worker_of(call: Call, rank: int) -> int:
    return bisect(call.boundaries, rank) - 1


def neighbours(call: Call) -> range:
    """The ranks of this rank's worker."""
    worker = worker_of(call, call.rank)
    return range(call.boundaries[worker], call.boundaries[worker + 1])


def within(call: Call) -> Call:
    """The part within this rank's worker. Its root speaks for the worker: the call's own root, or else the first."""
    ranks = neighbours(call)
    return call.among(ranks, call.root - ranks.start if call.root in ranks else 0)


def between(call: Call) -> Call:
    """The part between the roots of `within`."""
    leaders, root = list(call.boundaries[:-1]), worker_of(call, call.root)
    leaders[root] = call.root
    return call.among(leaders, root)
