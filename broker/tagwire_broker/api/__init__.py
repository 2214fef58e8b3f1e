"""What clients and the broker agree on: requests, replies, errors, limits, and how to find a cluster."""
