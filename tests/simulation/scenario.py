"""What a seed stands for: a job, its ranks' programs, and the faults that it will meet."""

from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from simulation import windows
from support.collectives import FORMS

MS = 1_000_000
ANY = -1
EVERY_BIT = 2**63 - 1
CONTEXTS = (0, 2)


class Send(NamedTuple):
    name: int
    context: int
    peer: int
    tag: int
    nbytes: int
    sync: bool = False


class Receive(NamedTuple):
    name: int
    context: int
    peer: int
    tag: int
    mask: int = EVERY_BIT
    capacity: int | None = None
    """None lets the engine allocate."""
    first: str = ""
    """A blocking "probe" or "claim" to make first."""


class Collective(NamedTuple):
    """A non-blocking one, whose schedule goes on whatever its rank's program is doing."""

    name: int
    form: str
    root: int
    nbytes: int


class Await(NamedTuple):
    names: tuple[int, ...]
    mode: str = "all"
    timeout: int | None = None
    retry: bool = True
    """Whether a receive that timed out is posted again."""


class Compute(NamedTuple):
    nanoseconds: int
    frozen: bool
    """As when a rank is stopped or holds the GIL: it takes in no packets and gives no view."""


class Revoke(NamedTuple):
    """Gives up on both communicators, though nobody may have died."""


@dataclass
class Scenario:
    size: int
    budget: int
    eager_limit: int
    workers: list[list[int]]
    programs: list[list[tuple]]
    sound: bool = True
    """The programs cannot deadlock, as long as nobody dies."""
    latency: int = MS
    loss: float = 0.0
    repetition: float = 0.0
    reordering: float = 0.0
    resets: list[tuple[int, int, int, int]] = field(default_factory=list)
    """When, between which two ranks, and for how long nothing gets through."""
    calm_from: int = 0
    deaths: dict[int, tuple[int, int]] = field(default_factory=dict)
    """When a rank ends without a drain, and its status. 0 is `os._exit(0)`."""
    revoking: bool = False
    """A rank that hears of a death revokes the communicators."""
    single_copy: bool = False
    has_window: bool = False

    @property
    def striping(self) -> tuple[int, int]:
        """The length of a chunk, and the number of connections to a peer."""
        return (8 << 10, 3) if self.single_copy else (1 << 20, 1)


def scenario_for(random: Random, has_window: bool = False) -> Scenario:
    size = random.choice((1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8))
    per_worker = random.choice((1, 1, 1, 2, size))
    scenario = Scenario(
        size,
        budget=random.choice((8, 16, 64, 1024)) * 1024 * max(1, size // 2),
        eager_limit=random.choice((0, 256, 2048, 65536)),
        workers=[list(range(first, min(size, first + per_worker))) for first in range(0, size, per_worker)],
        programs=[[] for _ in range(size)],
        latency=random.choice((MS // 20, MS, 20 * MS)),
        single_copy=random.random() < 0.5,
    )
    if has_window:
        _add_window(random, scenario)
        return scenario
    author = _Author(random, scenario)
    for _ in range(random.randint(1, 7)):
        author.add_phase()
    if random.random() < 0.45:
        author.add_mistake()
    author.finish()
    _add_faults(random, scenario)
    return scenario


def _add_window(random: Random, scenario: Scenario) -> None:
    """Messages share the connections with the accesses, and a rank that is frozen serves none."""
    scenario.has_window, scenario.sound = True, random.random() < 0.6
    author = _Author(random, scenario)
    author.ring(0, *range(scenario.size))
    author.finish()
    for rank, program in enumerate(scenario.programs):
        for step in windows.steps_for(random, scenario, rank):
            pause = Compute(int(random.expovariate(1 / (5 * scenario.latency))), frozen=random.random() < 0.5)
            place = random.randint(0, len(program))
            program[place:place] = [step, pause][: random.randint(1, 2)]
    is_sound, scenario.sound = scenario.sound, True  # So nobody revokes, which a window would not notice.
    _add_faults(random, scenario)
    scenario.sound, scenario.revoking = is_sound, False


def _add_faults(random: Random, scenario: Scenario) -> None:
    def moment():
        return int(random.expovariate(1 / (scenario.latency * random.choice((2, 20, 100)))))

    if random.random() < 0.7:
        scenario.loss, scenario.repetition, scenario.reordering = (random.choice((0, 0.05, 0.3)) for _ in range(3))
        scenario.calm_from = random.choice((50, 1000, 5000)) * MS
        for _ in range(random.randint(0, 3) if scenario.size > 1 else 0):
            pair, outage = random.sample(range(scenario.size), 2), random.choice((0, 100, 3000)) * MS
            scenario.resets.append((moment(), *pair, outage))
    if random.random() < 0.25:
        victims = random.sample(range(scenario.size), random.randint(1, max(1, scenario.size // 3)))
        scenario.deaths = {rank: (moment(), random.choice((137, 137, 137, 0))) for rank in victims}
        scenario.revoking = random.random() < 0.4
    elif not scenario.sound and random.random() < 0.1:
        scenario.revoking = True
        program, place = random.choice(scenario.programs), random.choice((0, 5, 1000))
        program[place:place] = Compute(moment(), frozen=False), Revoke()


class _Author:
    """Writes the programs phase by phase.

    Each phase could run alone and posts all its receives, so in the same order on every rank they cannot deadlock.
    """

    def __init__(self, random: Random, scenario: Scenario) -> None:
        self.random = random
        self.scenario = scenario
        self.programs = scenario.programs
        self.names = 0
        self.phases = 0
        self.collectives = 0
        self.deferred: list[list[int]] = [[] for _ in range(scenario.size)]

    def add_phase(self) -> None:
        self.phases += 1
        ranks = self.random.sample(range(self.scenario.size), self.scenario.size)
        context = self.random.choice(CONTEXTS)
        phases = (self.stream, self.stream, self.flood, self.shuffled, self.fan_in, self.ring, self.collective)
        self.random.choice(phases if len(ranks) > 1 else (self.ring, self.collective))(context, *ranks)
        if self.random.random() < 0.4:
            pause = int(self.random.expovariate(1 / (30 * self.scenario.latency)))
            self.programs[self.random.choice(ranks)].append(Compute(pause, frozen=self.random.random() < 0.4))
        if self.random.random() < 0.3:
            self.await_deferred(ranks[0])

    def stream(self, context, source, dest, *_):
        for _ in range(self.random.randint(1, 5)):
            tag, nbytes = self.random.randrange(3), self.size()
            self.settle(source, self.send(source, context, dest, tag, nbytes))
            mask = self.random.choice((EVERY_BIT, EVERY_BIT, 0, 1))
            capacity = self.random.choice((None, nbytes + 8, max(4, nbytes // 2)))
            first = self.random.choice(("", "", "", "probe", "claim"))
            self.settle(dest, self.receive(dest, context, source, tag, mask, capacity, first))

    def flood(self, context, source, dest, *_):
        count, nbytes = self.random.randint(10, 50), self.random.choice((4, 200, 1500))
        self.programs[dest].append(Compute(self.random.randint(0, 50) * self.scenario.latency, frozen=False))
        self.settle(source, *(self.send(source, context, dest, 1, nbytes) for _ in range(count)))
        for _ in range(count):
            self.programs[dest].append(Await((self.receive(dest, context, source, 1),)))

    def shuffled(self, context, source, dest, *_):
        tags = [self.random.randrange(4) for _ in range(self.random.randint(2, 12))]
        self.settle(source, *(self.send(source, context, dest, tag, self.size()) for tag in tags))
        self.settle(dest, *(self.receive(dest, context, source, tag) for tag in self.random.sample(tags, len(tags))))

    def fan_in(self, context, dest, *sources):
        tag, each = 100 + self.phases, self.random.randint(1, 3)
        for source in sources * each:
            self.settle(source, self.send(source, context, dest, tag, self.size()))
        for _ in sources * each:
            self.settle(dest, self.receive(dest, context, ANY, tag))

    def ring(self, context, *ranks):
        for index, rank in enumerate(ranks):
            send = self.send(rank, context, ranks[(index + 1) % len(ranks)], 2, self.size())
            self.settle(rank, send, self.receive(rank, context, ranks[index - 1], 2))

    def collective(self, _, root, *others):
        nbytes = self.size()
        form = FORMS[(self.names + nbytes + root) % len(FORMS)]
        self.collectives += 1
        if self.collectives > 1 and self.scenario.budget < 1 << 20:
            self.scenario.sound = False  # Collectives that overlap can use up so small a reserve.
        for rank in (root, *others):
            self.settle(rank, self.post(rank, Collective, form, root, nbytes))

    def add_mistake(self) -> None:
        """Afterwards the programs may deadlock, always or by luck."""
        self.scenario.sound = False
        ranks = self.random.sample(range(self.scenario.size), self.scenario.size)
        mistakes = [self.omit, self.mistype, self.impatience]
        if len(ranks) > 1:
            mistakes += [self.head_to_head, self.last_first, self.last_first]
        if len(ranks) > 2:
            mistakes.append(self.forwarding)
        self.random.choice(mistakes)(*ranks)
        if self.random.random() < 0.5:
            self.add_phase()

    def omit(self, rank, *_):
        program = self.programs[rank]
        start = self.random.randrange(len(program) + 1)
        del program[start : start + self.random.choice((1, 2, 1000))]

    def mistype(self, rank, *_):
        program = self.programs[rank]
        if places := [index for index, step in enumerate(program) if isinstance(step, Send | Receive | Collective)]:
            place = self.random.choice(places)
            other = self.random.randrange(self.scenario.size)
            changes = [{"tag": 9}, {"peer": other}, {"context": self.random.choice(CONTEXTS)}]
            change = {"root": other} if isinstance(program[place], Collective) else self.random.choice(changes)
            program[place] = program[place]._replace(**change)

    def impatience(self, rank, *others):
        """A cycle that only a timeout opens, or fails to."""
        other = others[0] if others else rank
        patience = self.random.choice((None, 10, 300))
        waiting = self.receive(rank, 0, other, 7)
        self.programs[rank].append(Await((waiting,), "all", patience and patience * self.scenario.latency, retry=False))
        self.settle(rank, self.send(rank, 0, other, 8, self.size()))
        self.programs[other].append(Await((self.receive(other, 0, rank, 8),)))

    def head_to_head(self, *ranks):
        ranks, nbytes = ranks[: self.random.randint(2, len(ranks))], self.size()
        for index, rank in enumerate(ranks):
            self.programs[rank].append(Await((self.send(rank, 0, ranks[(index + 1) % len(ranks)], 5, nbytes),)))
            self.settle(rank, self.receive(rank, 0, ranks[index - 1], 5))

    def forwarding(self, *ranks):
        """A cycle that only a reduction opens, which a blocked rank finishes for one that stalls half-way."""
        nbytes, forwarder = self.size(), 0
        staller, last, *_ = (rank for rank in ranks if rank != forwarder)
        for rank in range(self.scenario.size):
            self.deferred[rank].append(self.post(rank, Collective, "allreduce", 0, nbytes))
        self.programs[staller].append(Compute(self.random.randint(0, 400) * self.scenario.latency, frozen=True))
        self.programs[forwarder].append(Await((self.receive(forwarder, 0, last, 9),)))
        self.await_deferred(last)
        self.settle(last, self.send(last, 0, forwarder, 9, 4))

    def last_first(self, source, dest, *others):
        """It takes a budget that holds all the earlier messages. A third rank's traffic may free some of it."""
        for other in others[:1]:
            for pause in (0, self.random.randint(0, 400)):
                self.programs[other].append(Compute(pause * self.scenario.latency, frozen=False))
                for _ in range(self.random.randint(1, 5)):
                    self.deferred[other].append(self.send(other, 0, dest, 6, 4))
                    self.deferred[dest].append(self.receive(dest, 0, other, 6))
        tags = [3] * self.random.randint(1, self.random.choice((8, 30)))
        self.settle(source, *(self.send(source, 0, dest, tag, 4, sync=False) for tag in (*tags, 4)))
        for tag in (4, *tags):
            self.programs[dest].append(Await((self.receive(dest, 0, source, tag),)))

    def finish(self) -> None:
        for rank, program in enumerate(self.programs):
            if self.random.random() < 0.5:  # Leaving must deliver sends that nobody waited for.
                sends = {step.name for step in program if isinstance(step, Send)}
                self.deferred[rank] = [name for name in self.deferred[rank] if name not in sends]
            self.await_deferred(rank)

    def size(self) -> int:
        limit = self.scenario.eager_limit or 4096
        sizes = (4, 4, self.random.randint(4, 3000), limit - 1, limit, self.random.randint(4, 100_000))
        return self.random.choice(sizes)

    def post(self, rank, kind, *fields) -> int:
        self.names += 1
        self.programs[rank].append(kind(self.names, *fields))
        return self.names

    def send(self, rank, *fields, sync=None) -> int:
        return self.post(rank, Send, *fields, self.random.random() < 0.15 if sync is None else sync)

    def receive(self, rank, *fields) -> int:
        return self.post(rank, Receive, *fields)

    def settle(self, rank, *names) -> None:
        """Waits for the operations now, or later."""
        luck = self.random.random()
        if luck < 0.25:
            self.deferred[rank] += names
            return
        if luck < 0.45:
            self.programs[rank].append(Await((*names, *self.deferred[rank]), "any"))
        elif luck < 0.55 and len(names) == 1:
            self.programs[rank].append(Await(names, "all", self.random.randint(0, 20) * self.scenario.latency))
        self.programs[rank].append(Await(names))

    def await_deferred(self, rank) -> None:
        self.programs[rank].append(Await(tuple(self.deferred[rank])))
        self.deferred[rank] = []
