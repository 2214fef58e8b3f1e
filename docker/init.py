"""The image's first process: runs a command, passes signals on to it, and reaps orphans.

It needs only Python, so that an offline build has nothing more to fetch.
"""

import os
import signal
import sys

FORWARDED = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
SI_KERNEL = 0x80
CANNOT_RUN = 127


def supervise(command: list[str]) -> int:
    awaited = FORWARDED | {signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigmask=(), setsigdef=[signal.SIGPIPE])
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_RUN
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo in FORWARDED and received.si_code != SI_KERNEL:  # A terminal signals the child itself.
            os.kill(child, received.si_signo)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]) if sys.argv[1:] else "give a command to run")
