"""Whether two ranks have opened the same file, found out without writing to it or beside it.

Under one kernel, the device and inode numbers say so. Between hosts, and between two mounts of one server, devices
differ though the file is the same, and machines from one image have equal inodes in different files. So there the ranks
must be on a network file system and agree on the inode and the time of its last change. Failing that, rank 0 locks a
byte at a random offset far beyond any data, and the others look for the lock.
"""

import contextlib
import fcntl
import os
from functools import cache
from typing import NamedTuple

from tagwire._native.disk import Descriptor

# The types of file systems, as statfs gives them.
NFS = 0x6969
_NETWORKED = {
    NFS,
    0x0BD0_0BD0,  # Lustre
    0x4750_4653,  # GPFS
    0x1983_0326,  # BeeGFS
    0x00C3_6400,  # Ceph
    0xAAD7_AAEA,  # PanFS
    0x2003_0528,  # OrangeFS
    0xFF53_4D42,  # CIFS
    0xFE53_4D42,  # SMB 2
    0x6573_5546,  # FUSE
    0x0102_1997,  # 9P
}
LOCAL = {
    0xEF53,  # ext2, ext3 and ext4
    0x5846_5342,  # XFS
    0x9123_683E,  # Btrfs
    0xF2F5_2010,  # F2FS
    0x0102_1994,  # tmpfs
    0x794C_7630,  # overlayfs
}
"""On these, all processes that write to a file share one cache of its pages."""


class Identity(NamedTuple):
    kernel: str
    device: int
    inode: int
    changed_ns: int
    file_system: int

    def is_surely(self, other: "Identity") -> bool:
        if self.inode != other.inode:
            return False
        if self.kernel and (self.kernel, self.device) == (other.kernel, other.device):
            return True
        return self.changed_ns == other.changed_ns and not _NETWORKED.isdisjoint((self.file_system, other.file_system))


def of(descriptor: Descriptor, status: os.stat_result) -> Identity:
    return Identity(_kernel(), status.st_dev, status.st_ino, status.st_ctime_ns, descriptor.file_system())


@cache
def _kernel() -> str:
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return boot.read()
    except OSError:
        return ""


def mark(descriptor: Descriptor) -> int:
    """Returns the offset of the lock. If there can be none, the others do not find it."""
    offset = 1 << 62 | int.from_bytes(os.urandom(7))
    is_readable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
    with contextlib.suppress(OSError):
        descriptor.try_lock(fcntl.F_RDLCK if is_readable else fcntl.F_WRLCK, offset)
    return offset


def has_mark(descriptor: Descriptor, offset: int) -> bool:
    try:
        return descriptor.is_locked_at(offset)
    except OSError:
        return False


def unmark(descriptor: Descriptor, offset: int) -> None:
    with contextlib.suppress(OSError):
        descriptor.try_lock(fcntl.F_UNLCK, offset)
