"""A job's running ranks: their connections, output and snapshots, and how they are stopped."""
