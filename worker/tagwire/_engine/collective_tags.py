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
    "spawn",
    "accept",
    "connect",
)
CODES = {name: code for code, name in enumerate(OPERATIONS)}
CODE_SHIFT = 22
INTER_ROOT = 1 << CODE_SHIFT - 1
"""On an inter-communicator each group has a rank 0, so the root is this plus its job rank, or plus PROC_NULL."""


def decode(tag: int) -> tuple[int, str, int | None, bool]:
    """The fields of a `Collective`."""
    code = (tag & (1 << NUMBER_SHIFT) - 1) >> CODE_SHIFT
    root, is_inter = (tag & INTER_ROOT - 1) - 1, bool(tag & INTER_ROOT)
    operation = OPERATIONS[code if code < len(OPERATIONS) else 0]
    return tag >> NUMBER_SHIFT, operation, root if root >= 0 or is_inter else None, is_inter
