"""Every collective on buffers beside its plain definition, for any team."""

from typing import NamedTuple

import numpy as np

from tagwire._native.arithmetic import Reduction
from tagwire._native.buffers import buffer_of
from tagwire._ops import collectives

ROOTED = ("bcast", "gather", "gatherv", "scatter", "scatterv", "reduce")
FORMS = (*ROOTED, "barrier", "allgather", "allgatherv", "alltoall", "alltoallv")
FORMS += ("allreduce", "reduce_scatter", "scan", "exscan")
ITEM_BYTES = 8


def compose(first, second):
    """Rows (a, b) stand for x -> ax + b. Composing them is associative, but their order matters."""
    return np.stack([first[:, 0] * second[:, 0], first[:, 1] * second[:, 0] + second[:, 1]], axis=1)


class Composition(Reduction):
    def __init__(self, name=None):
        """With a name, it passes for a kernel."""
        self.itemsize, self.name = ITEM_BYTES, name

    def combine(self, left, right, out):
        first, second = (np.frombuffer(each.copy(0, each.nbytes), "u4").reshape(-1, 2) for each in (left, right))
        out.copy_from(0, buffer_of(compose(first, second), False), 0, out.nbytes)


class Case(NamedTuple):
    form: str
    size: int
    items: int
    root: int = 0
    in_place: bool = False
    strided: bool = False
    is_predefined: bool = True
    seed: int = 0

    def prepare(self, team):
        """An execution for this rank, and a function that says whether it has given the right result."""
        return _Rank(self, team).prepare()

    def data(self, source, dest=0):
        varies = self.form.endswith("v") or self.form == "reduce_scatter"
        place = dest if self.form == "reduce_scatter" else source + dest
        count = self.items * (place % 3) // 2 if varies else self.items
        values = np.arange(2 * count, dtype="u4") + np.uint32(self.seed % 1000 + 1009 * source + 1000003 * dest)
        return (values * np.uint32(2654435761) | 1).reshape(-1, 2)

    def total(self, ranks, dest=0):
        total = self.data(0, dest)
        for source in range(1, ranks):
            total = compose(total, self.data(source, dest))
        return total


class _Rank:
    def __init__(self, case, team):
        self.case, self.team, self.checks = case, team, []

    def memory(self, before, after):
        """A buffer that holds `before` (or zeros), and must hold `after` in the end (or at least begin with it)."""
        array = np.zeros((len(after if before is None else before), 3 if self.case.strided else 2), "u4")[:, :2]
        array[:] = 0 if before is None else before
        self.checks.append((array, after))
        return buffer_of(array, True)

    def operand(self, values):
        return self.memory(values, values)

    def blocks(self, befores, afters):
        if self.case.form.endswith("v"):
            return [self.memory(before, after) for before, after in zip(befores, afters, strict=True)]
        filled = [after * 0 if before is None else before for before, after in zip(befores, afters, strict=True)]
        return self.memory(np.concatenate(filled), np.concatenate(afters))

    def prepare(self):
        execution = getattr(collectives, self.case.form)(self.team, *self.arguments())
        return execution, lambda: all((array[: len(after)] == after).all() for array, after in self.checks)

    def arguments(self):
        case, rank, ranks = self.case, self.team.rank, range(self.case.size)
        is_root = rank == case.root or case.form not in ROOTED
        in_place, own = case.in_place and is_root, case.data(rank)
        root = (case.root,) if case.form in ROOTED else ()
        reduction = Composition("compose" if case.is_predefined else None)
        match case.form.removesuffix("v"):
            case "barrier":
                return ()
            case "bcast":
                return self.memory(own if is_root else None, case.data(case.root)), *root
            case "gather" | "allgather":
                befores = [own if in_place and each == rank else None for each in ranks]
                recv = self.blocks(befores, [case.data(each) for each in ranks]) if is_root else None
                return None if in_place else self.operand(own), recv, *root
            case "scatter":
                dealt = [case.data(each) for each in ranks] if is_root else None
                return dealt and self.blocks(dealt, dealt), None if in_place else self.memory(None, own), *root
            case "alltoall":
                outgoing, incoming = (
                    [case.data(rank, each) for each in ranks],
                    [case.data(each, rank) for each in ranks],
                )
                recv = self.blocks(outgoing if in_place else [None] * case.size, incoming)
                return None if in_place else self.blocks(outgoing, outgoing), recv
            case "reduce_scatter":
                parts = [case.data(rank, each) for each in ranks]
                own, result = np.concatenate(parts), case.total(case.size, rank)
                extra = [part.nbytes for part in parts], reduction
            case "exscan" if not rank:
                result, extra = own * in_place, (reduction,)
            case form:
                result = case.total({"scan": rank + 1, "exscan": rank}.get(form, case.size)) if is_root else None
                extra = reduction, *root
        recv = self.memory(own if in_place else None, result) if is_root else None
        return None if in_place else self.operand(own), recv, *extra
