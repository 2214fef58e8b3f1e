"""Which workers could take the ranks that a job spawns."""

from collections.abc import Iterable, Mapping

from tagwire_broker.scheduling.membership import Member
from tagwire_broker.scheduling.placing import Room
from tagwire_broker.scheduling.record import Record
from tagwire_broker.scheduling.worlds import host_of
from tagwire_common.system.loopback import is_loopback


def is_elastic(record: Record, members: Mapping[str, Member]) -> bool:
    """Such a job has brought its own workers, and has no use for others, which lack its files and its environment."""
    own = (members[share.worker] for share in record.shares if share.worker in members)
    return record.gathering is not None or any(member.offer.is_elastic for member in own)


def candidates(record: Record, members: Mapping[str, Member], endpoints: Iterable[str], now: float) -> list[Member]:
    if is_elastic(record, members):
        own = (members.get(worker) for worker in dict.fromkeys(share.worker for share in record.shares))
        # A worker in its broker's own process sends no heartbeats.
        return [member for member in own if member and (member.state(now) == "up" or not member.offer.joining)]
    # Ranks keep the addresses and the protection that they first listened with.
    hosts = {host_of(endpoint) for endpoint in endpoints} if record.encrypt is not None else set()
    is_confined = bool(hosts) and all(map(is_loopback, hosts))
    machines = {members[share.worker].offer.machine for share in record.shares if share.worker in members}
    return [
        member
        for member in members.values()
        if member.takes_jobs and member.connected and member.state(now) == "up"
        if not any(share.lost and share.worker == member.offer.worker for share in record.shares)
        if (
            is_loopback(member.offer.host) and member.offer.machine in machines
            if is_confined
            else record.encrypt is not False or not member.offer.encrypt
        )
    ]


def room_of(member: Member, record: Record, asking: Member, now: float) -> Room:
    offer, each = member.offer, record.spec.options.slots_per_rank
    names = {offer.name, offer.host, offer.hostname, offer.hostname.partition(".")[0]}
    names |= {"localhost", "127.0.0.1"} if offer.machine == asking.offer.machine else set()
    if offer.is_elastic:
        capacity = offer.cores // each
        return Room(offer.worker, frozenset(names), capacity, capacity - sum(member.busy.values()) // each, True)
    return Room(offer.worker, frozenset(names), member.slots // each, member.free(now) // each)


def universe_size(record: Record, members: Mapping[str, Member], now: float) -> int:
    """For a job that has just been placed: its ranks, and as many more as there is room for."""
    options = record.spec.options
    if options.universe_size:
        return max(options.universe_size, record.spec.size)
    if not is_elastic(record, members):
        return record.spec.size + sum(member.free(now) // options.slots_per_rank for member in members.values())
    offers = [members[share.worker].offer for share in record.shares]
    cpus = {(offer.machine, cpu) for offer in offers for cpu in offer.cpus}  # Tasks may share theirs.
    return max(min(sum(offer.cores for offer in offers), len(cpus)) // options.slots_per_rank, record.spec.size)
