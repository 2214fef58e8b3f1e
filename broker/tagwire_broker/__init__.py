"""The broker, and the client that talks to it. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tagwire_broker.api.errors import (
        AmbiguousJob,
        BrokerError,
        FetchIncomplete,
        NoSuchJob,
        Rejected,
        StoreError,
        Unauthorized,
        Unreachable,
    )
    from tagwire_broker.api.models import (
        Cluster,
        Job,
        JobMetrics,
        JobPage,
        JobSpec,
        LogChunk,
        LogPage,
        Rank,
        ResultFile,
        Results,
        Worker,
    )
    from tagwire_broker.client.bundle import Bundle, Project
    from tagwire_broker.client.client import Client
    from tagwire_broker.client.debugger import Debugger
    from tagwire_broker.diagnosis.report import Diagnosis, Profile
    from tagwire_common.protocol.debugging import Breakpoint
    from tagwire_common.spec import JobOptions

__all__ = [
    "AmbiguousJob",
    "Breakpoint",
    "BrokerError",
    "Bundle",
    "Client",
    "Cluster",
    "Debugger",
    "Diagnosis",
    "FetchIncomplete",
    "Job",
    "JobMetrics",
    "JobOptions",
    "JobPage",
    "JobSpec",
    "LogChunk",
    "LogPage",
    "NoSuchJob",
    "Profile",
    "Project",
    "Rank",
    "Rejected",
    "ResultFile",
    "Results",
    "StoreError",
    "Unauthorized",
    "Unreachable",
    "Worker",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads on first use, so that `tagwire run` does not pay for ZeroMQ."""
        for module in ("api.errors", "api.models", "client.bundle", "client.client") if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
