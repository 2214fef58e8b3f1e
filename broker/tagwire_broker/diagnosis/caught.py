"""Exceptions that ranks caught shortly before they got stuck or exited. A skipped call often begins with one."""

from collections import Counter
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
    """Those that every rank has caught, such as that of an optional import, set no rank apart."""
    everywhere = Counter(key for rank in job.ranks for key in set(map(_key, rank.caught)))
    alike: dict[tuple[str, str], dict[int, Caught]] = {}
    for number in sorted(set(ranks)):
        rank = job.ranks[number]
        recent = [each for each in rank.caught if _is_recent(rank, each)]
        for each in [each for each in recent if everywhere[_key(each)] < max(len(job.ranks), 2)][-_LISTED:]:
            alike.setdefault(_key(each), {})[number] = each
    return [_finding(job, catchers) for catchers in list(alike.values())[: 2 * _LISTED]]


def _key(caught: Caught) -> tuple[str, str]:
    return caught.text, words.place(caught.where)


def _seconds_before(rank: Rank, caught: Caught) -> float:
    return caught.seconds - max((wait.seconds for wait in rank.stalls), default=0.0)


def _is_recent(rank: Rank, caught: Caught) -> bool:
    is_close = _seconds_before(rank, caught) <= _SHORTLY_SECONDS and caught.messages <= _SHORTLY_MESSAGES
    return is_close or caught.messages <= _HARDLY_ANY_MESSAGES


def _finding(job: JobView, catchers: dict[int, Caught]) -> Finding:
    number, caught = next(iter(catchers.items()))
    seconds = _seconds_before(job.ranks[number], caught)
    when = "shortly" if seconds <= _SHORTLY_SECONDS else words.duration(seconds)
    text = "; ".join(caught.text.splitlines())
    return Finding(
        "caught_exception",
        list(catchers),
        f"{words.ranks(catchers)} caught an exception at {words.place(caught.where)} {when} before: {text}",
        [caught.where.code] if caught.where.code else [],
        "If that made a rank skip a call, let the exception end the job, or handle it on every rank.",
    )
