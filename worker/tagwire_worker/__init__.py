"""The worker: it starts and watches ranks for a broker. Nothing in this package is public."""
