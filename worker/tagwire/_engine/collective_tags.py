"""The tag of a collective's internal messages: its number, operation and root. Calls that disagree never match."""

from tagwire._native.headers import NUMBER_SHIFT as NUMBER_SHIFT

OPERATIONS = (
    "collective",
    "barrier",
    "bcast",
    "gather",
    "scatter",
    "allgather",
    "alltoall",
    "reduce",
    "allreduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "neighbor",
    "dup",
    "split",
    "create",
    "fence",
    "win_create",
    "win_free",
    "open",
    "close",
    "set_view",
    "set_size",
    "preallocate",
    "set_atomicity",
    "sync",
    "seek_shared",
    "read_all",
    "write_all",
    "read_ordered",
    "write_ordered",
    "merge",
)
CODES = {name: code for code, name in enumerate(OPERATIONS)}
CODE_SHIFT = 22


def decode(tag: int) -> tuple[int, str, int | None]:
    code = (tag & (1 << NUMBER_SHIFT) - 1) >> CODE_SHIFT
    root = (tag & (1 << CODE_SHIFT) - 1) - 1
    return tag >> NUMBER_SHIFT, OPERATIONS[code if code < len(OPERATIONS) else 0], None if root < 0 else root
