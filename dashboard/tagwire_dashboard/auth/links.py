"""Where a dashboard is, and the link that logs in to it."""

import contextlib
import os
import re
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

from tagwire_common.errors import Error
from tagwire_dashboard.auth import login_tokens

DEFAULT_PORT = 7780
URL_VARIABLE = "TAGWIRE_DASHBOARD_URL"
PORT_PLACEHOLDER = "{port}"
URL_HELP = "Where browsers find the dashboard, behind a proxy or a published port. {port} stands for its own port."

_RECORD = "dashboard"
_LONGEST_PREFIX = 500
_PUNCTUATION = "@:+=,!$&'()*"
_PREFIX = re.compile(rf"(?:/(?!(?:\.|%2[eE]){{1,2}}(?:/|$))[\w.~%{_PUNCTUATION}-]+)*", re.ASCII)


def url_of(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def check_url(text: str, port: int) -> str:
    """`SCHEME://HOST[:PORT]`, as a browser writes it in an Origin header, and any prefix. `{port}` becomes `port`."""
    url = text.strip().replace(PORT_PLACEHOLDER, str(port))
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usual_port = {"http": 80, "https": 443}.get(parts.scheme)
        prefix = quote(parts.path.rstrip("/"), f"/%{_PUNCTUATION}")
        if (
            usual_port
            and parts.hostname
            and is_prefix(prefix)
            and not (parts.query or parts.fragment or parts.username)
        ):
            netloc = parts.netloc.rpartition(":")[0] if parts.port == usual_port else parts.netloc
            return f"{parts.scheme}://{netloc.lower()}{prefix}"
    raise Error(f"{text!r} is not a dashboard's URL; write it as http://HOST:PORT, https://HOST or https://HOST/PATH")


def is_prefix(path: str) -> bool:
    """Whether it can stand in a link and in a cookie as it is, and means a path on the same host there."""
    return len(path) <= _LONGEST_PREFIX and _PREFIX.fullmatch(path) is not None


def url_for_any_port(given: str | None, port: int | None) -> str | None:
    """For a dashboard that takes any free port unless told one. A fixed URL in the environment is another's then."""
    inherited = os.environ.get(URL_VARIABLE, "")
    return given or (inherited if inherited and (port or PORT_PLACEHOLDER in inherited) else None)


def login_link(url: str, token: str, job: str | None = None) -> str:
    page = f"/jobs/{job}" if job else "/"
    return f"{url}{page}?token={login_tokens.issue(token, time.time() + login_tokens.LINK_SECONDS)}"


def record(home: Path, url: str, port: int) -> None:
    """A home that cannot be written, as in a container, only means that `tagwire link` must be told the URL."""
    with contextlib.suppress(OSError):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / _RECORD).write_text(f"{url}\n{port}\n")


def recorded(home: Path) -> tuple[str | None, int]:
    """The URL of the home's latest dashboard, and the port that it listens on."""
    try:
        url, _, port = (home / _RECORD).read_text(errors="replace").strip().partition("\n")
    except OSError:
        return None, DEFAULT_PORT
    return url or None, int(port) if port.isdecimal() else DEFAULT_PORT
