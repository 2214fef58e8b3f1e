"""The ways in which a job ends, in words."""

import signal
from collections.abc import Iterable

from msgspec import structs

from tagwire_broker.scheduling.record import Ending, Record
from tagwire_common import statuses, tracebacks
from tagwire_common.protocol.messages import RankExited, RankFailing
from tagwire_common.units import rounded_size

CANCELLED = Ending("cancelled", "cancelled", statuses.CANCELLED)

_LONGEST_EXCEPTION = 300
_LONGEST_QUOTE = 4096
_MOST_SPANS = 12


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """Such as "rank 2" or "ranks 0-3, 7"."""
    ordered = sorted(numbers)
    spans: list[list[int]] = []
    for number in ordered:
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    words = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
    if len(words) > _MOST_SPANS:
        words[_MOST_SPANS:] = [f"... ({len(ordered)} in all)"]
    return f"{noun}{'s' * (len(ordered) != 1)} {', '.join(words)}"


def of_failure(failure: RankFailing | RankExited, who: str) -> Ending:
    rank, status = failure.rank, failure.status
    if isinstance(failure, RankExited) and failure.error:
        return Ending("start_failed", f"{who} could not start: {failure.error}", status, rank)
    if memory := failure.out_of_memory:
        peak = rounded_size(memory.peak_bytes)
        reason = f"{who} ran out of memory on {memory.host}: the kernel killed it (SIGKILL) at a peak of {peak}"
        return Ending("signal", reason, 128 + signal.SIGKILL, rank)
    if failure.abort:
        return Ending("abort", f"{who} aborted the job with status {status}", status, rank)
    if exception := _exception_line(failure.traceback):
        return Ending("exit", f"{who} raised {exception}", status, rank)
    if isinstance(failure, RankExited) and failure.signal:
        return Ending("signal", f"{who} was killed by {_signal_name(failure.signal)}", status, rank)
    return Ending("exit", f"{who} exited with status {status}", status, rank, failure.vanished)


def before_joining(news: RankFailing | RankExited, who: str) -> str:
    """Why a spawn has failed."""
    if not (news.status or (isinstance(news, RankExited) and news.error)):
        return f"{who} exited without starting MPI; a spawned program must import mpi4py.MPI"
    reason = f"{of_failure(news, who).reason}, before it had started MPI"
    return f"{reason}:\n{news.traceback[-_LONGEST_QUOTE:].rstrip()}" if news.traceback else reason


def of_lost_worker(why: str, ranks: Iterable[int]) -> Ending:
    return Ending("worker_lost", f"{why}; it ran {numbered('rank', ranks)}", statuses.OWN_FAILURE)


def of_timeout(record: Record) -> Ending:
    return Ending("timeout", f"timed out after {record.spec.options.timeout or 0:g} s", statuses.TIMEOUT)


def final(record: Record, mistakes: int = 0) -> Ending:
    """For a job whose workers are all done with it, and in which `--check` has found that many mistakes."""
    ending = record.ending or _of_completion(record)
    if mistakes and ending.cause is None:
        ending = Ending("check", f"--check found {mistakes} mistake{'s' * (mistakes > 1)}", statuses.CHECK)
    if not (incomplete := record.incomplete_ranks()):
        return ending
    for share in record.shares:
        if ending.cause is None and share.output_lost and all(record.ranks[r].state != "lost" for r in share.ranks):
            why = f"worker {share.name} was lost after its ranks had ended, but before it had delivered their output"
            ending = Ending("worker_lost", why, statuses.OWN_FAILURE)
    return structs.replace(ending, reason=f"{ending.reason}; {missing_output(incomplete)}")


def missing_output(ranks: Iterable[int]) -> str:
    return f"the last output of {numbered('rank', ranks)} may be missing"


def _of_completion(record: Record) -> Ending:
    """For a job that nothing stopped. It fails if a rank that outlived a death then reports a failure of its own."""
    if not record.deaths:
        return Ending(None, "every rank exited with status 0", 0)
    for death in record.deaths[1:]:
        if death.cause == "exit" and not death.vanished:
            return death
    if not any(rank.state == "exited" for rank in record.ranks):
        return record.deaths[0]
    lost = numbered("rank", (death.rank for death in record.deaths if death.rank is not None))
    return Ending(None, f"carried on after losing {lost}", 0)


def _exception_line(traceback: str) -> str:
    """The first unindented line after the last frame."""
    frames, exception = tracebacks.split(traceback)
    line = exception.partition("\n")[0] if frames else ""
    return line if len(line) <= _LONGEST_EXCEPTION else f"{line[:_LONGEST_EXCEPTION]}..."


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
