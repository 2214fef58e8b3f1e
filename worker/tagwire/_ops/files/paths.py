"""From a file's name and access mode to a descriptor, on one rank."""

import errno
import os
import stat

from tagwire import _constants as c
from tagwire._errors import FileError
from tagwire._native.disk import Descriptor
from tagwire._ops.files import errors, identity

SHARE_IT = "put it on a file system that all workers share, and give its absolute path"
_PREFIXES = ("ufs", "nfs", "xfs", "lustre", "gpfs", "panfs", "pvfs2", "beegfs")
"""Other MPIs choose a driver by these. Any other name with a colon is just a name."""
_ACCESS = c.MODE_RDONLY | c.MODE_WRONLY | c.MODE_RDWR
_OTHER_MODES = (
    c.MODE_CREATE | c.MODE_EXCL | c.MODE_DELETE_ON_CLOSE | c.MODE_UNIQUE_OPEN | c.MODE_SEQUENTIAL | c.MODE_APPEND
)
_ALWAYS = os.O_CLOEXEC | os.O_NOCTTY | os.O_NONBLOCK  # Opening a pipe would wait for its other end.


def path_of(name: str) -> str:
    prefix, colon, rest = name.partition(":")
    return rest if colon and prefix.lower() in _PREFIXES else name


def check_mode(amode: int) -> None:
    if amode & _ACCESS not in (c.MODE_RDONLY, c.MODE_WRONLY, c.MODE_RDWR):
        raise FileError(c.ERR_AMODE, "an access mode has exactly one of MODE_RDONLY, MODE_WRONLY and MODE_RDWR")
    if amode & ~(_ACCESS | _OTHER_MODES):
        raise FileError(c.ERR_AMODE, f"{amode} is not a combination of the access modes of files")
    if amode & c.MODE_RDONLY and amode & (c.MODE_CREATE | c.MODE_EXCL):
        raise FileError(c.ERR_AMODE, "MODE_RDONLY cannot go with MODE_CREATE or MODE_EXCL")
    if amode & c.MODE_RDWR and amode & c.MODE_SEQUENTIAL:
        raise FileError(c.ERR_AMODE, "MODE_RDWR cannot go with MODE_SEQUENTIAL")


class Opened:
    def __init__(self, path: str, amode: int, may_create: bool, hints: dict[str, str]) -> None:
        self.is_new = False
        self._may_read = not amode & c.MODE_WRONLY
        self._path, self._amode = path, amode
        self.descriptor = Descriptor(self._create(hints) if may_create and amode & c.MODE_CREATE else self._open(0))
        status = os.fstat(self.descriptor.fileno())
        if stat.S_ISDIR(status.st_mode):
            raise OSError(errno.EISDIR, "")
        self.size, self.is_regular = status.st_size, stat.S_ISREG(status.st_mode)
        if not self.is_regular:
            self.size = self.descriptor.size()  # This refuses what cannot seek.
            os.set_blocking(self.descriptor.fileno(), True)
        self.identity = identity.of(self.descriptor, status)
        self.is_local = self.identity.file_system in identity.LOCAL
        self.descriptor.may_map = self.is_regular and self.is_local and self._may_read

    def _create(self, hints: dict[str, str]) -> int:
        """Finds out whether the file is new, so that only such a one is removed if the others cannot open it."""
        if not self._amode & c.MODE_EXCL and os.access(self._path, os.F_OK, effective_ids=True):
            return self._open(0)
        given = hints.get("file_perm", "")
        permissions = int(given, 8) & 0o777 if given and not given.strip("01234567") else 0o666
        try:
            number = self._open(os.O_CREAT | os.O_EXCL, permissions)
        except FileExistsError:
            if self._amode & c.MODE_EXCL:
                raise
            return self._open(os.O_CREAT, permissions)  # It is a link to nothing, or has just appeared.
        self.is_new = True
        return number

    def _open(self, flags: int, permissions: int = 0) -> int:
        if self._amode & c.MODE_RDONLY:
            return os.open(self._path, os.O_RDONLY | _ALWAYS)
        try:
            number = os.open(self._path, os.O_RDWR | _ALWAYS | flags, permissions)  # A mapping needs both.
        except PermissionError:
            if self._amode & c.MODE_RDWR:
                raise
            return os.open(self._path, os.O_WRONLY | _ALWAYS | flags, permissions)
        self._may_read = True
        return number


def open_as_rank_0_does(path: str, amode: int) -> Opened:
    """Its error shows only if rank 0 has none."""
    try:
        try:
            return Opened(path, amode, False, {})
        except FileNotFoundError:
            # NFS remembers that a name was missing, until it has reason to look at the folder again.
            os.close(os.open(os.path.dirname(path) or ".", os.O_RDONLY | os.O_DIRECTORY))
            return Opened(path, amode, False, {})
    except FileNotFoundError:
        raise not_the_same(path, c.ERR_NO_SUCH_FILE, "rank 0 has such a file, and this rank has none") from None


def not_the_same(path: str, code: int, finding: str) -> FileError:
    return errors.refusal(code, "open", absolute(path), f"the ranks do not see the same file: {finding}; {SHARE_IT}")


def absolute(path: str) -> str:
    """Unlike `abspath`, this keeps ".." after a link as it is."""
    try:
        return path if path.startswith("/") else os.path.join(os.getcwd(), path)
    except OSError:
        return path
