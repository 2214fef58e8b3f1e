"""The exit statuses that are tagwire's own, and not a rank's."""

BAD_USAGE = 2
CHECK = 122
DEADLOCK = 123
TIMEOUT = 124
OWN_FAILURE = 125
CANCELLED = 130
BROKEN_PIPE = 141
