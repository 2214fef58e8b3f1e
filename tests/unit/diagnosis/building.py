"""Builds snapshots by hand."""

from msgspec.structs import replace

from tagwire_broker.diagnosis import diagnose
from tagwire_common.protocol.messages import RankSnapshot
from tagwire_common.protocol.views import Collective, CommView, Envelope, Frame, RankView, Telemetry, ThreadView, Wait

HERE = Frame("/home/ada/solver.py", 12, "step", "comm.recv(left)")


def by_peer(counts=None):
    return dict(counts or {})


def receive(peer, tag=0, **fields):
    return Envelope("receive", fields.pop("context", 0), peer, tag, **fields)


def send(peer, tag=0, nbytes=1 << 20, protocol="rendezvous", **fields):
    return Envelope("send", fields.pop("context", 0), peer, tag, nbytes=nbytes, protocol=protocol, **fields)


def message(peer, tag=0, nbytes=24, protocol="eager", **fields):
    return Envelope("message", fields.pop("context", 0), peer, tag, nbytes=nbytes, protocol=protocol, **fields)


def part(peer, operation, number=1, root=None):
    return receive(peer, None, collective=Collective(number, operation, root))


def wait(*needs, call=None, mode="all", timed=False, serial=1, seconds=2.0, where=HERE):
    first = needs[0]
    call = call or (first.collective.operation if first.collective else first.kind.replace("receive", "recv"))
    return Wait(call, serial, mode, list(needs), timed, seconds, where)


def telemetry(sent=None, taken=None, *, counters=None, gauges=None, messages=None, matched=None, waiting=None):
    lists = map(by_peer, (messages, None, matched, sent, taken))
    return Telemetry(counters or {}, gauges or {}, {}, *lists, waiting)


def live(*waits, entered=(), sent=None, taken=None, counters=None, gauges=None, comms=(), **view):
    """A rank that answers. It has a thread for each of `waits`, in which None is a thread that computes."""
    waits = waits or (None,)
    needs = [need for each in waits if each for need in each.needs]
    threads = [
        ThreadView(f"Thread-{index}" if index else "MainThread", False, [HERE], each)
        for index, each in enumerate(waits)
    ]
    entered = list(entered) or list(dict.fromkeys(need.collective for need in needs if need.collective))
    fields = {
        "threads": threads,
        "comms": [CommView(0, "world", [], entered), *comms],
        "posted": [need for need in needs if need.kind == "receive"],
        "unexpected": [],
        "sends": [need for need in needs if need.kind == "send"],
        "awaited": [],
        "schedules": 0,
        "alarm_armed": False,
        "packets_sent": by_peer(sent),
        "packets_taken": by_peer(taken),
    }
    reading = telemetry(sent, taken, counters=counters, gauges=gauges, waiting=next(filter(None, waits), None))
    return RankSnapshot(0, "sleeping", pid=4242, joined=True, telemetry=reading, view=RankView(**fields | view))


def blocked(*needs, **fields):
    of_wait = {name: fields.pop(name) for name in ("call", "mode", "timed", "serial", "seconds") if name in fields}
    return live(wait(*needs, **of_wait), **fields)


def silent(process, stacks=(), holds_gil=False, **fields):
    reading = telemetry(**fields)
    return RankSnapshot(0, process, pid=4242, joined=True, telemetry=reading, stacks=list(stacks), holds_gil=holds_gil)


def exited(status=0, **fields):
    return replace(silent("exited", **fields), status=status)


def numbered(ranks):
    """Gives the snapshots their ranks, and the world its members. None is a rank whose worker did not answer."""
    found = []
    for number, snapshot in enumerate(ranks):
        if snapshot and snapshot.view:
            world, *others = snapshot.view.comms
            comms = [replace(world, members=list(range(len(ranks)))), *others]
            snapshot = replace(snapshot, view=replace(snapshot.view, comms=comms))
        if snapshot:
            found.append(replace(snapshot, rank=number))
    return found


def look(*ranks, before=None, **options):
    """Diagnoses a job that looked the same in both rounds, unless it looked like `before`."""
    return diagnose(len(ranks), numbered(ranks if before is None else before), numbered(ranks), **options)
