"""The ranks that give PROC_NULL as a root on an inter-communicator. They say only that a rank of their group is it."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from tagwire_common.protocol.observations import CollectiveCall
from tagwire_common.protocol.views import NO_ROOT, Collective

Call = TypeVar("Call", Collective, CollectiveCall)


def agreeing(calls: Mapping[int, Call], group_of: Callable[[int], object]) -> dict[int, Call]:
    """For each such rank among the callers of one collective, another's call that its own agrees with, if any."""
    if all(call.root != NO_ROOT for call in calls.values()):
        return {}
    named = {
        (call.operation, call.root, group_of(caller), caller == call.root): call
        for caller, call in calls.items()
        if call.is_inter and call.root != NO_ROOT
    }
    return {
        rank: call
        for rank, own in calls.items()
        if own.root == NO_ROOT
        for (operation, root, group, is_root), call in named.items()
        if operation == own.operation and root != rank and (group == group_of(rank)) == is_root
    }
