"""The browsers that are logged in.

A cookie admits only while its session is listed here. The list is of the living, not of the logged out, so that
losing it lets nobody back in, and logging out needs no room on the disk.
"""

import contextlib
import hmac
import os
import secrets
from pathlib import Path

SESSION_SECONDS = 30 * 24 * 3600


class Sessions:
    """A session is an empty file in `folder`, dated by its last renewal. Dashboards may share the folder.

    With no folder, or one that cannot be written, a session lasts only as long as this process.
    """

    def __init__(self, token: str, folder: Path | None) -> None:
        self._token = token
        self._folder = folder
        self._unsaved: dict[str, float] = {}

    def start(self, now: float) -> str:
        """The new session's cookie."""
        cookie = secrets.token_urlsafe(32)
        self._unsaved = {name: at for name, at in self._unsaved.items() if now < at + SESSION_SECONDS}
        if not self._save(self._name(cookie), now):
            self._unsaved[self._name(cookie)] = now
        return cookie

    def admits(self, cookie: str, now: float) -> bool:
        name = self._name(cookie)
        renewed = self._unsaved.get(name)
        if renewed is None and self._folder:
            with contextlib.suppress(OSError):
                renewed = (self._folder / name).stat().st_mtime
        return renewed is not None and now < renewed + SESSION_SECONDS

    def renew(self, cookie: str, now: float) -> None:
        name = self._name(cookie)
        if name in self._unsaved:
            self._unsaved[name] = now
        elif self._folder:
            with contextlib.suppress(OSError):
                os.utime(self._folder / name, (now, now))

    def end(self, cookie: str) -> None:
        """Raises OSError if the session may live on."""
        name = self._name(cookie)
        if self._unsaved.pop(name, None) is None and self._folder:
            (self._folder / name).unlink(missing_ok=True)
            _sync(self._folder)

    def _name(self, cookie: str) -> str:
        """It does not give the cookie away, and a new token leaves every old name unreachable."""
        claim = f"tagwire dashboard session {cookie}".encode(errors="replace")
        return hmac.new(self._token.encode(), claim, "sha256").hexdigest()

    def _save(self, name: str, now: float) -> bool:
        if self._folder is None:
            return False
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path in self._folder.iterdir():
                with contextlib.suppress(OSError):
                    if now >= path.stat().st_mtime + SESSION_SECONDS:
                        path.unlink()
            (self._folder / name).touch(mode=0o600)
            os.utime(self._folder / name, (now, now))
        except OSError:
            return False
        return True


def _sync(folder: Path) -> None:
    """Or a power cut could bring a session back. Some file systems cannot sync a folder."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
