"""The files that travel with a job."""

from tagwire_broker.client.bundle.packing import Bundle
from tagwire_broker.client.bundle.project import Project

__all__ = ["Bundle", "Project"]
