"""What is shown beside a job's output: a deadlock or a hang while the job runs, and at last how it ended."""

from tagwire_broker import diagnosis
from tagwire_broker.api.models import Job, Rank
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.scheduling import endings
from tagwire_common.protocol.messages import RankExited, RankFailing
from tagwire_common.system.containment import contained
from tagwire_common.tracebacks import distinct_failures


def deadlock_text(report: Diagnosis | None, color: bool = False) -> str:
    """For a deadlock that has not ended its job. None says that it has been broken."""
    if report is None:
        return "tagwire: the deadlock has been broken\n"
    return diagnosis.render(report, color) + "\n"


def hang_text(report: Diagnosis, color: bool = False) -> str:
    heading = "tagwire: the job seems to be stuck. It is left running, as that is not proven."
    return f"{heading}\n{diagnosis.render(report, color)}\n"


def failure_text(rank: Rank, failure: RankFailing | RankExited) -> str:
    """For a failure that is shown at once, as its job goes on."""
    return f"tagwire: {endings.of_failure(failure, rank.title).reason}\n{failure.traceback}"


def missing_output(job: Job) -> list[str]:
    """A sentence for each way in which the job's stored output is not whole."""
    sentences = []
    if job.dropped_bytes:
        sentences.append(f"{job.dropped_bytes:,} bytes of output were dropped; the log says where and why")
    if job.incomplete_ranks:
        sentences.append(f"a worker was lost, so {endings.missing_output(job.incomplete_ranks)}")
    return sentences


def concerns(job: Job, rank: int | None) -> bool:
    """Whether the job's ending is to be shown after this rank's output. None stands for all ranks."""
    return job.finished and rank in (None, job.failed_rank, *job.lost_ranks, *job.incomplete_ranks)


def findings_text(job: Job, report: Diagnosis, color: bool = False) -> list[str]:
    """The parts of the final report that are about the program: its profile, why it was stuck, and its mistakes."""
    parts = []
    with contained("put a report into words"):
        if job.options.profile and report.profile:
            parts.append(diagnosis.render_profile(report.profile, color))
        # Without a check, the ranks have already warned of the mistakes that they could see by themselves.
        mistakes = [each for each in report.findings if job.options.check or each.cause == "collective_mismatch"]
        if job.cause in ("deadlock", "timeout"):
            parts.append(diagnosis.render(report, color))
        elif text := diagnosis.render_mistakes(mistakes, job.unreceived, color):
            parts.append(text)
    return ["\n\n".join(parts)] if parts else []


def final_report(job: Job, report: Diagnosis, color: bool = False) -> str:
    """Empty after a clean success. The failure that ended the job comes last."""
    parts = findings_text(job, report, color)
    explained = job.cause in ("deadlock", "timeout") and bool(parts)
    first = {} if job.failed_rank is None else {job.failed_rank: job.traceback}
    tracebacks = first | {rank.rank: rank.traceback for rank in job.placement if rank.traceback}
    parts += [
        f"tagwire: rank {rank} failed, and the job carried on:\n{tracebacks[rank]}"
        for rank in job.lost_ranks
        if rank in tracebacks and rank != job.failed_rank
    ]
    for rank, text in distinct_failures(tracebacks):
        if rank != job.failed_rank and rank not in job.lost_ranks:
            parts.append(f"tagwire: rank {rank} failed as the job was ending:\n{text}")
    if job.cause is None and job.lost_ranks:
        parts.append(f"tagwire: {job.reason}")
    elif job.traceback and job.cause != "signal":
        verb = "aborted the job" if job.cause == "abort" else "failed"
        who = next((rank.title for rank in job.placement if rank.rank == job.failed_rank), f"rank {job.failed_rank}")
        parts.append(f"tagwire: {who} {verb} with status {job.exit_code}:\n{job.traceback}")
    elif job.cause is not None and not explained:
        parts.append(f"tagwire: {job.reason}")
    if job.incomplete_ranks and not any(job.reason in part for part in parts):
        parts.insert(0, f"tagwire: {missing_output(job)[-1]}")
    return "".join(part.rstrip("\n") + "\n" for part in parts)
