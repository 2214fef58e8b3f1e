"""A job's mistakes: those that its ranks have found, and those that only all their records together show."""

from collections.abc import Mapping

from tagwire_broker.diagnosis.checks import buffering, leftovers
from tagwire_broker.diagnosis.checks.collective_logs import CollectiveLogs
from tagwire_broker.diagnosis.checks.merging import Found, merged
from tagwire_broker.diagnosis.report import Finding
from tagwire_broker.diagnosis.unreceived import never_received
from tagwire_common.protocol.messages import RankExited
from tagwire_common.protocol.observations import Observations

__all__ = ["CollectiveLogs", "at_the_end", "so_far"]


def so_far(observed: Mapping[int, Observations], logs: CollectiveLogs) -> list[Finding]:
    return merged([*logs.found(), *_of_ranks(observed)], observed)


def at_the_end(
    observed: Mapping[int, Observations], logs: CollectiveLogs, exits: list[RankExited], is_checked: bool
) -> list[Finding]:
    """`exits` is empty unless the job ran its course, as anything else leaves messages behind."""
    is_whole = exits and logs.is_whole and all(each.has_all_collectives for each in observed.values())
    skipped = logs.skipped() if is_whole else []
    logs.compare_the_rest()
    disagreements = logs.found() or leftovers.disagreements(exits)
    found = [*disagreements, *skipped, *_of_ranks(observed)]
    if is_checked:
        found += buffering.dependences({rank: each.steps for rank, each in observed.items()})
        found += leftovers.unreceived(never_received(exits))
    return merged(found, observed)


def _of_ranks(observed: Mapping[int, Observations]) -> list[Found]:
    return [
        Found(mistake.kind, mistake.text, mistake.parts, mistake.count, rank if mistake.is_collective else None)
        for rank in sorted(observed)
        for mistake in observed[rank].mistakes
    ]
