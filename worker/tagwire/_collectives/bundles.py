"""Several payloads in one message, without copying them: their lengths, then each one, aligned for arrays."""

from array import array
from typing import Any

from tagwire._native import buffers

Payload = Any
"""Something with the buffer protocol, or a list of such whose bytes follow one another."""

ALIGNMENT = 64
LENGTH_BYTES = 8
PADDING = [bytes(length) for length in range(ALIGNMENT)]


def length_of(payload: Payload) -> int:
    if type(payload) is bytes:
        return len(payload)
    return buffers.buffer_of(payload, False).nbytes


def bundle(payloads: list[Payload]) -> Payload:
    if len(payloads) == 1:
        return payloads[0]
    lengths = [length_of(payload) for payload in payloads]
    pieces: list[Any] = [array("q", lengths).tobytes()]
    previous = len(lengths) * LENGTH_BYTES
    for index, payload in enumerate(payloads):
        pieces.append(PADDING[-previous & (ALIGNMENT - 1)])
        pieces += payload if isinstance(payload, list) else [payload]
        previous = lengths[index]
    return pieces


def unbundle(message: Payload, count: int) -> list[Payload]:
    if count == 1:
        return [message]
    view, payloads, offset = memoryview(message), [], count * LENGTH_BYTES
    for length in view[:offset].cast("q"):
        offset += -offset & (ALIGNMENT - 1)
        payloads.append(view[offset : offset + length])
        offset += length
    return payloads
