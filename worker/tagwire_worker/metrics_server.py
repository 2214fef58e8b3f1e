"""Serves a collector's /metrics, and /healthz, from threads of its own."""

import gzip
import socket
import sys
import threading
from collections.abc import Sequence
from functools import lru_cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import accumulate
from socketserver import ThreadingTCPServer
from typing import Any, Self

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import gzip_accepted
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

MAX_CONNECTIONS = 64
IDLE_SECONDS = 10
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def buckets(bounds: Sequence[float], counts: list[int]) -> list[tuple[str, float]]:
    """Prometheus's cumulative buckets, from counts that end with the overflow."""
    return list(zip(_bucket_labels(tuple(bounds)), accumulate(counts), strict=True))


@lru_cache
def _bucket_labels(bounds: tuple[float, ...]) -> list[str]:
    return [*map(floatToGoString, bounds), "+Inf"]


def exposition(registry: CollectorRegistry) -> bytes:
    """The text format. The library's encoder checks and escapes every label each time, on the ranks' cores."""
    lines = []
    for family in registry.collect():
        name = f"{family.name}_total" if family.type == "counter" else family.name
        lines.append(f"# HELP {name} {family.documentation}\n# TYPE {name} {family.type}\n")
        lines += [f"{_series(each.name, *each.labels.items())} {float(each.value)}\n" for each in family.samples]
    return "".join(lines).encode(errors="replace")


@lru_cache(maxsize=1 << 16)
def _series(name: str, *labels: tuple[str, str]) -> str:
    listed = ",".join(f'{label}="{value.translate(_ESCAPES)}"' for label, value in sorted(labels))
    return f"{name}{{{listed}}}" if labels else name


class MetricsServer:
    """Binds at once, and raises OSError if it cannot. Port 0 picks a free one."""

    def __init__(self, collector: Collector, host: str, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(collector)
        ProcessCollector(registry=registry)
        self._server = _Server(host.strip("[]"), port, registry)
        self.port: int = self._server.server_address[1]
        threading.Thread(target=self._server.accept_until_closed, name="tagwire-metrics", daemon=True).start()

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingTCPServer):
    """The port is open to anyone who can reach it, so what a client can hold is bounded."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, registry: CollectorRegistry) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.registry = registry
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        self._closed = threading.Event()
        super().__init__((host, port), _Handler)

    def accept_until_closed(self) -> None:
        # serve_forever would wake an idle daemon twice a second, and delay its exit.
        with self:
            while not self._closed.is_set():
                try:
                    connection, address = self.get_request()
                except OSError:
                    self._closed.wait(0.1)  # Out of descriptors, or closed.
                    continue
                if self._places.acquire(blocking=False):
                    self.process_request(connection, address)
                else:
                    connection.close()

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def close(self) -> None:
        if not self._closed.is_set():
            self.socket.shutdown(socket.SHUT_RDWR)
            self._closed.set()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = IDLE_SECONDS

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(HTTPStatus.OK, exposition(self.server.registry), _TEXT_FORMAT)
        elif path == "/healthz":
            self._answer(HTTPStatus.OK, b"ok\n")
        else:
            self._answer(HTTPStatus.NOT_FOUND, b"This port serves /metrics and /healthz.\n")

    do_HEAD = do_GET

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if len(body) > 1024 and gzip_accepted(self.headers.get("Accept-Encoding", "")):
            body = gzip.compress(body, compresslevel=1)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
