"""The engine inside a live process: its lock, the progress loop, and waiting."""
