"""The worker as a process of its own, under `tagwire worker` and `tagwire join`."""
