"""Starting further processes, and a spawned process's way back to its parents."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import error
from tagwire._ops import intercomms
from tagwire._progress.communicator import Communicator
from tagwire._rank import process
from tagwire.mpi import _info, _ports
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._info import Info
from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol.requests import Command, Spawn

Path = os.PathLike[Any] | str | bytes
Arguments = Sequence[Path] | None


def one(command: Path, args: Arguments, maxprocs: int, info: Info) -> list[Command]:
    return [_command(command, args, maxprocs, info, 0)]


def several(
    commands: Sequence[Path],
    args: Sequence[Arguments] | None,
    maxprocs: Sequence[int] | int | None,
    info: Sequence[Info] | Info,
) -> list[Command]:
    count = len(_listed(commands, "commands"))
    each_args = [None] * count if args is None else args
    each_count = [1 if maxprocs is None else maxprocs] * count if not hasattr(maxprocs, "__len__") else maxprocs
    each_info = [info] * count if isinstance(info, Info) else info
    columns: dict[str, Any] = {"args": each_args, "maxprocs": each_count, "info": each_info}
    for name, column in columns.items():
        if len(column) != count:
            raise ValueError(f"there are {count} commands, and {len(column)} items in {name}")
    return [_command(*fields) for fields in zip(commands, *columns.values(), range(count), strict=True)]


def spawn(
    comm: CommState, root: int, commands: Callable[[], list[Command]], errcodes: list[list[int]], name: str
) -> Communicator:
    """Only the root calls `commands`. `errcodes` is filled even if it raises."""

    def call() -> Spawn:
        wanted = commands()
        if not any(command.most for command in wanted):
            raise comm.error(c.ERR_ARG, "maxprocs is 0, so there is nothing to start")
        return Spawn(wanted, comm.members)

    answer = _ports.ask_together(comm, root, call, name, "spawn")
    errcodes[:] = [[c.SUCCESS] * got + [c.ERR_SPAWN] * (most - got) for got, most in answer.counts]
    _ports.raise_refusal(comm, answer)
    return _link(comm.core, answer.members, answer.members)


def to_parents() -> Communicator | None:
    world, parents = process.world(), process.config().parents
    return _link(world, parents, world.members) if parents else None


def _link(local: Communicator, remote: Sequence[int], children: Sequence[int]) -> Communicator:
    core = intercomms.between(local, remote, ("spawn", children[0]))
    which = f"ranks {children[0]}-{children[-1]}" if children[1:] else f"rank {children[0]}"
    core.name = f"the intercomm of spawned {which}"
    return core


def _command(command: Path, args: Arguments, maxprocs: int, info: Info, appnum: int) -> Command:
    hints, most = _info.hints_of(info), arguments.integer(maxprocs)
    if not 0 <= most <= MAX_RANKS:
        raise error(c.ERR_ARG, f"maxprocs is from 0 to {MAX_RANKS}, not {maxprocs}")
    argv = [os.fsdecode(word) for word in (command, *_listed(() if args is None else args, "args"))]
    folder = os.path.abspath(hints.get("wdir", os.curdir))
    argv[0] = _located(argv[0], hints.get("path", ""), folder)
    variables, inherit = _own_changes()
    for line in filter(None, f"{hints.get('env', '')}\n{hints.get('PMIX_ENVAR', '')}".splitlines()):
        name, has_value, value = line.partition("=")
        if not name or not (has_value or name in os.environ):
            raise error(c.ERR_INFO_VALUE, f"the info key env takes lines such as NAME=VALUE, and not {line!r}")
        variables[name] = value if has_value else os.environ[name]
    if any("\0" in text for text in (*argv, folder, *variables, *variables.values())):
        raise error(c.ERR_ARG, "a command, its arguments and its environment cannot hold a null character")
    hosts = [host.strip().partition(":")[0] for host in hints.get("host", "").split(",") if host.strip()]
    counts = _soft_counts(hints["soft"], most) if "soft" in hints else [most]
    return Command(
        argv, most, counts, folder, _number(hints.get("appnum", str(appnum)), "appnum"), variables, inherit, hosts
    )


def _listed(items: Sequence[Any], name: str) -> Sequence[Any]:
    if isinstance(items, str | bytes):
        raise TypeError(f"{name} is a sequence of strings, and not one string; write [{items!r}]")
    return items


def _located(command: str, search_path: str, folder: str) -> str:
    """The info key `path` comes first. A program in the working directory needs no `./`, as in other MPIs."""
    for place in [*filter(None, search_path.split(os.pathsep)), folder]:
        path = os.path.join(folder, place, command)
        if os.path.isfile(path) and (os.access(path, os.X_OK) or command.endswith(".py")):
            return path if os.sep not in command or place != folder else command
    return command


def _own_changes() -> tuple[dict[str, str], list[str] | None]:
    """Children get the job's environment. That of a process which runs alone is whatever its own is now."""
    at_launch = process.environment_at_launch()
    if at_launch is None:
        return {}, None
    changed = {name: value for name, value in os.environ.items() if at_launch.get(name) != value}
    return changed, None if at_launch.keys() <= os.environ.keys() else list(os.environ)


def _soft_counts(text: str, most: int) -> list[int]:
    """From items such as `4`, `2:8` and `2:16:2`, whose ranges include their ends."""
    counts: set[int] = set()
    for item in text.split(","):
        first, *rest = (_number(part, "soft") for part in item.split(":"))
        last, step = [*rest, first][0], [*rest[1:], 1][0]
        if len(rest) > 2 or not step:
            raise error(c.ERR_INFO_VALUE, f"the info key soft takes items such as 4, 2:8 or 2:16:2, not {item!r}")
        allowed = range(first, last + (1 if step > 0 else -1), step)
        counts.update(count for count in range(most + 1) if count in allowed)
    if not counts:
        raise error(c.ERR_INFO_VALUE, f"the info key soft, {text!r}, allows no number up to maxprocs, {most}")
    return sorted(counts, reverse=True)


def _number(text: str, key: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise error(c.ERR_INFO_VALUE, f"the info key {key} takes whole numbers, and not {text!r}") from None
