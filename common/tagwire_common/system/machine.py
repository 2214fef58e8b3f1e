"""The resources of the machine, and plain words for when they run out."""

import contextlib
import errno
import os
import resource
import sys

_WANTED_DESCRIPTORS = 65536


def machine_id() -> str:
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return os.uname().nodename


def raise_descriptor_limit() -> int:
    """The usual soft limit of 1,024 is too low for a large job. Returns the new one, which ranks inherit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    raised = max(soft, min(hard, _WANTED_DESCRIPTORS))
    resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
    return raised


def fill_standard_descriptors() -> None:
    """If one is closed, the next file to be opened would take its place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = sys.stderr or open(2, "w", closefd=False)  # noqa: SIM115


def explain(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno in (errno.EMFILE, errno.ETOOMANYREFS):
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return f"too many open files for the limit of {limit} file descriptors; raise it with `ulimit -n`"
    if error.errno == errno.EAGAIN:
        return "too many processes; raise the limit with `ulimit -u`"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error.strerror})"
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
