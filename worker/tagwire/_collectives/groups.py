"""Making communicators from a communicator."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from tagwire._collectives.call import Call
from tagwire._collectives.objects import DEFAULT
from tagwire._collectives.patterns import share_payloads
from tagwire._collectives.schedule import Schedule

if TYPE_CHECKING:
    from tagwire.runtime.channel import Channel


def dup(channel: Channel) -> Channel:
    return channel.derive(channel.members, channel.begin_collective("dup"))


def split(channel: Channel, color: Hashable | None, key: float) -> Schedule[Channel | None]:
    """The ranks of equal `color`, ordered by `key` and then by rank. None for a rank whose color is None."""
    own = DEFAULT.pack((color, key))
    if DEFAULT.copy(own) != (color, key):
        raise ValueError(
            f"rank {channel.rank}: split needs a color and key that equal their copies: {color!r}, {key!r}"
        )
    call = Call(channel, "split")
    choices = [DEFAULT.copy(payload) for payload in (yield from share_payloads(call, own))]
    if color is None:
        return None
    alike = sorted((its_key, rank) for rank, (its_color, its_key) in enumerate(choices) if its_color == color)
    return channel.derive([channel.members[rank] for _, rank in alike], call.tag)
