"""Turns a fuzzer's bytes into choices, and into messages of the right shape with odd values in them."""

import math

import msgspec
from msgspec import inspect

_EDGES = (255, 4096, 65_536, 1 << 20, (1 << 31) - 1, 1 << 32, 1 << 62, (1 << 63) - 1, -1, -(1 << 63))
_FLOATS = (0.0, 0.5, -1.0, 1e-300, 1e300, math.inf, math.nan)
_WORDS = ("", "a", "0", "%", "'", '"', "\\", "\0", "=", "-m", "../x", "é\U0001f600", "0" * 64, "9" * 18, "x" * 600)
_DEEPEST = 6


class Choices:
    """Once the bytes are used up, every choice is the first."""

    def __init__(self, data, words=()):
        self._data = data
        self._at = 0
        self.words = [*words, *_WORDS]

    def __bool__(self):
        return self._at < len(self._data)

    def bytes(self, count):
        self._at += count
        return self._data[self._at - count : self._at]

    def below(self, count):
        return int.from_bytes(self.bytes(1 if count <= 256 else 2), "little") % count

    def pick(self, options):
        return options[self.below(len(options))]

    def number(self):
        """Mostly a small one, as those are what the receiver's state is made of."""
        choice = self.below(256)
        return choice % 8 if choice < 160 else choice - 160 if choice < 240 else _EDGES[choice % len(_EDGES)]

    def encoded(self, kind):
        """MessagePack for a value of `kind`, which may then be damaged, or else any bytes."""
        how = self.below(8)
        if how == 7:
            return self.bytes(self.below(256))
        data = bytearray(msgspec.msgpack.encode(self._value(kind, 0)))
        if how == 6:
            start = self.below(len(data))
            data[start : start + self.below(4)] = self.bytes(self.below(4))
        return bytes(data)

    def _value(self, kind, depth):
        def some():
            return range(self.below(3) if depth < _DEEPEST else 0)

        def part(of):
            return self._value(of, depth + 1)

        match kind:
            case inspect.Metadata():
                return self._value(kind.type, depth)
            case inspect.UnionType():
                return part(self.pick(kind.types))
            case inspect.StructType():
                fields = {f.encode_name: part(f.type) for f in kind.fields if f.required or self.below(2)}
                return fields | ({kind.tag_field: kind.tag} if kind.tag_field else {})
            case inspect.ListType() | inspect.VarTupleType():
                return [part(kind.item_type) for _ in some()]
            case inspect.TupleType():
                return [part(item) for item in kind.item_types]
            case inspect.DictType():
                return {part(kind.key_type): part(kind.value_type) for _ in some()}
            case inspect.LiteralType():
                return self.pick(kind.values)
            case inspect.IntType():
                return self.pick([self.number(), self.number(), (1 << 64) - 1])
            case inspect.FloatType():
                return self.pick(_FLOATS)
            case inspect.BoolType():
                return bool(self.below(2))
            case inspect.StrType():
                return self.pick(self.words)
            case inspect.BytesType():
                return self.bytes(self.below(32))
        return None
