"""What each view is told, round by round: only what has changed since it last heard."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Protocol

from msgspec.structs import replace

from tagwire_broker import Client
from tagwire_broker.api.models import Job, JobMetrics, JobState, Sample
from tagwire_broker.diagnosis.report import Diagnosis, Profile, RankReport
from tagwire_broker.reports.final_report import missing_output
from tagwire_common.protocol.messages import Usage
from tagwire_dashboard.context import AppContext
from tagwire_dashboard.live.output import OutputReader
from tagwire_dashboard.models import Overview, SampleChange

HISTORY_PAGE = 25
LISTED_ENVELOPES = 300
LISTED_LINES = 50
PROFILE_SECONDS = 2.5
LOST_WORKER_SECONDS = 15 * 60
DIAGNOSIS_SECONDS = 0.5
MOST_ADDED_SAMPLES = 60

News = AsyncIterator[tuple[str, object]]


class Feed(Protocol):
    def news(self) -> News: ...


class ClusterFeed:
    def __init__(self, context: AppContext) -> None:
        self._context = context

    async def news(self) -> News:
        yield "overview", await self._context.cache.ask(_overview, self._context.client)


def _overview(client: Client) -> Overview:
    jobs = [
        *client.jobs(states=["running"], limit=50).items,
        *client.jobs(states=["queued"], limit=10).items,
        *client.jobs(order="finished", limit=10).items,
    ]
    latest = {job.id: job for job in jobs}  # A job may move on between the three calls.
    cluster = client.cluster()
    long_ago = cluster.now - LOST_WORKER_SECONDS
    workers = [each for each in client.workers(lost=True) if each.state != "lost" or each.last_seen > long_ago]
    return Overview(cluster, workers, list(latest.values()))


class HistoryFeed:
    def __init__(
        self, context: AppContext, search: str, states: tuple[JobState, ...], owner: str | None, cursor: str | None
    ) -> None:
        self._context = context
        self._query = {"search": search, "states": states, "owner": owner, "cursor": cursor}
        self._told: object = None

    async def news(self) -> News:
        page = await self._context.cache.ask(self._context.client.jobs, limit=HISTORY_PAGE, count=True, **self._query)
        if page != self._told:
            self._told = page
            yield "jobs", page


class JobFeed:
    def __init__(self, context: AppContext, job: str, rank: int | None, text: str) -> None:
        self._context = context
        self._id = job
        self._rank = rank
        self._text = text
        self._told: dict[str, object] = {}
        self._samples: list[Sample] = []
        self._added_samples = 0
        self._output: OutputReader | None = None
        self._asking_why: asyncio.Task[Diagnosis] | None = None
        self._profile_due = 0.0
        self._rounds_since_end = 0

    async def news(self) -> News:
        ask, client = self._context.cache.ask, self._context.client
        job = _without_usage(await ask(client.job, self._id))
        self._id = job.id
        if self._is_news("job", job):
            yield "job", job
            yield "missing", missing_output(job)
        # One round more than seems needed: the first may get answers that were shared from before the end.
        if job.started_at is None or self._rounds_since_end > 1:
            return

        if self._output is None:  # Only now is the size known of a job whose tasks join one by one.
            self._rank = self._rank if self._rank in range(job.ranks + job.spawned) else None
            self._output = OutputReader(self._context, job.id, self._rank, self._text)

        diagnosis = await self._diagnosis()
        for name, part in self._parts(diagnosis, job) if diagnosis else ():
            if self._is_news(name, part):
                yield name, part

        metrics = await self._metrics()
        if metrics.samples != self._samples or "metrics" not in self._told:
            yield "samples", change_between(self._samples, metrics.samples)
            self._samples = metrics.samples
        if self._is_news("metrics", totals := replace(metrics, samples=[])):
            yield "metrics", totals

        output = await self._output.read()
        if self._is_news("log", replace(output, reopened=[], ended=[], skipped=False)) or output.ended:
            yield "log", output
        self._rounds_since_end += job.finished and self._output.finished and diagnosis is not None

    def close(self) -> None:
        if self._output:
            self._output.close()

    async def _metrics(self) -> JobMetrics:
        """Asks for new samples only, and now and then for all, since the broker thins the old ones."""
        kept = self._samples if self._added_samples < MOST_ADDED_SAMPLES else []
        metrics = await self._context.cache.ask(self._context.client.metrics, self._id, kept[-1].time if kept else 0.0)
        self._added_samples = self._added_samples + len(metrics.samples) if kept else 0
        return replace(metrics, samples=kept + metrics.samples)

    async def _diagnosis(self) -> Diagnosis | None:
        """A rank that does not answer delays the diagnosis. That joins a later round, and the rest goes on."""
        asking = self._asking_why = self._asking_why or self._context.cache.start(self._context.client.why, self._id)
        await asyncio.wait([asking], timeout=DIAGNOSIS_SECONDS)
        if not asking.done():
            return None
        self._asking_why = None
        return abridged(asking.result(), self._rank)

    def _parts(self, diagnosis: Diagnosis, job: Job) -> Iterator[tuple[str, object]]:
        """Each has its own pace: mistakes seldom change, and a profile always does, but by little."""
        causes = [finding for finding in diagnosis.findings if not finding.is_mistake]
        yield "diagnosis", replace(diagnosis, findings=causes, profile=None)
        yield "mistakes", [replace(finding, evidence=[]) for finding in diagnosis.findings if finding.is_mistake]
        if diagnosis.profile and (job.finished or time.monotonic() >= self._profile_due):
            self._profile_due = time.monotonic() + PROFILE_SECONDS
            yield "profile", abridged_profile(diagnosis.profile, self._rank)

    def _is_news(self, name: str, value: object) -> bool:
        told, self._told[name] = self._told.get(name), value
        return value != told


def _without_usage(job: Job) -> Job:
    """The metrics carry that. Here it would have the whole job sent again in every round."""
    unmeasured = dict.fromkeys(Usage.__struct_fields__)
    return replace(job, placement=[replace(rank, **unmeasured) for rank in job.placement])


def change_between(old: Sequence[Sample], new: list[Sample]) -> SampleChange:
    pairs = enumerate(zip(old, new, strict=False))
    keep = next((index for index, (before, after) in pairs if before != after), min(len(old), len(new)))
    return SampleChange(keep, new[keep:])


def abridged(diagnosis: Diagnosis, rank: int | None) -> Diagnosis:
    """Keeps as many envelopes as the page lists: those of `rank`, or an even share of every rank's queues."""
    queues = sum(len({entry.queue for entry in report.pending}) for report in diagnosis.ranks)
    share = max(1, LISTED_ENVELOPES // max(queues, 1))

    def cut(report: RankReport) -> RankReport:
        most = share if rank is None else LISTED_ENVELOPES * (report.rank == rank)
        seen = Counter[str]()
        pending = []
        for entry in report.pending:
            seen[entry.queue] += 1
            if seen[entry.queue] <= most:
                pending.append(entry)
        return replace(report, pending=pending, needs=[])

    return replace(diagnosis, ranks=[cut(report) for report in diagnosis.ranks])


def abridged_profile(profile: Profile, rank: int | None) -> Profile:
    """Keeps only the lines that the page lists: those of `rank`, or the longest of the whole job."""
    lines = profile.lines if rank is None else next((each.lines for each in profile.ranks if each.rank == rank), [])
    return replace(profile, lines=lines[:LISTED_LINES], ranks=[replace(each, lines=[]) for each in profile.ranks])
