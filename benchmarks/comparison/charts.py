"""Draws the charts of docs/performance.md: `charts.py RESULTS FOLDER`. It needs matplotlib."""

import json
import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from tables import MEMORY_TARGET_MIB, size_text

INK, FAINT = "#24292f", "#6e7781"
STYLES = {
    "tagwire": {"color": "#0072b2", "marker": "o", "linewidth": 2.2, "zorder": 5},
    "tagwire native": {"color": "#56b4e9", "marker": "o", "linestyle": "--", "zorder": 4},
    "Open MPI": {"color": "#d55e00", "marker": "s"},
    "Open MPI TCP": {"color": "#d55e00", "marker": "s"},
    "MPICH": {"color": "#009e73", "marker": "^"},
    "pyzmq": {"color": "#8c8c8c", "marker": "v"},
    "pyzmq polling": {"color": "#cc79a7", "marker": "D"},
    "not encrypted": {"color": "#0072b2", "marker": "o"},
    "encrypted": {"color": "#d55e00", "marker": "s"},
}
mpl.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "tagwire",
        "font.family": "sans-serif",
        "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
        "font.size": 9,
        "text.color": INK,
        "axes.labelcolor": FAINT,
        "axes.edgecolor": "#d0d7de",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.grid": True,
        "grid.color": "#eaeef2",
        "xtick.color": FAINT,
        "ytick.color": FAINT,
        "lines.markersize": 3.5,
        "lines.linewidth": 1.4,
    }
)


def _in_units(units):
    def text(value, _position):
        scale, unit = next((each for each in units if value >= 0.999 * each[0]), units[-1])
        return f"{value / scale:g} {unit}"

    return FuncFormatter(text)


TIME = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
BANDWIDTH = [(1e9, "GB/s"), (1e6, "MB/s")]


def lines(axes, title, systems, units=None, convert=lambda _x, y: y):
    for system, style in STYLES.items():
        points = sorted((int(x), y) for x, y in systems.get(system, {}).items())
        if points:
            axes.plot([x for x, _ in points], [convert(x, y) for x, y in points], label=system, **style)
    axes.set(title=title, xscale="log")
    axes.xaxis.set_minor_locator(NullLocator())
    if units:
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 100 else (1, 2, 5), numticks=12))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(_in_units(units))


def panels(rows, columns):
    """On an opaque white card, which reads on a dark page too."""
    figure = Figure(figsize=(9, 0.5 + 2.8 * rows), layout="constrained", facecolor="white")
    figure.get_layout_engine().set(w_pad=0.12, h_pad=0.08)
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def by_size(section):
    figure, (left, right) = panels(1, 2)
    medians = section["medians"]
    lines(left, "Latency, one way (lower is better)", medians.get("latency", {}), TIME)
    lines(right, "Bandwidth (higher is better)", medians.get("bandwidth", {}), BANDWIDTH, lambda size, y: size / y)
    for axes in (left, right):
        sizes = [size for size in (8, 128, 1 << 12, 1 << 16, 1 << 20, 1 << 26) if size <= axes.get_xlim()[1]]
        axes.set_xticks(sizes, map(size_text, sizes))
        axes.set_xlabel("message size")
    return figure


def by_depth(section):
    figure, all_axes = panels(2, 2)
    cases = {
        "exact": "Unexpected, by source and tag",
        "posted": "Posted, round trip",
        "wildcard": "Unexpected, ANY_SOURCE",
        "first wildcard": "Unexpected, the first ANY_SOURCE",
    }
    for axes, (case, title) in zip(all_axes, cases.items(), strict=True):
        lines(axes, title, section["medians"].get(case, {}), TIME)
        axes.set_xticks([10**power for power in range(2, 7)], ["100", "1k", "10k", "100k", "1M"])
        axes.set_xlabel("queue depth")
    return figure


def _rank_axis(axes, cores):
    counts = [2, 4, 8, 16, 32, 64]
    axes.set_xticks(counts, map(str, counts))
    axes.set(xlabel="ranks", xlim=(1.7, 75))
    if cores < counts[-1]:
        axes.axvspan(cores * 1.3, 75, color="#bf8700", alpha=0.09, linewidth=0, label="oversubscribed")


def by_ranks(section):
    figure, all_axes = panels(2, 3)
    cases = ("barrier", "allreduce 8 B", "object allreduce", "alltoall 1 KiB", "bcast 1 MiB", "allreduce 1 MiB")
    for axes, case in zip(all_axes, cases, strict=True):
        lines(axes, case[0].upper() + case[1:], section["medians"].get(case, {}), TIME)
        _rank_axis(axes, section["cores"])
    return figure


def memory(section):
    figure, (left, right) = panels(1, 2)
    lines(left, "Peak resident memory of a rank", section["medians"].get("resident", {}))
    lines(right, "With shared pages divided among their users", section["medians"].get("proportional", {}))
    left.axhline(MEMORY_TARGET_MIB, color=INK, linestyle=":", linewidth=1, label="target")
    for axes in (left, right):
        _rank_axis(axes, section["cores"])
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.yaxis.set_major_formatter(_in_units([(1, "MiB")]))
    return figure


def main(results, folder):
    figures = {
        "shm": by_size(results["shm"]),
        "zmq": by_size(results["zmq"]),
        "encryption": by_size(results["encryption"]),
        "matching": by_depth(results["matching"]),
        "collectives": by_ranks(results["collectives"]),
        "memory": memory(results["collectives"]),
    }
    for name, figure in figures.items():
        handles, labels = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
        figure.savefig(folder / f"perf-{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
