"""Shows the figures: as a table that grows while they are measured, or as JSON at the end."""

import msgspec

from tagwire_cli.bench.records import Route, Row
from tagwire_cli.display.output import one_line, print_json, say
from tagwire_common.version import VERSION

_COLUMNS = "{:>10}  {:>12}  {:>16}  {:>12}"


def size_text(size: int) -> str:
    """Exact, so that the sizes on the two sides of a threshold look different."""
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift} {unit}"
    return f"{size} B"


def _figure(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


class Report:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._setting: dict[str, object] = {}
        self._rows: list[Row] = []

    def add(self, line: bytes, workers: list[str]) -> None:
        try:
            record = msgspec.json.decode(line, type=Route | Row)
        except msgspec.DecodeError:  # A site's start-up hook may print too.
            say(f"rank 0 printed: {one_line(line.decode(errors='replace').rstrip())}")
            return
        if isinstance(record, Route):
            self._setting = {"version": VERSION, **msgspec.structs.asdict(record), "workers": workers}
            text = _heading(record, workers)
        else:
            self._rows.append(record)
            figures = (record.latency_seconds * 1e6, record.bytes_per_second / 1e6, record.messages_per_second)
            text = _COLUMNS.format(size_text(record.bytes), *map(_figure, figures))
        if not self._as_json:
            print(text, flush=True)

    def finish(self) -> None:
        if self._as_json:
            print_json(self._setting | {"results": [msgspec.structs.asdict(row) for row in self._rows]})
        else:
            print("\nLatency is one way. Bandwidth and rate are of a one-way stream. The data arrived intact.")


def _heading(route: Route, workers: list[str]) -> str:
    if not workers:
        where = "on this machine"
    elif workers[0] == workers[1]:
        where = f"on worker {workers[0]}"
    else:
        where = f"on workers {workers[0]} and {workers[1]}" + " (one host)" * (route.hosts[0] == route.hosts[1])
    wire = f"ZeroMQ over TCP, {'encrypted' if route.encrypted else 'not encrypted'}"
    lines = [one_line(f"Two ranks {where}, through {'shared memory' if route.transport == 'shm' else wire}.")]
    if route.oversubscribed:
        lines.append(
            "Oversubscribed: with more ranks than cores on a machine, ranks sleep to wait, which adds latency."
        )
    return "\n".join([*lines, "", _COLUMNS.format("SIZE", "LATENCY (us)", "BANDWIDTH (MB/s)", "MESSAGES/s")])
