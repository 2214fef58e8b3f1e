"""The worlds of a running job, from their workers' preparing them until they have ended."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec import structs

from tagwire_broker.api.models import Rank
from tagwire_broker.scheduling.instructions import Changed, Emit, Launched, Send, WorldEnded
from tagwire_broker.scheduling.record import Part, Record, Share, Spawning, World
from tagwire_common.programs import program_name
from tagwire_common.protocol import control
from tagwire_common.protocol.messages import Listen, Prepare, Prepared, Spawned, Start, Stop
from tagwire_common.protocol.requests import INTERRUPTED, Answer, Request, Spawn, answer_to_spawn
from tagwire_common.spec import Program
from tagwire_common.system.loopback import is_loopback


class Crowding(NamedTuple):
    """A worker's part of `Prepare` that depends on its neighbours."""

    machine_slots: int
    first_core: int


class Waiting(NamedTuple):
    """A request for ranks that have no workers yet."""

    asker: int
    request: Request
    since: float

    @property
    def call(self) -> Spawn:
        assert isinstance(self.request.call, Spawn)
        return self.request.call


class Worlds:
    """One world is prepared at a time. A worker gives a new world rings to all the ranks that it has, and these must
    be running. Ranks also hear of worlds in the order of their numbers, so a rank that is below the job's size and in
    no world that they know has ended.

    Until all its ranks have joined, a spawned world is its parents' affair: if anything goes wrong, it is stopped and
    their call raises. From then on its ranks are like any others.
    """

    def __init__(self, record: Record, emit: Emit, answer: Callable[[Answer], None]) -> None:
        self.waiting: list[Waiting] = []
        """It is not stored: workers repeat their ranks' requests to a broker that has restarted."""
        self.hosts = [share.host for share in record.shares]
        """Those that the job's ranks may have to be reached from."""
        self._record = record
        self._emit = emit
        self._answer = answer
        self._dismissed: set[int] = set()
        if not record.worlds:
            parts = [Part(index, list(share.ranks), done=share.done) for index, share in enumerate(record.shares)]
            record.worlds.append(World(0, record.spec.size, record.spec.size, parts, record.launched))
            record.listens = len(parts) > 1 or record.spec.options.transport == "zmq"

    @property
    def can_add(self) -> bool:
        return self._record.stop is None and all(world.launched for world in self._record.worlds)

    def take_request(self, asker: int, request: Request, now: float) -> None:
        known: list[Waiting | Spawning] = [*self.waiting, *(w.spawning for w in self._record.worlds if w.spawning)]
        if not any((each.asker, each.request.number) == (asker, request.number) for each in known):
            self.waiting.append(Waiting(asker, request, now))

    def withdraw(self, asker: int, number: int) -> None:
        """Nobody would have a communicator to those ranks."""
        for waiting in [each for each in self.waiting if (each.asker, each.request.number) == (asker, number)]:
            self.refuse(waiting, INTERRUPTED)
        for world in self._record.worlds:
            asked = world.spawning
            if asked and (asked.asker, asked.request.number) == (asker, number):
                self.fail(world, INTERRUPTED)

    def refuse(self, waiting: Waiting, why: str) -> None:
        self.waiting.remove(waiting)
        self._answer(answer_to_spawn(waiting.asker, waiting.request, [], [], why))

    def add(self, waiting: Waiting, placed: list[list[Share]]) -> None:
        """`placed` has the share of each rank of each command. A new one is not among the job's yet."""
        record, call, first = self._record, waiting.call, len(self._record.ranks)
        self.waiting.remove(waiting)
        programs, appnums, parts = [], [], dict[int, Part]()
        for command, shares in zip(call.commands, placed, strict=True):
            if shares:
                programs.append(Program(command.argv, len(shares), command.env, command.cwd, command.inherit))
                appnums.append(command.appnum)
            name = program_name(command.argv)
            for share in shares:
                rank, index = len(record.ranks), self._index_of(share)
                parts.setdefault(index, Part(index, [])).ranks.append(rank)
                share.ranks.append(rank)
                share.is_kept = True
                record.ranks.append(
                    Rank(rank=rank, worker=share.name, world=first, spawned_by=waiting.asker, program=name)
                )
        size, order = (
            len(record.ranks) - first,
            Spawned(first, programs, appnums, call.parents, call.folder, call.python),
        )
        spawning = Spawning(waiting.asker, waiting.request, order, list(map(len, placed)))
        record.worlds.append(World(first, size, len(record.live_ranks()) + size, list(parts.values()), False, spawning))
        record.listens |= len({part.share for _, part in record.live_parts()}) > 1
        self._emit(Changed(record))

    def prepare(self, share: Share, crowding: Crowding) -> None:
        """Asks for what is still lacking before the latest world can start."""
        record, world = self._record, self._record.worlds[-1]
        if world.launched or (world.spawning and world.spawning.failure):
            return
        parts = record.live_parts(share)
        if record.listens and any(each.launched and not part.endpoints for each, part in parts):
            self._emit(Send(share.worker, Listen(record.attempt, self.hosts)))
        for part in (part for each, part in parts if each is world):
            spawned = world.spawning.order if world.spawning else None
            order = Prepare(record.attempt, record.spec, part.ranks, record.listens, self.hosts, *crowding, spawned)
            self._emit(Send(share.worker, structs.replace(order, share=share.ranks[0])))

    def resume(self, share: Share, now: float) -> None:
        record = self._record
        if record.launched:
            self._emit(Send(share.worker, self._start(now)))
        for world, _ in record.live_parts(share):
            if world.spawning and world.spawning.failure:
                self._emit(Send(share.worker, Stop(record.attempt, "terminate", world.first)))
        self._dismissed.discard(self._index_of(share))

    def take_prepared(self, share: Share, news: Prepared) -> None:
        for world, part in self._record.live_parts(share):
            if world.first == news.world and not (world.launched and part.endpoints):
                part.endpoints, share.folder = news.endpoints, news.folder

    def take_joined(self, share: Share, first: int) -> None:
        for world, part in self._record.live_parts(share):
            part.has_joined |= world.first == first

    def cannot_listen(self, why: str) -> None:
        record = self._record
        if record.encrypt is None and not record.worlds[-1].launched:
            record.listens = False
            self.fail(record.worlds[-1], why)

    def unborn(self, rank: int) -> World | None:
        """The rank's world, if that is spawned and its parents are still waiting for it, or have given it up."""
        found = (world for world in self._record.worlds if rank in world.ranks)
        return next((w for w in found if w.spawning and (w.spawning.failure or not w.spawning.is_answered)), None)

    def is_given_up(self, rank: int) -> bool:
        world = self.unborn(rank)
        return bool(world and world.spawning and world.spawning.failure)

    def fail(self, world: World, why: str, may_retry: bool = False) -> None:
        """Its parents are told once it has ended, when its slots are free again."""
        record = self._record
        if world.spawning is None or world.spawning.failure:
            return
        world.spawning.failure, world.spawning.may_retry = why, may_retry
        self._emit(Changed(record))
        for part in world.parts:
            if not part.done:
                self._emit(Send(record.shares[part.share].worker, Stop(record.attempt, "terminate", world.first)))
        for younger in record.worlds:
            if younger.spawning and younger.spawning.asker in world.ranks:
                self.fail(younger, why)

    def advance(self, now: float) -> None:
        """Takes every step that the news so far allows."""
        record = self._record
        if record.stop is not None:
            return
        ended = [world for world in record.worlds[1:] if all(part.done for part in world.parts)]
        record.worlds = [world for world in record.worlds if not any(world is each for each in ended)]
        is_first = not record.launched
        if self._launch_if_prepared() or ended:
            self._emit(Changed(record))
            start = self._start(now)
            for share in record.shares:
                if not share.done:
                    self._emit(Send(share.worker, start))
        if is_first and record.launched:
            self._emit(Launched(record))
        for world in (*record.worlds, *ended):
            self._answer_parents(world, now)
        for world in ended:
            self._emit(WorldEnded(record, world.ranks))
        if record.launched and not record.live_parts():
            self.waiting.clear()
            for index, share in enumerate(record.shares):
                if share.is_kept and not share.done and index not in self._dismissed:
                    self._dismissed.add(index)
                    self._emit(Send(share.worker, Stop(record.attempt)))

    def endpoints(self) -> Iterator[str]:
        return (endpoint for _, part in self._record.live_parts() for endpoint in part.endpoints or ())

    def _index_of(self, share: Share) -> int:
        shares = self._record.shares
        if not any(each is share for each in shares):
            shares.append(share)
        return next(index for index, each in enumerate(shares) if each is share)

    def _launch_if_prepared(self) -> bool:
        record, world = self._record, self._record.worlds[-1]
        if world.launched or (world.spawning and world.spawning.failure):
            return False
        if any(part.endpoints is None or part.done for part in world.parts):
            return False
        if record.listens and record.encrypt is None:
            if world.spawning and not all(part.endpoints for _, part in record.live_parts()):
                return False
            is_local = all(is_loopback(host_of(endpoint)) for endpoint in self.endpoints())
            record.encrypt = any(share.encrypt for share in record.shares) and not is_local
        world.launched = record.launched = True
        return True

    def _answer_parents(self, world: World, now: float) -> None:
        spawning = world.spawning
        if spawning is None or spawning.is_answered:
            return
        asker = spawning.asker, spawning.request
        if not spawning.failure and all(part.has_joined for part in world.parts):
            spawning.is_answered = True
            self._answer(answer_to_spawn(*asker, spawning.counts, list(world.ranks)))
        elif all(part.done for part in world.parts):
            if spawning.may_retry:
                self.waiting.insert(0, Waiting(*asker, now))
            else:
                self._answer(answer_to_spawn(*asker, [], [], spawning.failure))

    def _start(self, now: float) -> Start:
        record = self._record
        size = next((world.first for world in record.worlds if not world.launched), len(record.ranks))
        worlds = [self._described(world) for world in record.worlds if world.launched]
        seconds = max(now - (record.started_at or now), 0.0)
        return Start(record.attempt, worlds, size, record.secret, bool(record.encrypt), record.universe_size, seconds)

    def _described(self, world: World) -> control.World:
        """Ranks that had ended before the job needed endpoints have an empty one."""
        shares = sorted((rank, part.share) for part in world.parts for rank in part.ranks)
        runs = [next(run) for _, run in groupby(shares, key=lambda each: each[1])]
        known = {rank: endpoint for part in world.parts for rank, endpoint in part.endpoints_by_rank.items()}
        endpoints = [] if self._record.encrypt is None else [known.get(rank, "") for rank in world.ranks]
        firsts, workers = map(list, zip(*runs, strict=True))
        return control.World(world.first, world.size, world.crowd, firsts, workers, endpoints)


def host_of(endpoint: str) -> str:
    return endpoint.removeprefix("tcp://").rpartition(":")[0]
