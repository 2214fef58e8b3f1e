"""A rank's Python stacks, from its own answer or else as its worker read them."""

from tagwire_broker.diagnosis.report import Stack
from tagwire_common.protocol.messages import RankSnapshot
from tagwire_common.protocol.views import Frame, cited_frame


def stacks_of(snapshot: RankSnapshot | None) -> list[Stack]:
    """The main thread first."""
    if snapshot is None:
        return []
    if snapshot.view:
        threads = [(each.name, each.stack) for each in snapshot.view.threads]
    else:
        threads = [(f"thread {index}" if index else "MainThread", each) for index, each in enumerate(snapshot.stacks)]
    return [
        Stack(snapshot.rank, name, shown)
        for name, frames in threads
        if (shown := [frame for frame in frames if not _starts_a_thread(frame)])
    ]


def program_line(snapshot: RankSnapshot | None) -> Frame | None:
    return cited_frame(next((stack.frames for stack in stacks_of(snapshot)), [])[::-1])


def _starts_a_thread(frame: Frame) -> bool:
    return frame.file.endswith("/threading.py") and frame.function in ("_bootstrap", "_bootstrap_inner", "run")
