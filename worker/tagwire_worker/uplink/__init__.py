"""The worker's end of its session with the broker, over ZeroMQ or within one process."""
