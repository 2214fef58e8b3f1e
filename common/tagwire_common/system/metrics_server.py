"""Serves a collector's /metrics, and /healthz, with prometheus-client's server and encoder."""

import socket
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from socketserver import TCPServer
from typing import Any, Self
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

MAX_CONNECTIONS = 64
IDLE_SECONDS = 10
_TEXT = (("Content-Type", "text/plain; charset=utf-8"),)


def buckets(bounds: Sequence[float], counts: list[int]) -> list[tuple[str, float]]:
    """Prometheus's cumulative buckets, from counts that end with the overflow."""
    return list(zip(_bucket_labels(tuple(bounds)), accumulate(counts), strict=True))


@cache
def _bucket_labels(bounds: tuple[float, ...]) -> list[str]:
    return [*map(floatToGoString, bounds), "+Inf"]


class MetricsServer:
    """Binds at once, and raises OSError if it cannot. Port 0 picks a free one."""

    def __init__(self, collector: Collector, host: str, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(collector)
        ProcessCollector(registry=registry)
        self._metrics = make_wsgi_app(registry)
        self._server = _Server(host.strip("[]"), port)
        self._server.set_app(self._route)
        self.port: int = self._server.server_address[1]
        # With no poll interval, an idle daemon stays asleep. `close` wakes this thread through the socket.
        threading.Thread(target=self._server.serve_forever, args=[None], name="tagwire-metrics", daemon=True).start()

    def close(self) -> None:
        if self._server.fileno() >= 0:
            self._server.socket.shutdown(socket.SHUT_RDWR)
            self._server.shutdown()
            self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _route(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        body: Iterable[bytes]
        if path == "/healthz" and method in ("GET", "HEAD"):
            respond("200 OK", [*_TEXT])
            body = [b"ok\n"]
        elif path == "/metrics":  # The library refuses HEAD. Its filter by `name[]` would find none of our metrics.
            body = self._metrics(
                request | {"REQUEST_METHOD": method.replace("HEAD", "GET"), "QUERY_STRING": ""}, respond
            )
        else:
            respond("404 Not Found", [*_TEXT])
            body = [b"This port serves GET /metrics and GET /healthz.\n"]
        return [] if method == "HEAD" else body


class _Handler(WSGIRequestHandler):
    timeout = IDLE_SECONDS

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingWSGIServer):
    """Anyone who can reach the port may connect, so this bounds the threads and descriptors that clients can hold."""

    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._connections: set[object] = set()
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        """The base class would ask a name server for the host's name, which can hold up a start for many seconds."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def get_request(self) -> Any:
        try:
            return super().get_request()
        except OSError:
            time.sleep(0.01)  # With no descriptor left, the loop would otherwise spin.
            raise

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self._connections.add(request)
        return len(self._connections) <= MAX_CONNECTIONS

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)
