"""What a job's keeper is told about each rank."""

import os
from typing import TYPE_CHECKING

from tagwire.runtime.control import JOIN_VARIABLE
from tagwire_worker.messages import Prepare
from tagwire_worker.ranks import command
from tagwire_worker.ranks.rank import Rank

if TYPE_CHECKING:
    from tagwire._keeper import Launch


def launch_of(order: Prepare, rank: Rank, door: str, env: dict[str, str], folder: str) -> "Launch":
    spec = order.spec
    number = spec.program_number(rank.number)
    program = spec.programs[number]
    variables = command.with_shim(program.env) if "PYTHONPATH" in program.env else dict(program.env)
    variables |= command.rank_variables(rank.job, rank.number, spec.size, rank.place, len(order.ranks), number)
    variables[JOIN_VARIABLE] = f"{door}:{rank.key}"
    folder = os.path.join(folder, program.cwd or "")
    argv = command.command_line(program.argv, env | variables, folder)
    rank.wrapped = not command.is_the_rank(argv)
    return argv, variables, folder, rank.number == 0, not rank.wrapped and command.can_be_forked(program, env, folder)
