"""What a command needs when a user waits at it for a job: the ranks' output, and the signals that it is sent."""
