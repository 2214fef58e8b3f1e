"""Keeps other web sites out: checks Host and Origin, and tells browsers what the page may load."""

import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagwire_dashboard.models import Problem
from tagwire_dashboard.prefix import stripped_prefix
from tagwire_dashboard.problems import ProblemResponse

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_ADVICE = "behind a proxy, set TAGWIRE_DASHBOARD_URL to the address that browsers use"
_UNKNOWN_HOST = f"the dashboard does not answer to this host name; start it with --allow-host NAME, or, {_ADVICE}"


class OriginCheck:
    def __init__(self, app: ASGIApp, url: str, hosts: Iterable[str]) -> None:
        self._app = app
        parts = urlsplit(url)
        self._origin = f"{parts.scheme}://{parts.netloc}"
        own = (parts.netloc, "localhost", socket.gethostname(), *hosts)
        self._names = {_name_in(host) for host in own} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache" if scope["path"].startswith("/static/") else "no-store")
            await send(message)

        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        answer = self._app
        if not self._answers_to(_name_in(host)) and not _through_tls_proxy(headers):
            answer = ProblemResponse(Problem(400, _UNKNOWN_HOST))
        elif origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", self._origin):
            answer = ProblemResponse(Problem(403, f"requests from other sites are refused; {_ADVICE}"))
        await answer(scope, receive, send_with_headers)

    def _answers_to(self, name: str) -> bool:
        """A site can point its own name at us, but it cannot pose as a bare address."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._names
        return True


def _through_tls_proxy(headers: Headers) -> bool:
    """Then any host name will do, as no site can have pointed that name at us.

    Such a site's scripts could send a proxy's header. But its pages come over plain HTTP, as we speak nothing else,
    and there a browser neither sends Sec-Fetch-Site nor lets a script set it.
    """
    return bool(stripped_prefix(headers)) and "sec-fetch-site" in headers


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else (urlsplit(f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return ""
