"""Spans, steps and schedules. schedules.pyi documents them."""

cimport cython
from libc.stdint cimport INT64_MAX


@cython.final
cdef class Span:
    def __init__(self, int slot, int64_t start=0, int64_t stop=BLOCK, bint is_whole=False, int index=-1):
        self.slot, self.index, self.is_whole = slot, index, is_whole
        self.start = self.origin = start
        self.stop = self.limit = stop

    def __len__(self):
        return self.stop - self.start

    def between(self, int64_t start, int64_t stop):
        cdef Span part = Span(self.slot, start, stop, False, self.index)
        part.origin, part.limit = self.origin, self.limit
        return part

    def at(self, Span other not None):
        return self.between(other.start, other.stop)

    def like(self, Span other not None):
        return Span(self.slot, other.start, other.stop)

    def divided(self, count):
        cuts = [self.start + <object>len(self) * part // count for part in range(count + 1)]
        return [self.between(cuts[part], cuts[part + 1]) for part in range(count)]


NOTHING = Span(NOWHERE, 0, 0)


cdef bint continues(Span first, Span second) noexcept:
    if first.is_whole or second.is_whole:
        return False
    return first.slot == second.slot and first.origin == second.origin and first.stop == second.start


def join(spans):
    cdef Span span, part, joined
    cdef list runs = []
    for span in spans:
        for part in span.parts or (span,):
            if runs and continues(runs[-1], part):
                runs[-1] = part.between(runs[-1].start, part.stop)
            else:
                runs.append(part)
    if len(runs) < 2:
        return runs[0] if runs else NOTHING
    joined = Span(JOINED, 0, sum(map(len, runs)))
    joined.parts = tuple(runs)
    return joined


@cython.final
cdef class Step:
    def __init__(self, int kind, Span source=None, Span target=None, int peer=0, Span other=None):
        self.kind, self.source, self.target, self.peer, self.other = kind, source, target, peer, other


@cython.final
cdef class Schedule:
    def __init__(self, str operation):
        self.operation, self.steps, self.most = operation, [], INT64_MAX
