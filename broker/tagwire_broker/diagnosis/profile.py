"""Where a job's time went, by rank and by line, and who held it up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from tagwire_broker.diagnosis import holdups, words
from tagwire_broker.diagnosis.holdups import Holdup, Times
from tagwire_broker.diagnosis.report import LineProfile, Profile, ProfileHoldup, RankProfile
from tagwire_common.protocol.messages import RankExited, RankSnapshot
from tagwire_common.protocol.observations import Observations, Site
from tagwire_common.protocol.views import Frame

_NOTABLE_SHARE = 0.05
_START_UP_SECONDS = 0.1
"""Ranks differ by about this much in how long they take to start."""
_WORK_IN_A_CALL_SECONDS = 50e-6
"""Less computing than this before each call is the cost of the calls, and no work that could be shared out."""
_CLEARLY_MORE = 1.25
_MOST_SAMPLE_SCALE = 1.25
_BALANCED_SHARE = 0.2
_LISTED_CALLS = 3
_LISTED_LINES = 200
_LINES_OF_A_RANK = 10
_LINES_OF_ALL_RANKS = 2000
_LISTED_HOLDUPS = 3

Line = tuple[str, str]
"""A place such as "ring.py:12", and its source. That tells files of one name apart: folders differ among workers."""
ByLine = dict[Line, float]
_ELSEWHERE = "elsewhere", ""


def _line_of(where: Frame | None) -> Line:
    return (words.place(where), where.code) if where else _ELSEWHERE


class _Rank:
    def __init__(self, reading: RankSnapshot | RankExited) -> None:
        self.number = reading.rank
        self.telemetry = reading.telemetry
        self.times = holdups.times_of(reading)
        observed = reading.observations or Observations()
        self.sites = [site for site in observed.sites.values() if site.calls or site.waiting_ns]
        frames = [each.where for each in observed.samples] + [site.where for site in self.sites]
        self.frames = {_line_of(where): where for where in frames if where}
        samples: Counter[Line] = Counter()
        for each in observed.samples:
            samples[_line_of(each.where)] += each.microseconds
        # Time that was not sampled, as in the debugger, belongs to none of these lines.
        scale = min(self.times.computed / max(samples.total(), 1), _MOST_SAMPLE_SCALE / 1e6)
        self.computing: ByLine = {line: microseconds * scale for line, microseconds in samples.items()}
        self.calls: dict[Line, list[Site]] = defaultdict(list)
        for site in self.sites:
            self.calls[_line_of(site.where)].append(site)
        self.before_calls: ByLine = {
            line: sum(site.computing_ns for site in sites) / 1e9
            for line, sites in self.calls.items()
            if line != _ELSEWHERE
        }


def profile_of(readings: Mapping[int, RankSnapshot | RankExited], has_lines: bool) -> Profile | None:
    """From each rank's latest reading. Without `has_lines`, the job was not run with `--profile`."""
    ranks = {number: _Rank(readings[number]) for number in sorted(readings)}
    seconds = max((rank.times.seconds for rank in ranks.values()), default=0.0)
    if not seconds:
        return None
    found = [_describe(holdup, call, ranks, seconds) for holdup, call in _holdups(ranks, seconds)]
    lines = _lines(list(ranks.values()), _LISTED_LINES) if has_lines else []
    each = min(_LINES_OF_A_RANK, _LINES_OF_ALL_RANKS // len(ranks)) if has_lines else 0
    return Profile(
        found[0].message if found else _without_holdup(ranks, lines),
        seconds,
        found,
        [_rank_profile(rank, each) for rank in ranks.values()],
        lines,
        has_lines,
    )


def _holdups(ranks: dict[int, _Rank], seconds: float) -> list[tuple[Holdup, Line | None]]:
    """Each with the line of the call that it comes late to, if it is only slow there."""
    times = {number: rank.times for number, rank in ranks.items()}
    notable = _NOTABLE_SHARE * seconds + _START_UP_SECONDS
    overall = holdups.find(times, notable) or _last_to_end(times, notable)
    phases = _phases(ranks, times, seconds, notable)
    if overall is None:
        return phases
    tells_more = phases and (phases[0][0].gain > _CLEARLY_MORE * overall.gain or 1 < len(overall.ranks) <= len(phases))
    return phases if tells_more else [(overall, None)]


def _phases(
    ranks: dict[int, _Rank], times: dict[int, Times], seconds: float, notable: float
) -> list[tuple[Holdup, Line | None]]:
    """Ranks that are slow in different phases may compute equally long, and yet each keeps the others waiting."""
    waits, found = holdups.Waits(times, notable), dict[int, tuple[Holdup, Line | None]]()
    by_line: dict[Line, list[tuple[float, int]]] = defaultdict(list)
    for number, rank in ranks.items():
        for line, computed in rank.before_calls.items():
            by_line[line].append((computed, number))
    for line, entries in by_line.items():
        (longest, number), (following, _) = sorted([*entries, (0.0, -1)], reverse=True)[:2]
        lead = longest - following
        if lead < notable or lead < _WORK_IN_A_CALL_SECONDS * sum(site.calls for site in ranks[number].calls[line]):
            continue
        idle = min((seconds - own.computed for other, own in times.items() if other != number), default=0.0)
        gain, waiters = min(lead, idle), waits.waiting_for(number)
        if waiters and gain >= max(notable, found[number][0].gain if number in found else 0):
            found[number] = Holdup([number], sorted(waiters), gain), line
    return sorted(found.values(), key=lambda each: -each[0].gain)[:_LISTED_HOLDUPS]


def _last_to_end(times: dict[int, Times], notable: float) -> Holdup | None:
    """Nobody need wait in a call for a rank that is slow after the last message, but the job does."""
    ordered = sorted(times, key=lambda rank: -times[rank].computed)
    holdup = holdups.leaders(ordered, times, notable)
    if holdup is None or len(holdup.ranks) > 1:
        return None
    lead = times[ordered[0]].seconds - max(times[rank].seconds for rank in holdup.waiters)
    return Holdup(holdup.ranks, holdup.waiters, min(lead, holdup.gain)) if lead >= notable else None


def _describe(holdup: Holdup, late_to: Line | None, ranks: dict[int, _Rank], seconds: float) -> ProfileHoldup:
    slowest = ranks[max(holdup.ranks, key=lambda number: ranks[number].times.computed)]
    others = [rank for number, rank in ranks.items() if number not in holdup.ranks]
    line = _line_with_most_excess(slowest, others, lambda rank: rank.computing, holdup.gain)
    late_to = late_to or _line_with_most_excess(slowest, others, lambda rank: rank.before_calls, holdup.gain)
    several = len(holdup.ranks) > 1
    message = f"{words.ranks_that(holdup.ranks, 'holds', 'hold').capitalize()} up the rest"
    message += f" by computing at {line[0]}" if line else " by computing"
    if late_to and late_to != line:
        message += f"{',' * bool(line)} before the {slowest.calls[late_to][0].call} at {late_to[0]}"
    message += (
        f"; if {'they were' if several else 'it were'} as fast as the others, the job would take about "
        f"{words.duration(holdup.gain)} ({holdup.gain / seconds:.0%}) less"
    )
    where, call = (slowest.frames.get(each or _ELSEWHERE) for each in (line, late_to))
    return ProfileHoldup(holdup.ranks, holdup.waiters, holdup.gain, where or call, call, message)


def _line_with_most_excess(
    rank: _Rank, others: list[_Rank], seconds: Callable[[_Rank], ByLine], gain: float
) -> Line | None:
    """Over what the others usually spend there. A line that explains little of the gain is not named."""
    from statistics import median  # Every job ends with a profile, and few need this slow import.

    longest = sorted(seconds(rank).items(), key=lambda item: -item[1])[:_LISTED_LINES]
    excess = {line: own - median(seconds(other).get(line, 0.0) for other in others) for line, own in longest}
    line = max(excess, key=excess.__getitem__, default=None)
    return line if line and excess[line] >= gain / 10 else None


def _without_holdup(ranks: dict[int, _Rank], lines: list[LineProfile]) -> str:
    total = sum(rank.times.seconds for rank in ranks.values())
    waiting = sum(rank.times.waited for rank in ranks.values()) / total
    if waiting < _BALANCED_SHARE:
        top = max(lines, key=lambda line: line.computing_seconds, default=None)
        most = f", most of all at {top.place}" if top and top.computing_seconds else ""
        return f"No rank holds up the rest: {1 - waiting:.0%} of the time goes into computing{most}"
    top = max(lines, key=lambda line: line.waiting_seconds, default=None)
    most = f", most of all in {words.plural(top.calls, 'call')} of {top.call} at {top.place}" if top else ""
    return f"No one rank holds up the rest, but {waiting:.0%} of the time goes into waiting{most}"


def _rank_profile(rank: _Rank, listed_lines: int) -> RankProfile:
    seen, awaited = rank.telemetry, sorted(rank.times.waited_for.items(), key=lambda item: -item[1])
    received = sum(n for name, n in seen.counters.items() if name.startswith("bytes.received.")) if seen else 0
    return RankProfile(
        rank.number,
        rank.times.seconds,
        rank.times.computed,
        rank.times.waited,
        awaited[0][0] if awaited else None,
        sum(seen.messages_sent.values()) + sum(seen.accesses.values()) if seen else 0,
        sum(seen.bytes_sent.values()) + sum(seen.bytes_put.values()) if seen else 0,
        sum(seen.messages_matched.values()) if seen else 0,
        received + sum(seen.bytes_fetched.values()) if seen else 0,
        _lines([rank], listed_lines) if listed_lines else [],
    )


def _lines(ranks: list[_Rank], most: int) -> list[LineProfile]:
    users: dict[Line, list[_Rank]] = defaultdict(list)
    for rank in ranks:
        for line in rank.computing.keys() | rank.calls.keys():
            users[line].append(rank)
    found = [_line(line, each) for line, each in users.items()]
    return sorted(found, key=lambda line: (-line.computing_seconds - line.waiting_seconds, line.place))[:most]


def _names_of(sites: list[Site]) -> str:
    """A line that runs a C library makes many kinds of call, of which those that waited longest come first."""
    names = list(dict.fromkeys(site.call for site in sites if site.call))
    if len(names) <= _LISTED_CALLS:
        return ", ".join(names)
    names.sort(key=lambda name: -sum(site.waiting_ns for site in sites if site.call == name))
    return f"{', '.join(names[:_LISTED_CALLS])} and {len(names) - _LISTED_CALLS} more"


def _line(place: Line, ranks: list[_Rank]) -> LineProfile:
    sites = [site for rank in ranks for site in rank.calls.get(place, ())]
    where: Frame | None = ranks[0].frames.get(place)
    return LineProfile(
        place[0],
        where,
        [rank.number for rank in ranks],
        _names_of(sites),
        sum(site.calls for site in sites),
        sum(rank.computing.get(place, 0.0) for rank in ranks),
        sum(site.waiting_ns for site in sites) / 1e9,
        sum(site.sent_bytes for site in sites),
        sum(site.received_bytes for site in sites),
    )
