"""What the routes of one dashboard share."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from tagwire_broker import Client
from tagwire_dashboard.recent import Recent
from tagwire_dashboard.sessions import Sessions


@dataclass
class Site:
    client: Client
    token: str = field(repr=False)
    sessions: Sessions
    job: str | None
    """The only job, under `tagwire run --dashboard`."""
    url: str
    hosts: Sequence[str]
    recent: Recent = field(default_factory=Recent)
    closing: threading.Event = field(default_factory=threading.Event)
    streams: int = 0


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site)]
