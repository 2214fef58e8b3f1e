"""Finds the cluster: its state folder, its token and its broker's address."""

import codecs
import contextlib
import os
import tempfile
from pathlib import Path

from tagwire_broker.addresses import Address
from tagwire_broker.errors import Unauthorized

_TOKEN_BYTES = 32
_LONGEST_TOKEN = 1024


def home() -> Path:
    if chosen := os.environ.get("TAGWIRE_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "tagwire"


def find_broker(given: str | None = None) -> Address:
    """The first of `given`, TAGWIRE_BROKER, the broker that last ran from this home, and the default."""
    text = given or os.environ.get("TAGWIRE_BROKER")
    if not text:
        with contextlib.suppress(OSError):
            text = (home() / "address").read_text(errors="replace").strip()
    return Address.parse(text) if text else Address()


def record_broker(address: Address) -> None:
    path = home() / "address"
    os.replace(_draft(path, f"{address}\n"), path)


def find_token(create: bool = False) -> str:
    """The first of TAGWIRE_TOKEN, TAGWIRE_TOKEN_FILE and the home's `token`. `create` makes a missing file."""
    if text := os.environ.get("TAGWIRE_TOKEN"):
        return check_token(text, "TAGWIRE_TOKEN")
    path = Path(os.environ.get("TAGWIRE_TOKEN_FILE") or home() / "token").expanduser()
    try:
        if create and not path.exists():
            _create_token(path)
        with path.open("rb") as file:
            raw = file.read(4 * _LONGEST_TOKEN)
    except FileNotFoundError:
        raise Unauthorized(
            f"no token: {path} does not exist; set TAGWIRE_TOKEN to what `tagwire token` prints beside the broker"
        ) from None
    except OSError as error:
        raise Unauthorized(f"cannot use the token file {path}: {error.strerror}") from None
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As PowerShell's `>` writes it.
    return check_token(raw.decode("utf-16" if wide else "utf-8-sig", "replace"), str(path))


def check_token(text: str, source: str) -> str:
    token = text.strip()
    if not token:
        raise Unauthorized(f"the token in {source} is empty")
    if len(token) > _LONGEST_TOKEN or not token.isprintable() or "\N{REPLACEMENT CHARACTER}" in token:
        raise Unauthorized(f"the token in {source} must be one line of at most {_LONGEST_TOKEN} printable characters")
    return token


def _create_token(path: Path) -> None:
    """Of several processes that try at once, one wins, and none sees a part of the file."""
    draft = _draft(path, f"{os.urandom(_TOKEN_BYTES).hex()}\n")
    try:
        with contextlib.suppress(FileExistsError):
            os.link(draft, path)
    finally:
        os.unlink(draft)


def _draft(path: Path, text: str) -> str:
    """A file beside `path` that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "w") as file:
            file.write(text)
    except OSError as error:
        os.unlink(name)
        raise OSError(error.errno, error.strerror, str(path)) from None
    return name
