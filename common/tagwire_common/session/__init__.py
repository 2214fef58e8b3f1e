"""The session between a worker and its broker: authenticated sockets, and delivery once and in order."""
