"""What the routes of one dashboard share."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from tagwire_broker import Client
from tagwire_dashboard.auth.sessions import Sessions
from tagwire_dashboard.cache import AnswerCache
from tagwire_dashboard.files.listings import Listings


@dataclass
class AppContext:
    client: Client
    token: str = field(repr=False)
    sessions: Sessions
    listings: Listings
    job: str | None
    """The only job, under `tagwire run --dashboard`."""
    url: str
    hosts: Sequence[str]
    folder: str | None = None
    """Where the only job runs."""
    cache: AnswerCache = field(default_factory=AnswerCache)
    closing: threading.Event = field(default_factory=threading.Event)
    streams: int = 0


async def _context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


CurrentContext = Annotated[AppContext, Depends(_context)]


async def require_cluster(context: CurrentContext) -> None:
    if context.job:
        raise HTTPException(403, "this dashboard serves one `tagwire run`; start a cluster with `tagwire up`")
