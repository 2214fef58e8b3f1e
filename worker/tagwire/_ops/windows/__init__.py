"""One-sided communication: making windows, their epochs, and the accesses within those."""
