"""Tells the worker what the rank has found out about its program: its mistakes, and what a profile or a check needs."""

import _thread
import warnings

from msgspec.structs import replace

from tagwire._checks import collectives, conflicts, mistakes, steps, usage, wording
from tagwire._engine import collective_tags
from tagwire._engine.operation import describe_sizes
from tagwire._native import contents, sites
from tagwire._progress import exceptions, threads
from tagwire._progress.interrupts import uninterrupted
from tagwire._rank import collector, stacks
from tagwire._rank.membership import Membership
from tagwire_common.errors import MismatchWarning
from tagwire_common.protocol import control
from tagwire_common.protocol.observations import CollectiveCall, CollectiveLog, Observations, Site, Steps
from tagwire_common.protocol.views import Caught, clipped

_TURN_SECONDS = 0.25
_TURNS_BETWEEN_OBSERVATIONS = 4


class Observer:
    """It has a thread only in a job that is checked or profiled, or once there has been a mistake."""

    def __init__(self, membership: Membership | None, config: control.RankConfig) -> None:
        self.lock = _thread.RLock()
        self._membership = membership
        self._config = config
        self._has_thread = self._has_left = False
        self._reported: Observations = Observations()
        self._warned: set[object] = set()
        mistakes.on_new = self._take_mistake
        if config.check:
            usage.enable()
            steps.start(config.world.crowd)
        if config.check or config.profile:
            self._start_thread()

    def report(self, with_observations: bool = True) -> None:
        with self.lock:
            if self._membership and self._has_thread and not self._has_left:
                conflicts.compare(False)
                self._send(self._observe() if with_observations else self._reported)

    def leave(self, has_succeeded: bool) -> None:
        """Only now is it too late to complete a request, and a rank that has failed is not expected to."""
        with self.lock:
            self._has_left = True
            usage.compare_unwaited(True)
            conflicts.compare(True)
            observed = replace(self._observe(), steps=steps.taken() if self._config.check else Steps(), caught=caught())
            if self._config.check and has_succeeded:
                for site in range(sites.count() + 1):
                    if count := sites.figures_of(site)["open_requests"]:
                        observed.mistakes.append(wording.never_completed(site, count, self._config.rank))
            self._send(observed)

    @uninterrupted
    def _take_mistake(self, key: wording.Key) -> None:
        """A check lists its findings at the end, so they need no warning."""
        self._start_thread()
        where = sites.frame_of(key[1])
        place = (where.file, where.line) if where else ("<unknown>", 0)
        if not self._config.check and place not in self._warned:
            self._warned.add(place)
            warnings.warn_explicit(wording.warning(key, self._config.rank), MismatchWarning, *place)

    def _start_thread(self) -> None:
        if self._membership and not self._has_thread:
            self._has_thread = True
            threads.start(self._keep_reporting)

    def _keep_reporting(self) -> None:
        pause = _thread.allocate_lock()  # A program may have replaced time.sleep.
        pause.acquire()
        while not self._has_left:
            for turn in range(_TURNS_BETWEEN_OBSERVATIONS):
                pause.acquire(timeout=_TURN_SECONDS)
                if turn == 0 or self._config.check:
                    with collector.held_off():
                        self.report(with_observations=turn == 0)

    def _observe(self) -> Observations:
        found = [wording.mistake_of(key, count, self._config.rank) for key, count in list(mistakes.counts.items())]
        wanted = range(sites.count() + 1) if self._has_thread else ()
        return Observations(
            {site: self._site(site) for site in wanted}, found, has_all_collectives=collectives.is_whole
        )

    def _site(self, site: int) -> Site:
        where, figures = sites.frame_of(site), sites.figures_of(site)
        del figures["open_requests"]
        return Site(
            where and stacks.with_source(where), sites.call_at(site), **(figures if self._config.profile else {})
        )

    def _send(self, observed: Observations) -> None:
        news, self._reported = None if observed == self._reported else observed, observed
        logs = collectives.take()
        if self._membership and (news or logs):
            self._membership.report(lambda: control.Observed(news, list(map(_described, logs))))


def caught() -> list[Caught]:
    return [
        replace(each, text=clipped(each.text), where=stacks.with_source(each.where)) for each in exceptions.latest()
    ]


def _described(log: collectives.Log) -> CollectiveLog:
    calls = []
    for site, kind, sizes, element, is_blocking, reduction in log.calls:
        _, operation, root, is_inter = collective_tags.decode(kind)
        amount = describe_sizes(sizes) + (f" of {contents.name_of(element)}" if element else "")
        calls.append(CollectiveCall(site, operation, root, is_blocking, reduction, sizes, amount, is_inter))
    name = clipped(log.name) if type(log.name) is str else ""
    return CollectiveLog(log.context, name, log.size, log.first, calls, bytes(log.order), log.group)
