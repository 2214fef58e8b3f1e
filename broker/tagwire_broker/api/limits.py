"""The broker's fixed limits. Those that an operator can change are in `core.settings`."""

MAX_SUBMITTED_RANKS = 4096
"""Of a job that waits in the queue. The tasks of `tagwire join` bring their own slots, and may make a larger one."""
MAX_NAME_CHARACTERS = 200
MAX_SPEC_BYTES = 1 << 20
"""A job's command and environment together."""
MAX_BUNDLE_BYTES = 256 << 20
"""The sizes of a bundle's files, summed."""
MAX_BUNDLE_FILES = 20_000
MAX_REQUEST_BYTES = 2 << 20
MAX_QUEUED_JOBS = 100_000
MAX_PAGE_JOBS = 1000
MAX_REPLY_BYTES = 1 << 20
"""About how much of a log or trace one message carries."""
MAX_WAIT_SECONDS = 30.0
MAX_HELD_REQUESTS = 10_000
"""Requests that wait for news. Beyond this many, they are answered at once."""
