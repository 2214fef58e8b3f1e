"""Exceptions that ranks caught shortly before they got stuck or exited. A skipped call often begins with one."""

from collections.abc import Iterable

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_broker.diagnosis.report import Finding
from tagwire_common.protocol.views import Caught

_SHORTLY_SECONDS = 10.0
_SHORTLY_MESSAGES = 1000
_HARDLY_ANY_MESSAGES = 4
_LISTED = 3


def findings(job: JobView, ranks: Iterable[int]) -> list[Finding]:
    """One at a line where every rank has caught one, such as that of an optional import, sets no rank apart."""
    alike: dict[tuple[str, str], list[Rank]] = {}
    for rank in (job.ranks[number] for number in sorted(set(ranks))):
        if rank.caught and _is_recent(rank, rank.caught):
            alike.setdefault((rank.caught.text, words.place(rank.caught.where)), []).append(rank)
    return [
        Finding(
            "caught_exception",
            [rank.number for rank in each],
            f"{words.ranks(rank.number for rank in each)} caught an exception at {place} shortly before: "
            + "; ".join(text.splitlines()),
            [each[0].caught.where.code] if each[0].caught and each[0].caught.where.code else [],
            "If that made a rank skip a call, let the exception end the job, or handle it on every rank.",
        )
        for (text, place), each in alike.items()
        if len(job.ranks) == 1 or not all(rank.caught and place in rank.caught.places for rank in job.ranks)
    ][:_LISTED]


def _is_recent(rank: Rank, caught: Caught) -> bool:
    before = caught.seconds - max((wait.seconds for wait in rank.stalls), default=0.0)
    is_close = before <= _SHORTLY_SECONDS and caught.messages <= _SHORTLY_MESSAGES
    return is_close or caught.messages <= _HARDLY_ANY_MESSAGES
