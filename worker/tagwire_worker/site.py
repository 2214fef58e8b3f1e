"""What a worker's jobs share."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

from tagwire_worker.addresses import Network
from tagwire_worker.link.ends import Uplink
from tagwire_worker.loop import Loop
from tagwire_worker.messages import FromWorker
from tagwire_worker.ranks.keeper import Keeper
from tagwire_worker.slots import SlotLedger
from tagwire_worker.spec import Terminal

if TYPE_CHECKING:
    from tagwire_worker.folders import JobFolders


class Source(Protocol):
    def pause(self) -> None: ...

    def resume(self) -> None: ...


class Foreground(NamedTuple):
    """The worker is part of the command that a user started for one job, as under `run` and `join`."""

    ranks: int
    """How many divide this process's cores."""
    terminal: Terminal
    hash_seed: int = 0
    """Chosen ahead for a keeper that starts before the job has an id."""


class Site:
    def __init__(
        self,
        loop: Loop,
        uplink: Uplink,
        network: Network,
        slots: int,
        *,
        folders: "JobFolders | None" = None,
        foreground: Foreground | None = None,
        early_keeper: Keeper | None = None,
    ) -> None:
        self.loop = loop
        self.uplink = uplink
        self.network = network
        self.slots = slots
        self.folders = folders
        self.ledger = SlotLedger(slots)
        self.refused_connections = 0
        self.foreground = foreground
        self.busy_slots = 0
        self._early_keeper = early_keeper
        self._paused: set[Source] = set()

    def keeper(self, env: dict[str, str], modules: list[str]) -> Keeper:
        """The one that was given a head start, if it was set up just so."""
        early, self._early_keeper = self._early_keeper, None
        setup = (env, modules, self.foreground is not None)
        return early if early is not None and early.setup == setup else Keeper(*setup)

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
