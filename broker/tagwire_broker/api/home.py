"""Finds the cluster: its state folder, its token and its broker's address."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import Unauthorized, Unreachable

_TOKEN_BYTES = 32
_LONGEST_TOKEN = 1024


def home() -> Path:
    if chosen := os.environ.get("TAGWIRE_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "tagwire"


def find_broker(given: str | None = None) -> Address:
    """The first of `given`, TAGWIRE_BROKER, the address that a broker has recorded in this home, and the default."""
    text = given or os.environ.get("TAGWIRE_BROKER") or _read(home() / "address")
    return Address.parse(text) if text else Address()


class BrokerTracker:
    """Finds a worker's broker at each attempt. While the worker has jobs, only the broker of their store will do."""

    def __init__(self, given: str | None) -> None:
        self._given = given or os.environ.get("TAGWIRE_BROKER")
        self._record: Path | None = None

    def endpoint(self, has_jobs: bool = False) -> str:
        ours = self._record if has_jobs else None
        address = find_broker(self._given or (_read(ours) if ours else None))
        with contextlib.suppress(OSError):
            records = [path for path in (home() / "brokers").glob("[!.]*") if _read(path) == str(address)]
            latest = max(records, key=os.path.getmtime, default=None)
            if ours and latest not in (None, ours):
                raise Unreachable(
                    f"the one at {address} has another store than this worker's jobs; "
                    "bring theirs back, or restart the worker to give them up"
                )
            self._record = ours or latest
        return address.endpoint


@contextlib.contextmanager
def recording_broker(address: Address, store: Path) -> Iterator[bool]:
    """Records where a store's broker is. True if it is now the home's broker too, which commands find.

    It is not if the home's broker is another one that is still running.
    """
    import fcntl  # Clients import this module on systems that lack it.

    paths = [home() / "brokers" / hashlib.sha256(bytes(store.resolve())).hexdigest()[:16], home() / "address"]
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(home() / "address.lock", os.O_RDWR | os.O_CREAT, 0o600), "r+b") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            paths.pop()
        except OSError:
            pass  # The file system has no locks.
        for path in paths:
            os.replace(_draft(path, f"{address}\n"), path)
        yield len(paths) > 1


def default_store() -> Path:
    return home() / "jobs.db"


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def find_token(create: bool = False) -> str:
    """The first of TAGWIRE_TOKEN, TAGWIRE_TOKEN_FILE and the home's `token`. `create` makes a missing file."""
    if text := os.environ.get("TAGWIRE_TOKEN"):
        return check_token(text, "TAGWIRE_TOKEN")
    path = Path(os.environ.get("TAGWIRE_TOKEN_FILE") or home() / "token").expanduser()
    try:
        if create and not path.exists():
            _create_token(path)
        with path.open(encoding="utf-8-sig") as file:
            return check_token(file.read(4 * _LONGEST_TOKEN), str(path))
    except UnicodeDecodeError:
        raise Unauthorized(f"the token file {path} is not UTF-8 text; save it as UTF-8") from None
    except FileNotFoundError:
        raise Unauthorized(
            f"no token: {path} does not exist; set TAGWIRE_TOKEN to what `tagwire token` prints beside the broker"
        ) from None
    except OSError as error:
        raise Unauthorized(f"cannot use the token file {path}: {error.strerror}") from None


def check_token(text: str, source: str) -> str:
    token = text.strip()
    if not token:
        raise Unauthorized(f"the token in {source} is empty")
    if len(token) > _LONGEST_TOKEN or not token.isprintable():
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
