"""What a world's fork server is told about each rank."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tagwire._rank.fork_server import Launch
from tagwire_common.protocol.control import JOIN_VARIABLE, World
from tagwire_common.protocol.messages import Prepare, Spawned
from tagwire_common.spec import Program, program_number
from tagwire_common.system import cpus
from tagwire_worker.context import Foreground
from tagwire_worker.launch import command, missing, scripts
from tagwire_worker.ranks.rank import Rank

_PAGERS = ("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER")


class Setting(NamedTuple):
    """Where a job runs on this worker."""

    folder: str = os.curdir
    pythons: Sequence[str] = ()
    """The interpreter for the ranks, if it is not ours, and then any whose environment that one extends."""

    @property
    def python(self) -> str:
        return [*self.pythons, sys.executable][0]


class Plan:
    def __init__(self, order: Prepare, world: World, setting: Setting, foreground: Foreground | None) -> None:
        self._order = order
        self._world = world
        self._setting = setting
        self._foreground = foreground
        self._options = options = order.spec.options
        sharing = max(foreground.ranks, world.crowd) if foreground else 0
        self._threads = cpus.threads_per_rank(options.cpus_per_rank, options.bind_to == "core", sharing)
        self._hash_seed = (foreground and foreground.hash_seed) or command.hash_seed_of(order.job)
        self.env = self._environment(options.env, self._threads)
        """The fork server's."""
        self._of_program: dict[int, Launch] = {}

    @property
    def template_env(self) -> dict[str, str]:
        """The same for all of a job's worlds, which differ only in how many threads their libraries may start."""
        return self._environment(self._options.env, 1)

    def launch(self, rank: Rank, listener_name: str) -> Launch:
        """Raises ValueError for a script that cannot run."""
        order, world_rank = self._order, rank.number - self._world.first
        number = program_number(order.programs, world_rank)
        if number not in self._of_program:
            program = order.programs[number]
            self._of_program[number] = self._common_launch(
                self._as_it_is_here(program, order.spawned) if order.spawned else program
            )
        common, appnum = self._of_program[number], order.spawned.appnums[number] if order.spawned else number
        numbers = command.rank_variables(
            rank.job, world_rank, self._world.size, rank.local_rank, len(order.ranks), appnum
        )
        variables = common.variables | numbers | {JOIN_VARIABLE: f"{listener_name}:{rank.key}"}
        return common._replace(variables=variables, stdin=self._stdin(rank), cpus=self._cpus(rank))

    def _environment(self, exports: dict[str, str], threads: int, inherit: list[str] | None = None) -> dict[str, str]:
        env = command.job_environment(exports, threads, self._hash_seed, inherit)
        for python in reversed(self._setting.pythons):
            env = command.activated(env, python)
        if bundle := self._order.spec.bundle:  # `_tagwire_site` reads these.
            env["TAGWIRE_JOB_FOLDER"] = os.path.realpath(self._setting.folder)
            env["TAGWIRE_JOB_PATH"] = "//".join(bundle.path)
        return env

    def _common_launch(self, program: Program) -> Launch:
        """What is the same for all ranks of a program."""
        env = self.env
        if program.env or program.inherit is not None:
            env = self._environment(self._options.env | program.env, self._threads, program.inherit)
        folder = os.path.join(self._setting.folder, program.cwd or "")
        if self._order.spawned and (why := missing.why_missing(program.argv, env, folder, self._setting.python)):
            raise ValueError(why)
        argv = command.command_line(program.argv, env, folder, self._setting.python)
        if os.path.isabs(folder) and (self._order.spawned or not self._foreground):
            env = env | {"PWD": os.path.normpath(folder)}
        if argv == program.argv and (why := scripts.why_unrunnable(argv, env, folder)):
            raise ValueError(why)
        terminal = self._foreground.terminal if self._foreground else self._options.terminal
        if terminal.stdout:
            env = env | {name: "cat" for name in _PAGERS if name not in self._options.env | program.env}
        return Launch(
            argv,
            {name: env.get(name) for name in env | self.env if env.get(name) != self.env.get(name)},
            folder,
            command.is_booted(argv) and command.can_be_forked(program, self.env, folder),
            terminals=(terminal.stdout, terminal.stderr),
            window=(terminal.rows, terminal.columns),
        )

    def _as_it_is_here(self, program: Program, spawned: Spawned) -> Program:
        """The job's folder and its Python have other paths on the worker of the rank that asked."""

        def moved(text: str) -> str:
            return text.replace(spawned.folder, os.path.realpath(self._setting.folder)) if spawned.folder else text

        first = self._setting.python if program.argv[0] == spawned.python else program.argv[0]
        argv, env = list(map(moved, [first, *program.argv[1:]])), {k: moved(v) for k, v in program.env.items()}
        return replace(program, argv=argv, env=env, cwd=program.cwd and moved(program.cwd))

    def _stdin(self, rank: Rank) -> str | None:
        if rank.number != self._options.stdin:
            return os.devnull
        if self._options.stdin_file is not None:
            return os.path.join(self._setting.folder, self._options.stdin_file)
        return None if self._foreground else os.devnull

    def _cpus(self, rank: Rank) -> tuple[int, ...]:
        if self._options.bind_to == "none":
            return ()
        order = cpus.binding_order()
        return tuple(order[(self._order.first_core + slot) % len(order)] for slot in rank.slots)
