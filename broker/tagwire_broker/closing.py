"""What is shown beside a job's output: a deadlock while the job runs, and at last how it ended."""

from tagwire_broker import diagnosis
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.models import Job
from tagwire_worker.containment import contained
from tagwire_worker.tracebacks import distinct_failures


def deadlock_text(report: Diagnosis | None, color: bool = False) -> str:
    """For a deadlock that has not ended its job. None says that it has been broken."""
    if report is None:
        return "tagwire: the deadlock has been broken\n"
    return diagnosis.render(report, color) + "\n"


def closing_text(job: Job, report: Diagnosis, color: bool = False) -> str:
    """Empty after a clean success. The failure that ended the job comes last."""
    parts = []
    explained = False
    with contained("put a report into words"):
        if job.cause in ("deadlock", "timeout"):
            parts.append(diagnosis.render(report, color))
            explained = True
        elif job.unreceived:
            parts.append(diagnosis.render_unreceived(job.unreceived, color))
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
        parts.append(f"tagwire: rank {job.failed_rank} {verb} with status {job.exit_code}:\n{job.traceback}")
    elif job.cause is not None and not explained:
        parts.append(f"tagwire: {job.reason}")
    return "".join(part.rstrip("\n") + "\n" for part in parts)
