"""Starts a job's processes: their command lines, their environment and the fork server."""
