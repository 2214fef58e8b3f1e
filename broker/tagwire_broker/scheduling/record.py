"""All that the broker must remember of an unfinished job. The store keeps it as JSON, so fields only get added."""

from collections.abc import Iterable

from msgspec import Struct, structs

from tagwire_broker.api.limits import MAX_NAME_CHARACTERS
from tagwire_broker.api.models import Cause, Job, JobFolder, JobState, Rank, Results
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_common.programs import program_name
from tagwire_common.protocol.control import Decision
from tagwire_common.protocol.messages import RankExited, Spawned, StopMode, Usage
from tagwire_common.protocol.requests import Answer, Request
from tagwire_common.spec import Program, RunSpec
from tagwire_common.text import printable

TRANSITIONS: dict[JobState, set[JobState]] = {
    "queued": {"running", "cancelled", "failed"},  # It fails when a task never joins.
    "running": {"succeeded", "failed", "cancelled", "queued"},  # Back, when a worker is lost before any rank starts.
    "succeeded": set(),
    "failed": set(),
    "cancelled": set(),
}


class Ending(Struct, frozen=True):
    """How a job ends. It is known before the job's processes are gone. Success has no cause."""

    cause: Cause | None
    reason: str
    exit_code: int
    rank: int | None = None
    vanished: bool = False
    """The rank ended without a word, as a killed one does."""

    @property
    def state(self) -> JobState:
        if self.cause is None:
            return "succeeded"
        return "cancelled" if self.cause == "cancelled" else "failed"


class Share(Struct, kw_only=True):
    """One worker's part of a job. A worker that was done with the job and is needed again gets another."""

    worker: str
    name: str
    host: str
    encrypt: bool
    ranks: list[int]
    """All that it has been given, of any world."""
    is_kept: bool = False
    """It has been given a spawned world, so its worker keeps the job until it is told to stop."""
    done: bool = False
    lost: bool = False
    suspended: bool = False
    """Its task says nothing, but that task's machine keeps the connection open."""
    started_at: float | None = None
    ended_at: float | None = None
    """By the worker's own measure or, if it was lost, when it was last known to be there."""
    output_lost: bool = False
    """It went before it had said that all its ranks' output was delivered."""
    folder: str = ""
    has_results: bool = True
    """Until its worker says that the folder has none."""

    def folder_view(self) -> JobFolder:
        return JobFolder(
            worker=self.name,
            worker_id=self.worker,
            first_rank=self.ranks[0],
            path=self.folder,
            state="in_use" if not self.done else "undelivered" if self.has_results else "delivered",
        )


class Part(Struct):
    """A world's ranks in one share."""

    share: int
    """An index in `Record.shares`."""
    ranks: list[int]
    endpoints: list[str] | None = None
    """None until the worker is prepared."""
    has_joined: bool = False
    done: bool = False

    @property
    def endpoints_by_rank(self) -> dict[int, str]:
        """Empty while its ranks do not listen."""
        return dict(zip(self.ranks, self.endpoints or (), strict=False))


class Spawning(Struct):
    """The request that a world is for."""

    asker: int
    request: Request
    order: Spawned
    counts: list[int]
    """The ranks that each command has got."""
    is_answered: bool = False
    failure: str = ""
    """Why its ranks are being stopped before all have joined."""
    may_retry: bool = False


class World(Struct):
    """Ranks that were started together."""

    first: int
    size: int
    crowd: int
    parts: list[Part]
    launched: bool = False
    spawning: Spawning | None = None
    """None for the job's first."""

    @property
    def ranks(self) -> range:
        return range(self.first, self.first + self.size)


class JoinedTask(Struct, frozen=True):
    worker: str
    programs: list[Program]


class Gathering(Struct):
    """The tasks of a job that an outside scheduler started, by their index."""

    key: str
    count: int
    wait_seconds: float
    since: float
    """By the scheduler's clock, so it is set again after a restart."""
    tasks: dict[int, JoinedTask] = {}


class Record(Struct, kw_only=True):
    id: str
    spec: RunSpec
    submitted_at: float
    gathering: Gathering | None = None
    state: JobState = "queued"
    requeued: int = 0
    started_at: float | None = None
    finished_at: float | None = None
    seen_at: float | None = None
    """When the broker before this one last knew the job to be running."""
    shares: list[Share] = []
    ranks: list[Rank] = []
    secret: bytes = b""
    launched: bool = False
    """Its workers have been told to start the ranks."""
    stop: StopMode | None = None
    stop_if_unhandled: StopMode = "terminate"
    """What follows the offer of a checkpoint if no rank handles SIGTERM."""
    ending: Ending | None = None
    deaths: list[Ending] = []
    """The failures that the job has carried on after, in order."""
    deadlock: str = ""
    hanging: bool = False
    hangs: int = 0
    report: Diagnosis | None = None
    """What the ranks were doing when the broker stopped them."""
    revoked: list[int] = []
    decisions: list[Decision] = []
    worlds: list[World] = []
    """The first, and the spawned ones that have not ended."""
    listens: bool = False
    """Its ranks need endpoints."""
    encrypt: bool | None = None
    """It is settled when they first all have them."""
    universe_size: int = 0
    ports: dict[str, int] = {}
    """The open ones, with their ranks."""
    services: dict[str, str] = {}
    answers: list[Answer] = []
    """The latest, for a worker that has missed one."""

    @property
    def attempt(self) -> str:
        """What workers call the job. It changes on a return to the queue, so late news of the old try is ignored."""
        return f"{self.id}.{self.requeued}" if self.requeued else self.id

    def move_to(self, state: JobState) -> None:
        if state not in TRANSITIONS[self.state]:
            raise AssertionError(f"job {self.id} cannot go from {self.state} to {state}")
        self.state = state

    def is_consistent(self) -> bool:
        """Whether the scheduler can take it up. Damage to the store may leave a record that still parses."""
        if self.state != "running":
            return self.state == "queued" and self.finished_at is None and not self.shares and not self.ranks
        blamed = [each.rank or 0 for each in (self.ending, *self.deaths) if each]
        placed = sorted(rank for share in self.shares for rank in share.ranks)
        parts = [part for world in self.worlds for part in world.parts]
        return (
            placed == [each.rank for each in self.ranks] == list(range(max(self.spec.size, len(placed))))
            and all(rank in range(len(placed)) for rank in blamed)
            and all(part.share in range(len(self.shares)) for part in parts)
            and all(set(part.ranks) <= set(self.shares[part.share].ranks) for part in parts)
            and not all(share.done for share in self.shares)
        )

    def share_of(self, worker: str) -> Share | None:
        return next((share for share in reversed(self.shares) if share.worker == worker), None)

    def live_parts(self, share: Share | None = None) -> list[tuple[World, Part]]:
        """Those of that share, or of all."""
        parts = ((world, part) for world in self.worlds for part in world.parts if not part.done)
        return [(world, part) for world, part in parts if share is None or self.shares[part.share] is share]

    def live_ranks(self, share: Share | None = None) -> list[int]:
        """Those that hold slots."""
        return [rank for _, part in self.live_parts(share) for rank in part.ranks]

    def slots_of(self, share: Share) -> int:
        return len(self.live_ranks(share)) * self.spec.options.slots_per_rank

    def unstopped(self, exits: Iterable[RankExited]) -> list[RankExited]:
        """Without the ranks of spawns that failed, whose messages nobody could have received."""
        return [each for each in exits if self.ranks[each.rank].state != "ended"]

    def note_usage(self, rank: int, usage: Usage | None) -> None:
        """A reading that was under way as the rank ended may come after its last, and so may a repeated one."""
        known = self.ranks[rank]
        if usage and usage.cpu_seconds >= (known.cpu_seconds or 0):
            self.ranks[rank] = structs.replace(known, **structs.asdict(usage))

    def view(self, waiting: str = "") -> Job:
        """The job as clients see it. `waiting` is why it is queued."""
        ending = self.ending if self.finished_at is not None else None
        command = [printable(word) for word in self.spec.programs[0].argv]
        failed_rank = ending.rank if ending else None
        return Job(
            id=self.id,
            name=printable(self.spec.name or program_name(command))[:MAX_NAME_CHARACTERS],
            state=self.state,
            cause=ending.cause if ending else None,
            reason=self.ending.reason if self.ending else self.deadlock or self._delay() or waiting,
            exit_code=ending.exit_code if ending else None,
            ranks=self.spec.size,
            spawned=max(len(self.ranks) - self.spec.size, 0),
            command=command,
            owner=self.spec.owner,
            directory=self.spec.programs[0].cwd,
            python=self.spec.python,
            requirements=self.spec.requirements,
            variables=[printable(name) for name in self.spec.options.variables],
            can_rerun=self.gathering is None,
            rerun_of=self.spec.rerun_of,
            resumed=self.spec.resumed,
            results=Results(notes=self.spec.resumed_without),
            options=self.spec.options.public,
            submitted_at=self.submitted_at,
            started_at=self.started_at,
            finished_at=self.finished_at,
            workers=list({share.worker: share.name for share in self.shares}.values()),
            deadlocked=bool(self.deadlock),
            hanging=self.hanging and self.ending is None,
            hangs=self.hangs,
            cancelling=ending is None and self.ending is not None and self.ending.cause == "cancelled",
            incomplete_ranks=self.incomplete_ranks(),
            failed_rank=failed_rank,
            lost_ranks=sorted(death.rank for death in self.deaths if death.rank is not None),
            traceback="" if failed_rank is None else self.ranks[failed_rank].traceback,
            placement=list(self.ranks),
            folders=[share.folder_view() for share in self.shares if share.folder and self.launched],
        )

    def incomplete_ranks(self) -> list[int]:
        return [rank for share in self.shares if share.output_lost for rank in share.ranks]

    def _delay(self) -> str:
        if self.state == "running" and not self.launched and self.spec.requirements:
            return f"its workers are installing {self.spec.requirements}"
        count = sum(share.suspended for share in self.shares)
        if count:
            return f"suspended: {count} of its {len(self.shares)} tasks are stopped"
        return "it seems to be stuck; `tagwire why` says where" if self.hanging else ""


def job_of(attempt: str) -> str:
    return attempt.partition(".")[0]


def listed(job: Job) -> Job:
    return structs.replace(job, placement=[], traceback="", unreceived=[], folders=[])
