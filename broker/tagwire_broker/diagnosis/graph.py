"""The wait-for graph, and the searches on it that explanations need."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_broker.diagnosis.proof import DeadlockedSet
from tagwire_broker.diagnosis.report import Edge
from tagwire_common.protocol.views import Envelope

Arrows = Mapping[int, Iterable[int]]


def awaited(job: JobView, rank: Rank, need: Envelope) -> list[int]:
    """Whom an operation waits for. For a collective that is whoever has not joined it, not a neighbour in its tree."""
    if need.kind == "unknown":
        return []
    if need.collective and (absent := job.absent(need.context, need.collective)):
        return absent
    if need.peer is not None and need.kind != "agree":
        return [need.peer]
    members = job.members(need.context) if need.kind == "agree" else job.sources(need.context, rank.number)
    others = [number for number in members if number != rank.number]
    if need.kind == "agree":
        return [number for number in others if not job.ranks[number].is_voting(need.context)]
    return others or [rank.number]


def edges(job: JobView, deadlocked: DeadlockedSet) -> list[Edge]:
    found: dict[tuple[int, tuple[int, ...]], Edge] = {}
    for rank in job.ranks:
        for wait in rank.waits if rank.in_calls else rank.stalls:
            for need in wait.needs:
                peers = awaited(job, rank, need)
                one_will_do = (need.peer is None and need.kind != "agree") or (wait.mode == "any" and wait.needs[1:])
                hopeless = need in deadlocked.hopeless.get(rank.number, ())
                key = (rank.number, tuple(peers))
                if peers and (key not in found or (hopeless and not found[key].deadlocked)):
                    label = _label(need, wait.call)
                    found[key] = Edge(rank.number, peers, "any" if one_will_do else "all", label, hopeless)
    return list(found.values())


def _label(need: Envelope, call: str) -> str:
    if need.collective:
        return need.collective.operation
    if need.lock:
        return f"lock on rank {need.lock.target}"
    if need.kind in ("epoch", "port"):
        return words.tag(need)
    return call if need.kind in ("agree", "access", "exposure") else f"{need.kind} {words.tag(need)}"


def reachable(arrows: Arrows, start: int) -> dict[int, int]:
    """Every node that a path of at least one arrow leads to, nearest first, with the node before it."""
    before: dict[int, int] = {}
    frontier = deque([start])
    while frontier:
        node = frontier.popleft()
        for target in arrows.get(node, ()):
            if target not in before:
                before[target] = node
                frontier.append(target)
    return before


def reverse(arrows: Arrows) -> dict[int, list[int]]:
    turned: dict[int, list[int]] = {}
    for node, targets in arrows.items():
        for target in targets:
            turned.setdefault(target, []).append(node)
    return turned


def closed_sets(arrows: Arrows) -> list[list[int]]:
    """The smallest sets of nodes that no arrow leaves. Every other node merely waits behind one of them."""
    found = []
    turned = reverse(arrows)
    unexplained = set(arrows)
    while unexplained:
        node = min(unexplained)
        while True:
            ahead, behind = reachable(arrows, node), {node, *reachable(turned, node)}
            beyond = [target for target in ahead if target not in behind]
            if not beyond:
                break
            node = beyond[-1]
        found.append(sorted({node, *ahead}))
        unexplained -= behind
    return sorted(found)


def shortest_cycle(arrows: Arrows, start: int) -> list[int]:
    """Beginning with `start`, or empty if it lies on no cycle."""
    before = reachable(arrows, start)
    if start not in before:
        return []
    path = [before[start]]
    while path[-1] != start:
        path.append(before[path[-1]])
    return path[::-1]


def most_awaited(arrows: Arrows, candidates: Iterable[int]) -> dict[int, list[int]]:
    """Those of the candidates that are waited for, the most awaited first, each with all who wait behind it."""
    turned = reverse(arrows)
    waiters = {node: sorted(set(reachable(turned, node)) - {node}) for node in candidates if node in turned}
    counts = Counter({node: len(behind) for node, behind in waiters.items() if behind})
    return {node: waiters[node] for node, _ in counts.most_common()}
