"""What the daemons need of the operating system: an event loop, descriptors, mounts and a port for /metrics."""
