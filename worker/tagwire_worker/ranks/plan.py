"""The orders that a job's keeper starts with."""

import os
from typing import TYPE_CHECKING

from tagwire.runtime.control import JOIN_VARIABLE
from tagwire_worker.messages import Prepare
from tagwire_worker.ranks import command, preloading
from tagwire_worker.ranks.rank import Rank

if TYPE_CHECKING:
    from tagwire._keeper import Launch, Plan


def make_plan(order: Prepare, ranks: list[Rank], door: str, env: dict[str, str], folder: str) -> "Plan":
    launches = [_launch(order, rank, door, env, folder) for rank in ranks]
    if not any(may_fork for *_, may_fork in launches):
        return [], launches
    modules = preloading.ENGINE + (preloading.NETWORK if order.listen else [])
    argv, _, start, _, _ = launches[0]
    alike = all(each[0] == argv and each[2] == start and each[4] for each in launches)
    if alike and len(launches) > 1:
        modules += preloading.libraries(os.path.join(start, argv[len(command.BOOT)]), env)
    return modules, launches


def _launch(order: Prepare, rank: Rank, door: str, env: dict[str, str], folder: str) -> "Launch":
    spec = order.spec
    number = spec.program_number(rank.number)
    program = spec.programs[number]
    variables = command.with_shim(program.env) if "PYTHONPATH" in program.env else dict(program.env)
    variables |= command.rank_variables(rank.job, rank.number, spec.size, rank.place, len(order.ranks), number)
    variables[JOIN_VARIABLE] = f"{door}:{rank.key}"
    folder = os.path.join(folder, program.cwd or "")
    argv = command.command_line(program.argv, env | variables, folder)
    rank.wrapped = argv[: len(command.BOOT)] != command.BOOT
    return argv, variables, folder, rank.number == 0, not rank.wrapped and command.can_be_forked(program, env, folder)
