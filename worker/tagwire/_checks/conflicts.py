"""Finds one-sided accesses that conflict: they touch the same bytes, one of them writes, and nothing orders them.

An origin notes its accesses, and sends the notes to their target when it completes them. The target compares them.
Two accesses of different origins are unordered if they are in one fence epoch, or in the epoch of one Post. Those of
one origin are unordered if both were incomplete at the same time. Under locks, messages may order what two origins do,
so there too only accesses that were incomplete at the same time count, by the clock of a worker that runs both.
"""

from __future__ import annotations

import marshal
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tagwire._checks import mistakes
from tagwire._engine.windows import Target, Window
from tagwire._native import sites, windows
from tagwire._native.windows import Access

ACCESSES_AT_A_SITE = 1 << 14
RUNS_OF_AN_ACCESS = 1 << 10
RUNS_AT_A_SITE = 1 << 17
PASSIVE = 0
"""In place of an epoch's number. Those of fences are positive, and those of posts negative."""
_KEPT_PASSIVE = 256
_INCOMPLETE = 0
_VERBS = {windows.PUT: "puts", windows.GET: "gets", windows.NO_OP: "fetches", windows.SWAP_IF_EQUAL: "swaps"}

_logs: list[AccessLog] = []


class Note(NamedTuple):
    began: int
    ended: int
    epoch: int
    worker: int
    site: int
    action: int
    operation: str
    runs: list[tuple[int, int]]
    origin: int
    is_old: bool = False
    """It has been compared with the other old ones."""


class AccessLog:
    def __init__(self, window: Window, worker: int) -> None:
        self._window, self._worker = window, worker
        self._fences = self._epoch = 0
        self._posts: dict[Target, int] = {}
        self._accesses: Counter[int] = Counter()
        self._runs: Counter[int] = Counter()
        self._open: dict[Target, list[list[object]]] = {}
        self._fetching: dict[Target, list[list[object]]] = {}
        self._received: dict[int, list[Note]] = {}
        _logs.append(self)

    def add(self, target: Target, access: Access, is_request: bool) -> None:
        site = sites.here()
        if self._accesses[site] >= ACCESSES_AT_A_SITE or self._runs[site] >= RUNS_AT_A_SITE:
            return
        runs = list(_runs_of(access))
        self._accesses[site] += 1
        self._runs[site] += len(runs)
        now, fetches = time.monotonic_ns(), access.result is not None
        operation = "" if access.kernel is None else str(access.kernel.name).partition(" ")[0]
        # When the program waits for a request is not known here, so one that fetches is taken to end at once.
        ended = now if is_request and fetches else _INCOMPLETE
        epoch = self._posts.get(target, self._epoch)
        note: list[object] = [now, ended, epoch, self._worker, site, access.action, operation, runs]
        self._open.setdefault(target, []).append(note)
        if fetches and not is_request:
            self._fetching.setdefault(target, []).append(note)

    def fetched(self, only: Target | None) -> None:
        """A local flush completes what fetches."""
        now = time.monotonic_ns()
        for target in list(self._fetching) if only is None else [only]:
            for note in self._fetching.pop(target, ()):
                note[1] = now

    def take(self, only: Target | None) -> list[tuple[Target, bytes]]:
        """The accesses that are about to be completed."""
        now, batches = time.monotonic_ns(), []
        for target in list(self._open) if only is None else [only]:
            self._fetching.pop(target, None)
            if notes := self._open.pop(target, None):
                batches.append((target, marshal.dumps([(began, ended or now, *rest) for began, ended, *rest in notes])))
        return batches

    def fenced(self) -> None:
        self._compare(self._fences or None)
        self._fences = self._epoch = self._fences + 1
        self._posts.clear()

    def begin_passive(self) -> None:
        """For a Start too: without word of its target's post, an access is compared as one under a lock is."""
        self._epoch = PASSIVE
        self._posts.clear()

    def started(self, target: Target, post: int) -> None:
        self._posts[target] = -post

    def waited(self, post: int) -> None:
        self._compare(-post)

    def close(self) -> None:
        self.compare_all()
        _logs.remove(self)

    def compare_all(self) -> None:
        self._compare(PASSIVE)
        for epoch in list(self._received):
            self._compare(epoch)

    def compare_passive(self) -> None:
        self._compare(PASSIVE)

    def _compare(self, epoch: int | None) -> None:
        arrived, members = self._window.notes, self._window.scope.members
        while batches := arrived[:64]:
            del arrived[: len(batches)]
            for index, batch in batches:
                for fields in marshal.loads(batch):
                    note = Note._make((*fields, members[index], False))
                    self._received.setdefault(note.epoch, []).append(note)
        notes = [] if epoch is None else self._received.pop(epoch, [])
        if epoch == PASSIVE:  # Those that they overlap with may be still to come.
            self._received.setdefault(PASSIVE, []).extend(note._replace(is_old=True) for note in notes[-_KEPT_PASSIVE:])
        for group in _concurrent(notes) if epoch == PASSIVE else [notes]:
            for pair in _conflicts(group):
                first, second = sorted((note.origin, note.site, _verb(note)) for note in pair)
                mistakes.note(("conflict", 0, *first, *second, epoch == PASSIVE))


def compare(is_leaving: bool) -> None:
    """What no fence or wait will come for."""
    for log in list(_logs):
        log.compare_all() if is_leaving else log.compare_passive()


def _runs_of(access: Access) -> Iterator[tuple[int, int]]:
    left = access.nbytes
    for start, end in [(0, left)] if access.shape is None else access.shape.runs(RUNS_OF_AN_ACCESS):
        if left > 0:
            yield access.offset + start, access.offset + min(end, start + left)
        left -= end - start


def _verb(note: Note) -> str:
    return _VERBS.get(note.action) or f"accumulates with {note.operation or 'REPLACE'}"


def _concurrent(notes: list[Note]) -> Iterator[list[Note]]:
    """Groups that no two accesses which overlap in time are split between."""
    group: list[Note] = []
    until = 0
    for note in sorted(notes, key=lambda note: (note.worker, note.began)):
        if group and (note.began >= until or note.worker != group[0].worker):
            yield group
            group, until = [], 0
        group.append(note)
        until = max(until, note.ended)
    yield group


def _conflicts(notes: list[Note]) -> Iterator[tuple[Note, Note]]:
    """A sweep through the memory, which keeps one run in view for each line and so stays linear."""
    if len(notes) < 2:
        return
    in_view: dict[tuple[int, int, int, str], tuple[int, int]] = {}
    found: set[tuple[int, int]] = set()
    runs = sorted((start, note.began, end, index) for index, note in enumerate(notes) for start, end in note.runs)
    for start, _, end, index in runs:
        note = notes[index]
        for key, (other_end, other) in list(in_view.items()):
            if other_end <= start:
                del in_view[key]
            elif other != index and (other, index) not in found and _conflict(notes[other], note):
                found |= {(other, index), (index, other)}
                yield notes[other], note
        key = note.origin, note.site, note.action, note.operation
        if end >= in_view.get(key, (0, 0))[0]:
            in_view[key] = end, index


def _conflict(first: Note, second: Note) -> bool:
    actions = {first.action, second.action}
    if (first.is_old and second.is_old) or actions <= {windows.GET, windows.NO_OP}:
        return False
    is_in_one_epoch = first.origin != second.origin and first.epoch != PASSIVE
    if min(actions) >= windows.REPLACE:
        # Each is atomic. Programs mix them under locks on purpose, but within an epoch only chance orders them.
        differ = (first.action, first.operation) != (second.action, second.operation)
        return is_in_one_epoch and differ and windows.NO_OP not in actions
    return is_in_one_epoch or (first.began < second.ended and second.began < first.ended)
