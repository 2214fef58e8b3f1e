"""The launcher that a process starts for itself when it runs alone and spawns. See `tagwire._rank.standalone`."""

import contextlib
import os
import socket
import sys

from tagwire._rank import standalone
from tagwire_common.system.machine import fill_standard_descriptors, raise_descriptor_limit
from tagwire_worker.launch import command, preloading
from tagwire_worker.launch.fork_server import ForkServerHandle


def _close_the_programs_files() -> None:
    """C libraries, such as HDF5, open files that survive exec. Our copies would hold their locks."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if descriptor > standalone.LIFELINE and os.get_inheritable(descriptor):
                os.close(descriptor)


def main() -> None:
    _close_the_programs_files()
    lifeline = socket.socket(fileno=standalone.LIFELINE)
    lifeline.set_inheritable(False)
    fill_standard_descriptors()
    raise_descriptor_limit()
    with contextlib.ExitStack() as cleanup:
        hash_seed = command.new_hash_seed()
        template = ForkServerHandle(command.job_environment({}, 1, hash_seed), preloading.TEMPLATE, foreground=True)
        cleanup.callback(template.dismiss)
        from tagwire_cli.launchers.adopted_job import PromptLauncher, ScriptLauncher  # While the template imports too.

        kind = PromptLauncher if standalone.INTERACTIVE in sys.argv else ScriptLauncher
        launcher = kind(lifeline, int(sys.argv[1]), template, hash_seed, cleanup)
        launcher.adoptee.tell_status(launcher.run(1, None, None, None))


if __name__ == "__main__":
    main()
