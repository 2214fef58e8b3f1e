"""What a worker's jobs share."""

import os
from typing import TYPE_CHECKING, NamedTuple, Protocol

from tagwire_common.protocol.messages import FromWorker
from tagwire_common.session.ends import Uplink
from tagwire_common.spec import Terminal
from tagwire_common.system.cpus import machine_cores, usable_cores
from tagwire_common.system.loop import Loop
from tagwire_worker.host.network import Network
from tagwire_worker.launch.fork_server import ForkServerHandle
from tagwire_worker.slots import SlotTable

if TYPE_CHECKING:
    from tagwire_worker.folders.workspace import Workspaces
    from tagwire_worker.launch.adoptee import Adoptee


class Source(Protocol):
    def pause(self) -> None: ...

    def resume(self) -> None: ...


class Foreground(NamedTuple):
    """The worker is part of the command that a user started for one job, as under `run` and `join`.

    It has no other job to keep slots for, so it adds as many as that one spawns ranks.
    """

    ranks: int
    """How many divide this process's cores."""
    terminal: Terminal
    hash_seed: int = 0
    """Chosen ahead for a fork server that starts before the job has an id."""
    debugs: bool = False
    """The command itself gives the ranks that stop in the debugger a prompt."""


class WorkerContext:
    def __init__(
        self,
        loop: Loop,
        uplink: Uplink,
        network: Network,
        slots: int,
        *,
        foreground: Foreground | None = None,
        early_fork_server: ForkServerHandle | None = None,
    ) -> None:
        self.loop = loop
        self.uplink = uplink
        self.network = network
        self.slots = slots
        self.workspaces: Workspaces | None = None
        self.slot_table = SlotTable(slots)
        self.refused_connections = 0
        self.foreground = foreground
        self.adoptee: Adoptee | None = None
        self.busy_slots = 0
        self._early_fork_server = early_fork_server
        self._paused: set[Source] = set()

    def fork_server(self, env: dict[str, str], modules: list[str]) -> ForkServerHandle:
        """The one that was given a head start, if it was set up just so."""
        early, self._early_fork_server = self._early_fork_server, None
        setup = (env, modules, self.foreground is not None)
        return early if early is not None and early.setup == setup else ForkServerHandle(*setup)

    def is_oversubscribed(self, machine_slots: int) -> bool:
        """`machine_slots` are in use on all the workers that share this one's CPUs."""
        # The tasks of a scheduler each have a quota of their own. Standing workers side by side may well share one.
        shared_cores = len(os.sched_getaffinity(0)) if self.foreground else machine_cores()
        return self.busy_slots > usable_cores() or machine_slots > shared_cores

    def send(self, message: FromWorker) -> None:
        self.uplink.send(message)

    def pause_if_congested(self, source: Source) -> None:
        """Its writer then blocks, so output is neither lost nor hoarded."""
        if self.uplink.congested:
            source.pause()
            self._paused.add(source)

    def resume_output(self) -> None:
        while self._paused:
            self._paused.pop().resume()

    def count_refusal(self) -> None:
        self.refused_connections += 1
