"""Serves the dashboard under a path prefix, whether or not the proxy in front strips it.

Routes see the path without the prefix. Redirects are relative, because some proxies put their prefix before a
Location that starts with a slash, and others do not.
"""

from urllib.parse import quote, unquote, urlsplit

from fastapi.responses import RedirectResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tagwire_dashboard.auth.links import is_prefix

_KEY = "tagwire.prefix"


class PathPrefix:
    def __init__(self, app: ASGIApp, url: str) -> None:
        self._app = app
        self._url = urlsplit(url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix, path = self._split(Headers(scope=scope), scope["path"])
        await self._app({**scope, "path": path, _KEY: prefix}, receive, send)

    def _split(self, headers: Headers, path: str) -> tuple[str, str]:
        if stripped := stripped_prefix(headers):
            return stripped, path
        own = self._url.path
        for spelling in (unquote(own), own):  # jupyter-server-proxy escapes its prefix a second time.
            if own and f"{path}/".startswith(f"{spelling}/"):
                return own, path.removeprefix(spelling) or "/"
        # A request for another host has come past the proxy, as through a tunnel.
        hosts = (headers.get(name, "").lower() for name in ("host", "x-forwarded-host"))
        return own if self._url.netloc in hosts else "", path


def stripped_prefix(headers: Headers) -> str:
    """What a proxy says that it took from the path."""
    prefix = (headers.get("x-forwarded-prefix") or headers.get("x-forwarded-context", "")).rstrip("/")
    return prefix if is_prefix(prefix) else ""


def prefix_of(scope: Scope) -> str:
    """As the browser writes it, with no slash at its end. It is empty if there is none, or no proxy has told of it."""
    return str(scope[_KEY])


def root_of(scope: Scope) -> str:
    """A link to the dashboard's root from the page that is asked for. It holds under an unknown prefix, too."""
    return f"{prefix}/" if (prefix := prefix_of(scope)) else "../" * (scope["path"].count("/") - 1) or "./"


def without_final_slash(scope: Scope) -> RedirectResponse | None:
    """A redirect, if the path has a slash too many."""
    folder, _, last = scope["path"].removesuffix("/").rpartition("/")
    if not last or scope["path"] != f"{folder}/{last}/":
        return None
    query = scope["query_string"].decode("latin-1")
    return RedirectResponse(f"../{quote(last)}{'?' * bool(query)}{query}")
