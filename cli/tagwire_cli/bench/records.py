"""What the command asks of the measuring ranks, and what they print, one JSON line each."""

from typing import Literal

from msgspec import Struct


class Plan(Struct, frozen=True):
    sizes: list[int]
    seconds: float
    """For each of a size's two measurements."""
    window: int


class Route(Struct, frozen=True, tag=True):
    """How the two ranks reach each other. It comes before any `Row`."""

    transport: Literal["shm", "zmq"]
    encrypted: bool
    oversubscribed: bool
    hosts: list[str]


class Row(Struct, frozen=True, tag=True):
    bytes: int
    latency_seconds: float
    bytes_per_second: float
    messages_per_second: float
    window: int
