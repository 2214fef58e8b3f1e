"""Ends a job's processes on one worker: which signal each gets, and when. `StopMode` describes the steps."""

import signal
from collections.abc import Callable

from tagwire_common.protocol.control import PeersEnded
from tagwire_common.protocol.messages import StopMode, is_harder
from tagwire_common.system.loop import Loop, Timer
from tagwire_worker.host import procfs
from tagwire_worker.launch.processes import Processes
from tagwire_worker.ranks.rank import Rank

_SETTLE_SECONDS = 1.0
_INTERRUPT_SECONDS = 3.0
_TERMINATE_SECONDS = 0.7
_EXIT_SECONDS = 2.5  # So a failed job is over within three.
_WRITING_SECONDS = 1.0
_WRITING_BYTES = 1 << 20
_CHILDREN_SECONDS = 0.5  # Long enough for a `tee` to flush, or for multiprocessing's resource tracker to tidy up.
_CHILDREN_NAMED = 5
_LONGEST_COMMAND = 80


class Shutdown:
    def __init__(
        self, loop: Loop, ranks: list[Rank], processes: Processes, grace: float, say: Callable[[str], None]
    ) -> None:
        self.mode: StopMode | None = None
        self.signalled = False
        """From then on, a rank's end may be our doing."""
        self.checkpointing: list[Rank] = []
        self._loop = loop
        self._ranks = ranks
        self._processes = processes
        self._grace = grace
        self._say = say
        self._timers: list[Timer] = []
        self._exit_deadline = float("inf")
        self._packets_at_checkpoint: dict[Rank, int] = {}
        self._only_the_failed_are_spared = False
        self._awaits_children = False

    def begin(self, mode: StopMode) -> None:
        if not is_harder(mode, self.mode):
            return
        self.mode = mode
        self.signalled |= mode != "settle"
        match mode:
            case "checkpoint":
                self._offer_checkpoint()
            case "settle":
                self._exit_deadline = self._loop.time() + _EXIT_SECONDS
                self._later(_SETTLE_SECONDS, self.begin, "terminate")
            case "interrupt":
                self._signal_unfailed(signal.SIGINT)
                in_vain = all(procfs.ignores(rank.pid, signal.SIGINT) for rank in self._running())
                self._later(0 if in_vain else _INTERRUPT_SECONDS, self.begin, "terminate")
            case "terminate":
                self._signal_unfailed(signal.SIGTERM)
                for rank in self._running():
                    if rank.failed_by_itself and rank.connection:
                        rank.connection.send(PeersEnded())
                self._later(_TERMINATE_SECONDS, self._kill_unfailed)
            case "kill":
                self._processes.kill_all()
        self.review()

    def rank_failed(self, rank: Rank, seconds_ago: float) -> None:
        """It finishes its exit undisturbed, unless that hangs."""
        seconds = min(_EXIT_SECONDS - seconds_ago, self._exit_deadline - self._loop.time())
        self._later(seconds - _WRITING_SECONDS, self._watch_exit, rank, None, self._loop.time() + self._grace)

    def review(self) -> None:
        """Takes the next step if the ranks that it waited for have ended."""
        running = self._running()
        if self._only_the_failed_are_spared and not any(rank.failed_by_itself for rank in running):
            self.begin("kill")
        elif self.mode == "wind_down" and all(rank.exit for rank in self.checkpointing):
            # A rank that has heard nothing since cannot know of the stop. Any other may be saving its own part.
            if all(_packets_taken(rank) == self._packets_at_checkpoint.get(rank) for rank in running):
                self.begin("terminate")
        elif not self._awaits_children and not any(rank.started_code is None or rank.connected for rank in running):
            self._awaits_children = True
            self._later(_CHILDREN_SECONDS, self._await_children)

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()

    def _running(self) -> list[Rank]:
        return [rank for rank in self._ranks if rank.exit is None]

    def _later(self, seconds: float, step: Callable[..., None], *arguments: object) -> None:
        self._timers.append(self._loop.call_later(seconds, step, *arguments))

    def _offer_checkpoint(self) -> None:
        self._processes.read_reports()
        targets = {rank: rank.handling(signal.SIGTERM) for rank in self._running()}
        self.checkpointing = [rank for rank in targets if targets[rank]]
        self._packets_at_checkpoint = {rank: _packets_taken(rank) for rank in targets}
        if self.checkpointing:
            self._processes.signal(signal.SIGTERM, set().union(*targets.values()), relayed=True)
        self._later(self._grace, self._grace_is_over)

    def _grace_is_over(self) -> None:
        if self.mode in ("checkpoint", "wind_down"):
            if self.checkpointing:
                self._say(f"the grace of {self._grace:g} s is over, so the ranks are killed; --grace sets that time")
            self.begin("kill")

    def _signal_unfailed(self, number: int) -> None:
        spared = [rank for rank in self._running() if rank.failed_by_itself]
        targets: list[int | None] = [each for rank in self._ranks if rank not in spared for each in rank.groups()]
        self._processes.signal(number, targets if spared else [*targets, None])

    def _kill_unfailed(self) -> None:
        self._only_the_failed_are_spared = True
        self._signal_unfailed(signal.SIGKILL)
        self.review()

    def _watch_exit(self, rank: Rank, written_before: int | None, last_moment: float) -> None:
        """An exit that is busy writing a large file is not a hang, and has the job's grace."""
        if rank.exit is not None:
            return
        written = procfs.written_bytes(rank.pid)
        if written_before is None or (written - written_before >= _WRITING_BYTES and self._loop.time() < last_moment):
            self._later(_WRITING_SECONDS, self._watch_exit, rank, written, last_moment)
        else:
            if rank.reported_failure and rank.inspected:
                self._say(f"rank {rank.number} has failed and is still exiting, so it is killed")
            self._processes.signal(signal.SIGKILL, rank.groups())

    def _await_children(self) -> None:
        if any(rank.connected for rank in self._running()):  # One of them has joined meanwhile.
            self._awaits_children = False
        elif self.mode is not None:
            self.begin("kill")
        else:
            if (children := self._children()) and self._grace > _CHILDREN_SECONDS:
                self._say(f"the ranks have ended; waiting up to {self._grace:g} s (--grace) for {children}")
            self._later(self._grace - _CHILDREN_SECONDS, self._end_children)

    def _end_children(self) -> None:
        if any(rank.connected for rank in self._running()):
            self._awaits_children = False
        elif children := self._children():
            self._say(f"ending what the ranks left running: {children}")
            self._processes.signal(signal.SIGTERM, procfs.descendants(self._processes.fork_server_pid))
            self._later(_TERMINATE_SECONDS, self._processes.kill_all)

    def _children(self) -> str:
        pids = list(procfs.descendants(self._processes.fork_server_pid))
        named = [f"{procfs.command_line(pid)[:_LONGEST_COMMAND]!r} (process {pid})" for pid in pids[:_CHILDREN_NAMED]]
        return ", ".join(named) + (f" and {len(pids) - len(named)} more" if len(pids) > len(named) else "")


def _packets_taken(rank: Rank) -> int:
    return sum(rank.telemetry().packets_taken.values())
