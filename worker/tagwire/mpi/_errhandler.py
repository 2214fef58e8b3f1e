"""Error handlers: what happens before a communicator's call raises."""

from collections.abc import Callable
from typing import Any

from tagwire import _constants as c
from tagwire._errors import MPIError
from tagwire._rank import process
from tagwire.mpi._handles import Handle

__all__ = ["ERRHANDLER_NULL", "ERRORS_ABORT", "ERRORS_ARE_FATAL", "ERRORS_RETURN", "Errhandler"]

Reaction = Callable[[Any, MPIError], object]
"""Takes the communicator and the error."""


class Errhandler(Handle[Reaction], kind="Errhandler", invalid=c.ERR_ARG):
    """An error handler."""


def _ending_the_job(name: str) -> Errhandler:
    def abort(comm: Any, failure: MPIError) -> None:
        process.abort(failure.Get_error_code() or 1, f"{failure} (the error handler is {name})")

    return Errhandler._define_(name, abort)


ERRHANDLER_NULL: Errhandler = Errhandler._define_("ERRHANDLER_NULL", None)
ERRORS_ARE_FATAL = _ending_the_job("ERRORS_ARE_FATAL")
ERRORS_RETURN: Errhandler = Errhandler._define_("ERRORS_RETURN", lambda comm, failure: None)
ERRORS_ABORT = _ending_the_job("ERRORS_ABORT")
# MPICH's C++ library throws when it finds this one on a communicator whose call has returned an error.
Errhandler._define_("ERRORS_THROW_EXCEPTIONS", lambda comm, failure: None)
