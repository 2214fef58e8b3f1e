"""A job whose first rank was running before its launcher: a plain script, or a prompt."""

import contextlib
import os
import socket
import sys

from msgspec.structs import replace

from tagwire_broker.api.models import Job
from tagwire_broker.diagnosis import Diagnosis
from tagwire_broker.reports.final_report import failure_text
from tagwire_cli.launchers.local_job import Launcher
from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol.control import PeerDied
from tagwire_common.protocol.messages import FromWorker, RankExited, RankFailing, StopMode
from tagwire_common.session.ends import WorkerPeer
from tagwire_common.spec import Program, RunOptions, RunSpec
from tagwire_worker.launch.adoptee import Adoptee
from tagwire_worker.launch.fork_server import ForkServerHandle


class ScriptLauncher(Launcher):
    """The job ends as any other does. The script has shown its own traceback."""

    options = RunOptions(stdin=None)

    def __init__(
        self,
        lifeline: socket.socket,
        universe_size: int,
        template: ForkServerHandle,
        hash_seed: int,
        cleanup: contextlib.ExitStack,
    ) -> None:
        spec = RunSpec(
            programs=[Program([sys.executable], 1)],
            options=replace(self.options, universe_size=min(universe_size, MAX_RANKS)),
        )
        super().__init__(spec, None, False, template, hash_seed, cleanup)
        self.adoptee = self._adoptee = Adoptee(self._loop, lifeline, os.getppid(), self._lose_parent)

    def _lose_parent(self) -> None:
        self._reader_left = True
        self._broker.cancel(self._job, "kill")

    def _show_ending(self, job: Job, report: Diagnosis) -> None:
        if job.failed_rank != 0:
            super()._show_ending(job, report)


class PromptLauncher(ScriptLauncher):
    """A failure or a deadlock ends the spawned worlds that it concerns. The prompt's calls on them then raise."""

    options = RunOptions(stdin=None, on_failure="continue", on_deadlock="wait")

    def _worker_said(self, peer: WorkerPeer, message: FromWorker) -> None:
        if isinstance(message, RankFailing | RankExited) and message.rank:
            message = replace(message, abort=False, status=message.status or int(message.abort))
            rank = self._broker.scheduler.records[self._job].ranks[message.rank]
            if message.status and message.has_joined and rank.state == "running" and not getattr(message, "stopped", 0):
                self._console.say(failure_text(rank, message))
                self._stop_worlds_of([message.rank], "settle")
        super()._worker_said(peer, message)

    def _show_deadlock(self, report: Diagnosis | None) -> None:
        if report is not None:
            super()._show_deadlock(report)
            # The rest of the deadlocked, such as the idle workers of a pool, only wait for the prompt to go on.
            causes = {rank for finding in report.findings for rank in finding.ranks}
            self._stop_worlds_of([rank for rank in report.deadlocked if rank in causes], "terminate")
            # To the prompt, a child that has exited without doing its part is as good as dead.
            for rank in causes:
                if report.ranks[rank].state == "exited":
                    self._workers[0].jobs[self._job].relay.from_broker(PeerDied(rank))

    def _show_ending(self, job: Job, report: Diagnosis) -> None:
        """Each failure was shown when it happened."""

    def _stop_worlds_of(self, ranks: list[int], mode: StopMode) -> None:
        record = self._broker.scheduler.records[self._job]
        doomed = {record.ranks[rank].world for rank in ranks} - {0}
        for rank in record.ranks:  # The prompt has no way to reach what those have spawned. Parents come first.
            if rank.spawned_by is not None and record.ranks[rank.spawned_by].world in doomed:
                doomed.add(rank.world)
        for first in doomed & {world.first for world in record.worlds}:
            self._loop.call_soon(self._workers[0].jobs[self._job].stop_world, first, mode)
