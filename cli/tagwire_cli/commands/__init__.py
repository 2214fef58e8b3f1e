"""One module for each command.

A module defines `command`, a function annotated for typer that may return an exit status. It may set `EXAMPLES`,
and `TAKES_PROGRAM` to leave everything after its first argument to the program. Help imports every module, so
they import what is heavy or needs Linux inside `command`.
"""
