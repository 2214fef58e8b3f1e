"""One module for each command but those in `launchers`.

A module defines `command`, a function annotated for typer that may return an exit status. It may set `EXAMPLES`.
Help imports every module, so they import what is heavy or needs Linux inside `command`.
"""
