"""The files that travel with a job."""

from tagwire_broker.client.bundle.packing import Bundle

__all__ = ["Bundle"]
