"""Spawns the workers of one executor."""

import os
import subprocess
import sys
from itertools import count, takewhile

from msgspec.structs import replace

from tagwire._ops import receives
from tagwire._rank import process
from tagwire.mpi import MPI
from tagwire.mpi._comm import spawning
from tagwire.mpi._comm.creation import child
from tagwire.mpi._comm.predefined import SELF
from tagwire.mpi.futures._options import Options
from tagwire.mpi.futures._ranks import Ranks
from tagwire.mpi.futures._workers import Workers
from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol.requests import Command

_SERVER = "tagwire.mpi.futures.server"
_pools = count()


class _Spawned(Ranks):
    def dismiss(self) -> None:
        super().dismiss()
        # The workers never vote, so the agreement ends once they all have exited.
        receives.decide(self._core, 0, "MPIPoolExecutor.shutdown")


def spawn_workers(options: Options) -> Workers:
    # Threads may start pools side by side, so they cannot all make a collective call on COMM_SELF.
    alone = child(MPI.Intracomm, SELF, process.world().derive([process.config().rank], ("pool", next(_pools))))
    return _Spawned(spawning.spawn(alone._live_(), 0, lambda: [_command(options)], [], "MPIPoolExecutor"))


def _command(options: Options) -> Command:
    size = options.max_workers or _default_size()
    hints = {} if options.max_workers else {"soft": f"1:{size}"}
    arguments = [*_interpreter_flags(), *options.python_args, "-m", _SERVER]
    python = options.python_exe or sys.executable
    info = MPI.Info.Create(hints | options.mpi_info)
    try:
        [command] = spawning.one(os.path.abspath(python) if os.sep in python else python, arguments, size, info)
    finally:
        info.Free()
    return replace(command, env=command.env | options.env)


def _default_size() -> int:
    """At most. The job gives fewer if other pools or jobs have taken the room."""
    return max(min(process.universe_size(), MAX_RANKS) - process.world().size, 1)


def _interpreter_flags() -> list[str]:
    """Flags that came from the environment reach workers that way. Spelt out, they would rule out the fork server."""
    given = takewhile(lambda word: word.startswith("-") and word not in ("-", "-c", "-m"), sys.orig_argv[1:])
    if set(given) <= {"-u", "-i", "-q"}:
        return []
    flags: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    # That passes on only the -X options that it knows.
    return flags + [f"-X{name}" if value is True else f"-X{name}={value}" for name, value in sys._xoptions.items()]
