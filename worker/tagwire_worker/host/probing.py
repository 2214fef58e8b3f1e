"""Tries whether a rank of another worker can be reached from here."""

import socket
import threading

from tagwire_common.protocol.messages import PROBE_SECONDS, Probe, Probed
from tagwire_worker.context import WorkerContext


def probe(context: WorkerContext, order: Probe) -> None:
    """On a thread, because a name server can take many seconds."""

    def connect() -> None:
        host, _, port = order.endpoint.removeprefix("tcp://").rpartition(":")
        try:
            socket.create_connection((host, int(port)), PROBE_SECONDS).close()
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or str(error)
        else:
            why = ""
        context.loop.call_soon_threadsafe(context.send, Probed(order.job, order.rank, why))

    threading.Thread(target=connect, name="tagwire-probe", daemon=True).start()
