"""Server-sent events: one stream for each open page.

Nothing is queued for a browser. A round is put together only once the last has been written, and holds the latest
state, so a slow browser sees fewer rounds and costs no more memory than a quick one.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated, get_args

import msgspec
from fastapi import APIRouter, Depends, Query, Response

from tagwire_broker.api.errors import BrokerError
from tagwire_broker.api.models import JobState
from tagwire_dashboard.auth.login import LoginCheck, require_login
from tagwire_dashboard.context import AppContext, CurrentContext
from tagwire_dashboard.live.feeds import ClusterFeed, Feed, HistoryFeed, JobFeed
from tagwire_dashboard.live.lines import LONGEST_FILTER
from tagwire_dashboard.models import Problem, Tick
from tagwire_dashboard.problems import problem_of
from tagwire_dashboard.streaming import Streamed

MAX_STREAMS = 256
ROUND_SECONDS = 0.95

router = APIRouter(prefix="/api/v1/live", dependencies=[Depends(require_login)], include_in_schema=False)


@router.get("/cluster")
async def cluster(context: CurrentContext, logged_in: LoginCheck) -> Response:
    return _stream(context, ClusterFeed(context), logged_in)


@router.get("/jobs")
async def history(
    context: CurrentContext,
    logged_in: LoginCheck,
    search: str = "",
    state: str = "",
    owner: str | None = None,
    cursor: str | None = None,
) -> Response:
    states = tuple(each for each in get_args(JobState) if each == state)
    return _stream(context, HistoryFeed(context, search, states, owner, cursor), logged_in)


@router.get("/jobs/{id}")
async def job(
    context: CurrentContext,
    logged_in: LoginCheck,
    id: str,
    rank: int | None = None,
    filter: Annotated[str, Query(max_length=LONGEST_FILTER)] = "",
) -> Response:
    feed = JobFeed(context, id, rank, filter)
    return _stream(context, feed, logged_in, feed.close)


def _stream(
    context: AppContext, feed: Feed, logged_in: Callable[[], bool], close: Callable[[], None] = lambda: None
) -> Response:
    return Streamed(_rounds(context, feed, logged_in), close, "text/event-stream", {})


async def _rounds(context: AppContext, feed: Feed, logged_in: Callable[[], bool]) -> AsyncIterator[bytes]:
    if context.streams >= MAX_STREAMS:
        yield _event("problem", Problem(429, f"{MAX_STREAMS} pages are open already; close some"))
        return
    context.streams += 1
    try:
        while not context.closing.is_set():
            started = time.monotonic()
            events = await _round(context, feed)
            if not logged_in():
                yield _event("problem", Problem(401, "you have logged out"))
                return
            yield events
            await asyncio.sleep(max(0.1, started + ROUND_SECONDS - time.monotonic()))
        if context.job and logged_in():
            context.cache.forget()
            yield await _round(context, feed) + _event("closed", {})
    finally:
        context.streams -= 1


async def _round(context: AppContext, feed: Feed) -> bytes:
    events = []
    try:
        async for name, value in feed.news():
            events.append(_event(name, value))
        cluster = await context.cache.ask(context.client.cluster)
    except BrokerError as error:
        events.append(_event("problem", problem_of(error)))
    else:
        events.append(_event("tick", Tick(time.time(), cluster.store_error, cluster.store_warning)))
    return b"".join(events)


def _event(name: str, value: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), msgspec.json.encode(value))
