"""Where a dashboard is, and the link that logs in to it."""

import contextlib
import time
from pathlib import Path
from urllib.parse import urlsplit

from tagwire_common.errors import Error
from tagwire_dashboard.auth import login_tokens

DEFAULT_PORT = 7780
_RECORD = "dashboard"


def url_of(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def check_url(text: str) -> str:
    """`SCHEME://HOST[:PORT]`, as a browser writes it in an Origin header."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(text.strip().lower() if "://" in text else f"http://{text.strip().lower()}")
        usual_port = {"http": 80, "https": 443}.get(parts.scheme)
        if usual_port and parts.hostname and parts.path in ("", "/") and not (parts.query or parts.username):
            netloc = parts.netloc.rpartition(":")[0] if parts.port == usual_port else parts.netloc
            return f"{parts.scheme}://{netloc}"
    raise Error(f"{text!r} is not a dashboard's URL; write it as http://HOST:PORT or https://HOST, with no path")


def login_link(url: str, token: str, job: str | None = None) -> str:
    page = f"/jobs/{job}" if job else "/"
    return f"{url}{page}?token={login_tokens.issue(token, time.time() + login_tokens.LINK_SECONDS)}"


def record(home: Path, url: str) -> None:
    """A home that cannot be written, as in a container, only means that `tagwire link` must be told the URL."""
    with contextlib.suppress(OSError):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / _RECORD).write_text(f"{url}\n")


def recorded(home: Path) -> str | None:
    try:
        return (home / _RECORD).read_text(errors="replace").strip() or None
    except OSError:
        return None
