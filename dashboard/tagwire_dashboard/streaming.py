"""A reply that is sent in parts, and that can end badly."""

import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from tagwire_common.errors import Error

_log = logging.getLogger(__name__)


class Streamed(StreamingResponse):
    """`close` is called on a thread when the reply is over, also if the reader has left."""

    def __init__(
        self,
        parts: Iterator[bytes] | AsyncIterator[bytes],
        close: Callable[[], None],
        media_type: str,
        headers: Mapping[str, str],
    ) -> None:
        # Without this header, nginx would hold parts back.
        super().__init__(parts, media_type=media_type, headers={"X-Accel-Buffering": "no", **headers})
        self._close = close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await run_in_threadpool(self._close)

    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except Error as error:
            # The status has gone out. A body that lacks its end is the only way left to tell the reader.
            _log.warning("a reply was cut short: %s", error)
