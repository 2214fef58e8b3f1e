"""What the routes of one dashboard share."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from tagwire_broker import Client
from tagwire_dashboard.auth.sessions import Sessions
from tagwire_dashboard.cache import AnswerCache


@dataclass
class AppContext:
    client: Client
    token: str = field(repr=False)
    sessions: Sessions
    job: str | None
    """The only job, under `tagwire run --dashboard`."""
    url: str
    hosts: Sequence[str]
    cache: AnswerCache = field(default_factory=AnswerCache)
    closing: threading.Event = field(default_factory=threading.Event)
    streams: int = 0


async def _context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


CurrentContext = Annotated[AppContext, Depends(_context)]
