"""Decides what a process that asks for a rank is to be told."""

from itertools import takewhile

from tagwire_common.protocol.control import BUILD, Hello, Refused
from tagwire_worker.host import procfs
from tagwire_worker.ranks.rank import Rank


def refusal(rank: Rank, hello: Hello, pid: int, fork_server_pid: int) -> Refused | None:
    """None admits the process. Only the children of a rank become a world of one without being told."""
    lineage = list(procfs.lineage(pid))
    if fork_server_pid not in lineage:
        return Refused()
    if hello.version != BUILD:
        return Refused(
            f"this program imports tagwire {hello.version}, but its worker runs {BUILD}; install one version"
        )
    if hello.debugger:
        return Refused() if rank.exit else None
    if hello.provisional:
        return Refused() if rank.exit or rank.connection or rank.inspected else None
    if rank.connection is None:
        too_late = Refused(warning=f"rank {rank.number} has ended, so process {pid} runs as a world of one")
        return too_late if rank.exit else None
    taker = rank.connection.pid
    if pid == taker:
        return Refused(
            f"this process joined its job as rank {rank.number} and then executed another program, which cannot join "
            "again; call os.exec before importing MPI or calling tagwire.world()"
        )
    if pid in rank.wrappers:
        return Refused(
            f"process {taker}, which this program started, joined the job first and so is rank {rank.number}; for "
            "this program to be the rank, import MPI or call tagwire.world() before starting that one"
        )
    if taker in lineage:
        return Refused()
    return Refused(warning=f"process {taker} has joined as rank {rank.number}, so process {pid} runs as a world of one")


def wrappers_of(pid: int, fork_server_pid: int) -> list[int]:
    return list(takewhile(lambda each: each != fork_server_pid, procfs.lineage(pid)))[1:]
