"""Receives that an unreceived message would fit, but for one field."""

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.job_view import JobView, differences
from tagwire_broker.diagnosis.proof import DeadlockedSet
from tagwire_broker.diagnosis.report import Finding
from tagwire_common.protocol.views import Envelope

_ADVICE = {
    "tag": "Check the tags on both sides.",
    "comm": "A message is only received on the communicator that it was sent on.",
    "source": "Check the source of the receive and the destination of the send.",
}


def near_misses(job: JobView, deadlocked: DeadlockedSet, roots: set[int]) -> tuple[list[Finding], list[Finding]]:
    """The likely ones, and the merely possible: a message from another rank is often just early."""
    likely: list[Finding] = []
    possible: list[Finding] = []
    for number in sorted(roots):
        view = job.ranks[number].view
        held = [message for message in view.unexpected if not (message.collective or message.part)] if view else []
        receives = [
            need for need in deadlocked.hopeless[number] if need.kind in ("receive", "probe") and not need.collective
        ]
        misses = {
            _difference(receive, message): (receive, message) for receive in receives[::-1] for message in held[::-1]
        }
        if field := next((field for field in _ADVICE if field in misses), None):
            (possible if field == "source" else likely).append(_finding(job, number, field, *misses[field]))
    return likely, possible


def _difference(receive: Envelope, message: Envelope) -> str | None:
    fields = differences(receive, message)
    return fields[0] if len(fields) == 1 else None


def _finding(job: JobView, number: int, field: str, receive: Envelope, message: Envelope) -> Finding:
    wanted, held = (f"{words.tag(each)} from {words.peer(each.peer)}" for each in (receive, message))
    if field == "comm":
        wanted += f" on {job.comm_name(receive.context)}"
        held += f" on {job.comm_name(message.context)}"
    return Finding(
        "near_miss",
        sorted({number} | {peer for peer in (receive.peer, message.peer) if peer is not None}),
        f"rank {number} waits for {wanted}, and holds an unreceived {held}",
        advice=_ADVICE[field],
    )
