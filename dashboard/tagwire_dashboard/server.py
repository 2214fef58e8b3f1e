"""Serves the dashboard on a thread of the calling process."""

import errno
import os
import socket
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from tagwire_common.errors import Error
from tagwire_dashboard.auth import links
from tagwire_dashboard.auth.sessions import Sessions

MAX_CONNECTIONS = 512
STALLED_SECONDS = 30
_CLOSING_SECONDS = 2
_UNSENT_BYTES = 128 << 10


class Dashboard:
    """Binds at once, and serves until it is closed. Port 0 picks a free one.

    With `job`, which runs in `folder`, the link opens that job and nothing can be submitted. With `home`,
    `tagwire link` finds it from there, and logins are kept there too. `url` is what browsers use, if that is not
    `http://HOST:PORT`; it may have a path, and `{port}` for the port. It also answers to `allow_hosts`.
    """

    def __init__(
        self,
        broker: object,
        token: str,
        host: str = "127.0.0.1",
        port: int = links.DEFAULT_PORT,
        job: str | None = None,
        home: Path | None = None,
        *,
        folder: str | None = None,
        url: str | None = None,
        allow_hosts: Iterable[str] = (),
    ) -> None:
        # These take most of a second to import, which `tagwire link` and `--help` should not pay.
        import uvicorn

        from tagwire_broker import Client
        from tagwire_broker.api.addresses import Address
        from tagwire_broker.api.home import home as usual_home
        from tagwire_broker.client.calls import Calls
        from tagwire_dashboard.app import create_app
        from tagwire_dashboard.context import AppContext
        from tagwire_dashboard.files.listings import Listings

        if url:
            links.check_url(url, port)  # Before anything is opened.
        client = Client(str(broker), token)
        try:
            listener = _listen(host, port)
        except Error:
            client.close()
            raise
        self.port: int = listener.getsockname()[1]
        self.url = links.check_url(url, self.port) if url else links.url_of(host, self.port)
        # A run's token ends with it, so its sessions are not worth a file.
        sessions = Sessions(token, None if job else (home or usual_home()) / "sessions")
        self._calls = Calls(Address.parse(client.address), token.strip())
        listings = Listings(self._calls)
        self._context = AppContext(
            client, token, sessions, listings, job=job, url=self.url, hosts=(host, *allow_hosts), folder=folder
        )
        config = uvicorn.Config(
            create_app(self._context),
            log_config=None,
            log_level="error",
            access_log=False,  # A login link's query is a secret.
            server_header=False,
            lifespan="off",
            ws="none",
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=_CLOSING_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="dashboard", daemon=True)
        self._thread.start()
        if home is not None:
            links.record(home, self.url, self.port)

    @property
    def link(self) -> str:
        """A fresh login link."""
        return links.login_link(self.url, self._context.token, self._context.job)

    @property
    def serving(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        """Open pages get a last update first."""
        self._context.closing.set()
        self._server.should_exit = True
        self._thread.join(_CLOSING_SECONDS + 1)
        self._context.listings.forget()
        self._calls.close()
        self._context.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(socket.getaddrinfo(host or "0.0.0.0", port, family)[0][4], family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such host"
        advice = "; stop what holds it, or choose another port" if number == errno.EADDRINUSE else ""
        raise Error(f"the dashboard cannot listen on {host}:{port}: {cause.lower()}{advice}") from None
    # Connections inherit these. With the second, the kernel drops a browser that has stopped reading or vanished.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_SECONDS * 1000)
    # Or the kernel would take megabytes that a slow reader never gets, and the download would count as fetched.
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    return listener
