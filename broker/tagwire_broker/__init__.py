"""The broker, and the client that talks to it. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tagwire_broker.bundle import Bundle
    from tagwire_broker.client import Client
    from tagwire_broker.diagnosis.report import Diagnosis
    from tagwire_broker.errors import (
        AmbiguousJob,
        BrokerError,
        NoSuchJob,
        Rejected,
        StoreError,
        Unauthorized,
        Unreachable,
    )
    from tagwire_broker.models import (
        Cluster,
        Job,
        JobMetrics,
        JobOptions,
        JobPage,
        JobSpec,
        LogChunk,
        LogPage,
        Rank,
        Worker,
    )

__all__ = [
    "AmbiguousJob",
    "BrokerError",
    "Bundle",
    "Client",
    "Cluster",
    "Diagnosis",
    "Job",
    "JobMetrics",
    "JobOptions",
    "JobPage",
    "JobSpec",
    "LogChunk",
    "LogPage",
    "NoSuchJob",
    "Rank",
    "Rejected",
    "StoreError",
    "Unauthorized",
    "Unreachable",
    "Worker",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads on first use, so that `tagwire run` does not pay for ZeroMQ."""
        for module in ("errors", "models", "bundle", "client") if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
