"""The broker as a server: its socket, its store and its answers to clients."""

from tagwire_broker.service.service import Service

__all__ = ["Service"]
