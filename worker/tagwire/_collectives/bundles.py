"""Several payloads in one message, without copying them: their lengths, then each one, aligned for arrays."""

from array import array
from collections.abc import Sequence
from typing import Any

from tagwire._collectives.schedule import scratch
from tagwire._native.buffers import buffer_of, slice_of

Payload = Any
"""Something with the buffer protocol, or a list of such whose bytes follow one another."""

_ALIGNMENT = 64
_PADDING = [bytes(length) for length in range(_ALIGNMENT)]
_LENGTH_BYTES = 8


def pieces_of(payload: Payload) -> list[memoryview]:
    pieces = [buffer_of(piece, False) for piece in (payload if isinstance(payload, list) else [payload])]
    return [slice_of(piece, 0, piece.nbytes) for piece in pieces if piece.nbytes]


def length_of(payload: Payload) -> int:
    if isinstance(payload, bytes):
        return len(payload)
    if isinstance(payload, list):
        return sum(buffer_of(piece, False).nbytes for piece in payload)
    return buffer_of(payload, False).nbytes


def joined(payload: Payload) -> memoryview:
    """A writable copy in one piece."""
    whole, offset = scratch(length_of(payload)), 0
    for piece in pieces_of(payload):
        whole[offset : offset + len(piece)] = piece
        offset += len(piece)
    return whole


def cut(pieces: Sequence[memoryview], span: slice) -> list[memoryview]:
    """The pieces that hold `span` of their joined bytes."""
    inside, offset = [], 0
    for piece in pieces:
        if offset < span.stop and offset + len(piece) > span.start:
            inside.append(piece[max(span.start - offset, 0) : span.stop - offset])
        offset += len(piece)
    return inside


def bundle(payloads: Sequence[Payload]) -> Payload:
    if len(payloads) == 1:
        return payloads[0]
    lengths = array("q", map(length_of, payloads))
    pieces: list[Any] = [lengths.tobytes()]
    previous = len(lengths) * _LENGTH_BYTES
    for payload, length in zip(payloads, lengths, strict=True):
        pieces.append(_PADDING[-previous % _ALIGNMENT])
        pieces += payload if isinstance(payload, list) else [payload]
        previous = length
    return pieces


def unbundle(message: memoryview, count: int) -> list[Payload]:
    if count == 1:
        return [message]
    payloads, offset = [], count * _LENGTH_BYTES
    for length in message[:offset].cast("q"):
        offset += -offset % _ALIGNMENT
        payloads.append(message[offset : offset + length])
        offset += length
    return payloads
