"""From snapshots to a verdict. Nothing here does I/O or reads a clock."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tagwire_broker.diagnosis import activity, causes, graph, proof, waiting, words
from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_broker.diagnosis.report import Diagnosis, Finding, Unreceived, Verdict
from tagwire_broker.diagnosis.stacks import stacks_of
from tagwire_common.protocol.messages import RankSnapshot

_RANKS_WITH_STACKS = 3


def diagnose(
    size: int,
    previous: Iterable[RankSnapshot],
    current: Iterable[RankSnapshot],
    *,
    carries_on: bool = False,
    recent: Iterable[RankSnapshot] = (),
) -> Diagnosis:
    """What a running job of `size` ranks is doing. A rank may be missing from either round.

    `current` must have been asked for after `previous` was complete. Whatever a rank had told the broker by the first
    round, such as a vote or a revocation, has then reached the others by the second.

    A job that `carries_on` after failures is written to revoke communicators, which frees whoever waits in them.
    `recent` is a round of some seconds ago, which shows who has held up whom since.
    """
    job = JobView(size, previous, current, carries_on, recent)
    deadlocked = proof.prove(job)
    bottlenecks = waiting.bottlenecks(job)
    verdict: Verdict
    if deadlocked.ranks:
        verdict, explained = "deadlock", waiting.Explanation(causes.explain(job, deadlocked), list(bottlenecks), [], [])
    else:
        explained = waiting.explain(job, bottlenecks)
        verdict = "waiting" if explained.findings or any(rank.stalls for rank in job.ranks) else "running"
    findings, awaited, shown, hung = explained
    ranks = [activity.rank_report(job, rank, rank.number in deadlocked.hopeless) for rank in job.ranks]
    running = [rank.number for rank in job.ranks if deadlocked.ranks and _may_still_act(rank, deadlocked)]
    census = Counter(rank.state for rank in ranks)
    return Diagnosis(
        verdict,
        _summary(findings) or ", ".join(f"{words.plural(count, 'rank')} {state}" for state, count in census.items()),
        findings,
        deadlocked.ranks,
        awaited,
        activity.groups(job, job.ranks, deadlocked.ranks),
        ranks,
        graph.edges(job, deadlocked),
        [stack for number in shown[:_RANKS_WITH_STACKS] for stack in stacks_of(job.ranks[number].now)],
        still_running=running,
        ways_out=waiting.ways_out(job, [number for number in running if job.ranks[number].stalls]),
        hung=hung,
    )


def _may_still_act(rank: Rank, deadlocked: proof.DeadlockedSet) -> bool:
    """A rank that has only just ended counts, since a revocation of its may not have reached the others yet."""
    return rank.number not in deadlocked.hopeless and not (rank.ended and rank.ended_earlier)


def _summary(findings: list[Finding]) -> str:
    if len(findings) > 1 and findings[0].cause == "unproven":
        return f"{findings[1].message}; {findings[0].message}"
    return findings[0].message if findings else ""


def worth_inspecting(previous: Iterable[RankSnapshot], current: Iterable[RankSnapshot]) -> bool:
    """Whether some rank sits in the same untimed call in both rounds. Telemetry tells, at no cost to the ranks."""
    before, now = (
        {
            (snapshot.rank, wait.serial)
            for snapshot in snapshots
            if snapshot.process != "exited" and snapshot.telemetry
            if (wait := snapshot.telemetry.wait) and not wait.timed
        }
        for snapshots in (previous, current)
    )
    return not before.isdisjoint(now)


def queued(reason: str) -> Diagnosis:
    return Diagnosis("queued", reason)


def finished(reason: str, last: Diagnosis | None = None, unreceived: Sequence[Unreceived] = ()) -> Diagnosis:
    """The report of a job that has ended. `last` is what it was doing then, if that helps to explain its end."""
    if last is None:
        return Diagnosis("finished", reason, unreceived=list(unreceived))
    # It is too late to resume a stopped rank, and its pid may be another process's by now.
    findings = [replace(each, advice="") if each.cause == "stopped_rank" else each for each in last.findings]
    if findings[1:] and findings[0].cause == "unproven":  # The summary that gave the cause first is replaced.
        findings[:2] = findings[1], findings[0]
    return replace(
        last,
        verdict="finished",
        summary=reason,
        findings=findings,
        unreceived=list(unreceived),
        still_running=[],
        ways_out=[],
        hung=[],
    )
