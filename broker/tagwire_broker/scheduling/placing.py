"""Chooses the workers for a spawned world."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tagwire_broker.scheduling.membership import pack
from tagwire_common.protocol.requests import Command
from tagwire_common.text import counted


class Room(NamedTuple):
    """A worker that could take some. The numbers count ranks."""

    worker: str
    names: frozenset[str]
    """What a program may call it."""
    capacity: int
    free: int
    is_elastic: bool = False
    """It takes any number, and its capacity is only what its cores would suit."""


class NoRoom(Exception):
    pass


def place(commands: Sequence[Command], rooms: Sequence[Room], slots_per_rank: int, spare: int) -> list[list[str]]:
    """For each command, the worker of each of its ranks. The first room is filled first: it is the asker's own.

    Commands that could do with fewer ranks keep the total to `spare`.
    """
    free = {room.worker: room.free for room in rooms}
    placed: dict[int, list[str]] = {}
    # Those that name hosts choose first.
    for number, command in sorted(enumerate(commands), key=lambda each: not each[1].hosts):
        suitable = [room for room in rooms if not command.hosts or not room.names.isdisjoint(command.hosts)]
        if command.hosts and not suitable:
            raise NoRoom(f"none of the workers that this job can use is on {' or '.join(command.hosts)}")
        later = sum(min(each.counts) for at, each in enumerate(commands) if at != number and at not in placed)
        most = max(spare - sum(map(len, placed.values())) - later, min(command.counts))
        if any(room.is_elastic for room in suitable):
            chosen = _spread(next(count for count in command.counts if count <= most), suitable, free)
        else:
            most = min(most, sum(free[room.worker] for room in suitable), sum(free.values()) - later)
            if most < min(command.counts):
                needed = min(command.counts) if command.hosts else sum(min(each.counts) for each in commands)
                raise NoRoom(_shortage(needed, command.hosts, suitable, slots_per_rank))
            chosen = _pack(next(count for count in command.counts if count <= most), suitable, free)
        for worker, count in chosen.items():
            free[worker] -= count
        placed[number] = list(chosen.elements())
    return [placed[number] for number in range(len(commands))]


def _pack(count: int, rooms: Sequence[Room], free: dict[str, int]) -> Counter[str]:
    nearest = min(count, free[rooms[0].worker]) if rooms else 0
    others = {room.worker: free[room.worker] for room in rooms[1:] if free[room.worker]}
    return Counter({room.worker: nearest for room in rooms[:1]} | pack(count - nearest, others))


def _spread(count: int, rooms: Sequence[Room], free: dict[str, int]) -> Counter[str]:
    """Idle cores first, and then evenly by cores."""
    chosen = Counter[str]()

    def load(room: Room) -> float:
        return max(chosen[room.worker] + 1 - free[room.worker], 0) / max(room.capacity, 1)

    for _ in range(count):
        chosen[min(rooms, key=load).worker] += 1
    return chosen


def _shortage(ranks: int, hosts: list[str], rooms: Sequence[Room], each: int) -> str:
    free, capacity = sum(room.free for room in rooms) * each, sum(room.capacity for room in rooms) * each
    where = f"on {' and '.join(hosts)}" if hosts else "on the cluster"
    return (
        f"{counted(ranks, 'more rank')} would need {counted(ranks * each, 'slot')}, and {free} of the {capacity} "
        f"{where} {'is' if free == 1 else 'are'} free"
    )
