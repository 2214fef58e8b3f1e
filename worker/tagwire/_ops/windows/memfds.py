"""The memory that a window's ranks on one worker share: a memfd, which one of them makes and hands to the others.

It travels over a datagram socket that its receiver has bound for the purpose. Unlike a path under /proc, that works
whatever the ranks' PID namespaces and ptrace rights, and unlike a file in /dev/shm, it leaves nothing behind.
"""

import array
import errno
import os
import socket
from collections.abc import Iterable

from tagwire._native import linux

Identity = tuple[int, int]


def open_mailbox() -> socket.socket:
    mailbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    mailbox.bind("")
    return mailbox


def create(nbytes: int) -> int:
    descriptor = linux.memfd_create(b"tagwire-window")
    try:
        os.ftruncate(descriptor, nbytes)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def refuse_more_than_there_is(nbytes: int) -> None:
    """The kernel would promise shared memory of any size, and kill a rank once that was used."""
    if nbytes > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise OSError(errno.ENOMEM, "that is more memory than the machine has")


def hand_out(descriptor: int, mailboxes: Iterable[bytes]) -> Identity:
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))]
    for name in mailboxes:
        # A socket can have only so many datagrams unread, so each has its own.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
            sender.sendmsg([b"\0"], rights, 0, name)
    return _identity(descriptor)


def collect(mailbox: socket.socket, identity: Identity) -> int:
    """Any process can write to a mailbox, so only the file that the sender has named counts."""
    while True:
        _, descriptors, flags, _ = socket.recv_fds(mailbox, 1, 1)
        if flags & socket.MSG_CTRUNC and not descriptors:
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        for descriptor in descriptors:
            if _identity(descriptor) == identity:
                return descriptor
            os.close(descriptor)


def _identity(descriptor: int) -> Identity:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino
