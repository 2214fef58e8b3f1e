"""Shares the broker's answers among browsers, so that a hundred open pages cost it about as much as one."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from fastapi.concurrency import run_in_threadpool

T = TypeVar("T")

FRESH_SECONDS = 0.6


class AnswerCache:
    def __init__(self) -> None:
        self._answers: dict[Hashable, asyncio.Task[Any]] = {}

    async def ask(self, question: Callable[..., T], *arguments: Hashable, **keywords: Hashable) -> T:
        # One browser's leaving must not fail the others.
        return await asyncio.shield(self.start(question, *arguments, **keywords))

    def start(self, question: Callable[..., T], *arguments: Hashable, **keywords: Hashable) -> asyncio.Task[T]:
        """Calls `question` on a thread, unless the same call is under way or has only just returned."""
        key = (question, arguments, tuple(keywords.items()))
        task = self._answers.get(key)
        if task is None:
            task = self._answers[key] = asyncio.create_task(run_in_threadpool(question, *arguments, **keywords))
            task.add_done_callback(lambda done: self._expire(key, done))
        return task

    def forget(self) -> None:
        """For when the answers are known to have changed."""
        self._answers.clear()

    def _expire(self, key: Hashable, task: asyncio.Task[Any]) -> None:
        if not task.cancelled():
            task.exception()  # Everyone who asked may have left, and asyncio reports what nobody looked at.
        task.get_loop().call_later(FRESH_SECONDS, self._answers.pop, key, None)
