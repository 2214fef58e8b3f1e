"""Who runs this process, as a job's owner is named."""

import getpass
import os

from tagwire_common.text import printable


def user_name() -> str:
    try:
        return printable(getpass.getuser())
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return str(os.getuid())
