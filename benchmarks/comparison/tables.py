"""Writes the tables of the manual's pages on performance, each between `<!-- NAME -->` and `<!-- end -->`."""

import re
import statistics
from dataclasses import dataclass

LEVEL = 1.15
"""Figures closer than this differ by less than runs on a small virtual machine do."""
MEMORY_TARGET_MIB = 60
TIMES = "\N{MULTIPLICATION SIGN}"


def number(value):
    return f"{float(f'{value:.3g}'):,.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def size_text(size):
    size = int(size)
    return f"{size >> 20} MiB" if size >= 1 << 20 else f"{size >> 10} KiB" if size >= 1 << 10 else f"{size} B"


def time_text(seconds, _point=None):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{number(seconds * scale)} {unit}"


def verdict(ours, theirs, words=("faster", "slower")):
    """Of two costs, the smaller being the better."""
    if max(ours, theirs) < LEVEL * min(ours, theirs):
        return "level"
    ratio = max(ours, theirs) / min(ours, theirs)
    factor = f"{ratio:.1f}" if ratio < 10 else f"{float(f'{ratio:.2g}'):,.0f}"
    return f"{factor}{TIMES} {words[0]}" if ours < theirs else f"**{factor}{TIMES} {words[1]}**"


def markdown(headings, rows, text_columns=0):
    rule = ["---", *["--:"] * (len(headings) - 1 - text_columns), *["---"] * text_columns]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


@dataclass
class Row:
    label: str
    point: str
    costs: dict
    """By system."""
    show: object = time_text

    def cell(self, system):
        return self.show(self.costs[system], self.point) if system in self.costs else "no result"

    def against(self, ours, peers, words=("faster", "slower")):
        theirs = [self.costs[peer] for peer in peers if peer in self.costs]
        return verdict(self.costs[ours], min(theirs), words) if theirs and ours in self.costs else ""


def rows_of(section, case, label=str, show=time_text):
    systems = section["medians"].get(case, {})
    points = dict.fromkeys(point for figures in systems.values() for point in figures)
    return [
        Row(label(point), point, {name: figures[point] for name, figures in systems.items() if point in figures}, show)
        for point in points
    ]


def comparison(heading, rows, systems, yardsticks, words=("faster", "slower")):
    """`yardsticks` gives each last column's heading, and the peers of which the best is set against `systems[0]`."""
    body = [
        [row.label, *map(row.cell, systems), *(row.against(systems[0], peers, words) for peers in yardsticks.values())]
        for row in rows
    ]
    return markdown([heading, *systems, *yardsticks], body)


MPIS = ["Open MPI", "MPICH"]
AGAINST_MPIS = {"Against the better MPI": MPIS}
AGAINST_TCP = {"Against Open MPI": ["Open MPI TCP"], "Against the better pyzmq": ["pyzmq", "pyzmq polling"]}


def _bandwidth(seconds, size):
    return f"{number(int(size) / seconds / 1e6)} MB/s"


def _rate(seconds, _point):
    return f"{number(1e-6 / seconds)} M/s"


def _pair_rows(section):
    return {
        "Latency": rows_of(section, "latency", size_text),
        "Bandwidth": rows_of(section, "bandwidth", size_text, _bandwidth),
        "Stream": rows_of(section, "stream", show=_rate),
        "Object latency": rows_of(section, "object"),
    }


def _matching_rows(section):
    cases = {
        "Unexpected, by source and tag": "exact",
        "Unexpected, `ANY_SOURCE`": "wildcard",
        "Unexpected, the first `ANY_SOURCE`": "first wildcard",
        "Posted, round trip": "posted",
    }
    return {title: rows_of(section, case, lambda depth: f"{int(depth):,} deep") for title, case in cases.items()}


def _ranks_label(section):
    return lambda ranks: f"{ranks} ranks" + " (oversubscribed)" * (int(ranks) > section["cores"])


def _collective_rows(section):
    cases = ("barrier", "allreduce 8 B", "object allreduce", "allreduce 1 MiB", "bcast 1 MiB", "alltoall 1 KiB")
    return {case[0].upper() + case[1:]: rows_of(section, case, _ranks_label(section)) for case in cases}


def _pool_rows(section):
    return {f"{case} worker{'s' * (case != '1')}": rows_of(section, case) for case in section["medians"]}


def _each(groups, systems, yardsticks):
    return "\n\n".join(comparison(title, rows, systems, yardsticks) for title, rows in groups.items())


def _memory(section):
    def show(mebibytes, _point):
        return f"{mebibytes:.0f} MiB"

    cases = {"Peak resident": "resident", "Proportional": "proportional"}
    groups = {title: rows_of(section, case, _ranks_label(section), show) for title, case in cases.items()}
    largest = max(row.costs.get("tagwire", 0) for row in groups["Peak resident"])
    met = "meets" if largest < MEMORY_TARGET_MIB else "**misses**"
    parts = [
        comparison(title, rows, ["tagwire", *MPIS], AGAINST_MPIS, ("less", "more")) for title, rows in groups.items()
    ]
    return "\n\n".join([f"tagwire {met} its target of under {MEMORY_TARGET_MIB} MiB resident in each rank.", *parts])


def _start_rows(section):
    return rows_of(section, "start", _ranks_label(section))


def _overheads(section):
    starts = _start_rows(section)
    idle = rows_of(section, "idle", show=lambda share, _point: f"{share:.1%}")
    systems = ["tagwire", *MPIS]
    return "\n\n".join(
        [comparison("Start to exit", starts, systems, AGAINST_MPIS), comparison("CPU of a rank", idle, systems, {})]
    )


def _encryption(section):
    groups = {title: rows for title, rows in _pair_rows(section).items() if rows}
    return _each(groups, ["encrypted", "not encrypted"], {"Encrypted is": ["not encrypted"]})


def _levels(section):
    def label(point):
        name, _, size = point.partition(", ")
        return f"`{name}`, {size_text(size)}"

    groups = {f"{ranks} ranks on {workers} workers": f"{ranks} ranks" for ranks, workers in ((8, 2), (16, 4))}
    rows = {title: rows_of(section, case, label) for title, case in groups.items()}
    return _each(rows, ["two levels", "one level"], {"Two levels are": ["one level"]})


def _application_rows(section):
    cases = {"start to exit": "From start to exit", "solving": "Solving", "communicating": "Of that, in MPI's calls"}
    return [row for case, title in cases.items() for row in rows_of(section, case, lambda _, title=title: title)]


def _scoreboard(results):
    """Counts every row, so that nobody chooses which losses to show."""
    areas = [
        ("Shared memory", "the better MPI", _pair_rows(results["shm"]), MPIS),
        ("ZeroMQ", "Open MPI on TCP", _pair_rows(results["zmq"]), ["Open MPI TCP"]),
        ("ZeroMQ", "the better pyzmq", _pair_rows(results["zmq"]), ["pyzmq", "pyzmq polling"]),
        ("Matching", "the better MPI", _matching_rows(results["matching"]), MPIS),
        ("Collectives", "the better MPI", _collective_rows(results["collectives"]), MPIS),
        ("Start-up", "the better MPI", {"Start to exit": _start_rows(results["overheads"])}, MPIS),
    ]
    body = []
    for area, name, groups, peers in areas:
        ranked = sorted(
            (row.costs["tagwire"] / min(theirs), f"{row.against('tagwire', peers)}: {title}, {row.label}")
            for title, rows in groups.items()
            for row in rows
            if "tagwire" in row.costs and (theirs := [row.costs[peer] for peer in peers if peer in row.costs])
        )
        wins = [text for ratio, text in ranked if ratio <= 1 / LEVEL]
        losses = [text for ratio, text in ranked if ratio >= LEVEL]
        counts = (len(wins), len(ranked) - len(wins) - len(losses), len(losses))
        extremes = (wins[0] if wins else "none", losses[-1] if losses else "none")
        body.append([f"{area}, against {name}", *map(str, counts), *extremes])
    return markdown(["Cases", "Faster", "Level", "Slower", "Largest win", "Largest loss"], body, text_columns=2)


CALL_GROUPS = {
    "transfers": "Point to point, by size and specification",
    "modes": "Point to point, by mode and completion",
    "partitioned": "Partitioned requests",
    "constructors": "Making datatypes",
    "collectives": "Collectives",
    "communicators": "Making communicators",
    "faults": "Fault tolerance",
    "intercomms": "Inter-communicators",
    "sessions": "Sessions",
    "local": "Calls that send nothing",
    "accesses": "One-sided accesses",
    "epochs": "Synchronizing windows",
    "windows": "Making and querying windows",
    "sync": "`mpi4py.util.sync`",
    "file_accesses": "Reading and writing files",
    "file_views": "Files through views with gaps",
    "files": "Opening and managing files",
}
"""The titles of the groups. Any other is shown under its name."""


def _call_rows(section):
    groups = [group for group in CALL_GROUPS | section["medians"] if group in section["medians"]]
    return {CALL_GROUPS.get(group, group.capitalize()): rows_of(section, group, "`{}`".format) for group in groups}


def _ratio(row):
    """Of tagwire's time to the better MPI's, or None if either is missing."""
    theirs = [row.costs[peer] for peer in MPIS if peer in row.costs]
    return row.costs["tagwire"] / min(theirs) if theirs and "tagwire" in row.costs else None


def call_report(section):
    """For a terminal: every call with its ratio, the worst last, and then the summary."""
    rows = sorted((row for each in _call_rows(section).values() for row in each), key=lambda row: _ratio(row) or 1e9)
    systems = ["tagwire", *MPIS]
    lines = [["Ratio", *systems, "Call"]]
    lines += [[number(ratio) if (ratio := _ratio(row)) else "", *map(row.cell, systems), row.point] for row in rows]
    table = "\n".join("".join(f"{cell:>10}" for cell in cells) + f"  {label}" for *cells, label in lines)
    return f"{table}\n\n{_call_summary(section)}"


def _call_summary(section):
    body = []
    groups = _call_rows(section)
    for title, rows in (groups | {"All": [row for each in groups.values() for row in each]}).items():
        ratios = [ratio for row in rows if (ratio := _ratio(row))]
        if not ratios:
            continue
        figures = statistics.geometric_mean(ratios), min(ratios), max(ratios)
        body.append([title, str(len(ratios)), *map(number, figures), str(sum(ratio > 1.5 for ratio in ratios))])
    return markdown(["Calls", "Cases", "Geometric mean", "Best", "Worst", "Over 1.5"], body)


def _conditions(results):
    settings = {}
    for name, section in results.items():
        settings.setdefault(f"{section['machine']}; rounds: {section['rounds']}", []).append(name)
    lines = [
        f"- Machine{f' for {each}' * (len(settings) > 1)}: {setting}."
        for setting, each in ((setting, ", ".join(names)) for setting, names in settings.items())
    ]
    for name, section in results.items():
        if section["problems"]:
            problems = "; ".join(f"{job}: {problem}" for job, problem in section["problems"].items())
            lines.append(f"- Jobs of `{name}` that did not finish: {problems}.")
    return "\n".join(lines)


def pages(results):
    """The generated blocks of each page in docs/, by the name in their marker."""
    ours, application = ["tagwire", "tagwire native"], _application_rows(results["application"])
    return {
        "performance.md": {
            "scoreboard": _scoreboard(results),
            "application": _each({"Two ranks": application}, ["tagwire", *MPIS], AGAINST_MPIS),
            "calls": _call_summary(results["calls"]),
            "conditions": _conditions(results),
        },
        "performance-calls.md": {"calls": _each(_call_rows(results["calls"]), ["tagwire", *MPIS], AGAINST_MPIS)},
        "performance-tables.md": {
            "shm": _each(_pair_rows(results["shm"]), [*ours, *MPIS], AGAINST_MPIS),
            "zmq": _each(_pair_rows(results["zmq"]), [*ours, "Open MPI TCP", "pyzmq", "pyzmq polling"], AGAINST_TCP),
            "matching": _each(_matching_rows(results["matching"]), ["tagwire", *MPIS], AGAINST_MPIS),
            "collectives": _each(_collective_rows(results["collectives"]), ["tagwire", *MPIS], AGAINST_MPIS),
            "levels": _levels(results["levels"]),
            "encryption": _encryption(results["encryption"]),
            "memory": _memory(results["collectives"]),
            "overheads": _overheads(results["overheads"]),
            "pools": _each(_pool_rows(results["pools"]), ["tagwire", *MPIS], AGAINST_MPIS),
        },
    }


def fill(page, blocks):
    for name, text in blocks.items():
        found = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if found is None:
            raise ValueError(f"the page has no <!-- {name} --> followed by <!-- end -->")
        page = f"{page[: found.start(1)]}\n{text}\n\n{page[found.end(1) :]}"
    return page
