"""Sets up the parts of a cluster, for `up`, `demo`, `worker` and `join`."""
