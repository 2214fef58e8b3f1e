"""The errors that the client raises."""

from tagwire_common.errors import Error


class BrokerError(Error):
    """The base of the client's errors."""


class Unreachable(BrokerError):
    """No broker answered in time."""


class Unauthorized(BrokerError):
    """The token is missing or wrong."""


class NoSuchJob(BrokerError):
    """No job's id starts that way."""


class AmbiguousJob(BrokerError):
    """Several jobs' ids start that way."""


class Rejected(BrokerError):
    """The request is invalid or over a limit. Nothing was changed."""


class StoreError(BrokerError):
    """The job store cannot be opened or written."""
