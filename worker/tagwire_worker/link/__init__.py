"""The control link between a worker and its broker, over ZeroMQ or within one process."""
