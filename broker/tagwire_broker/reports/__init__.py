"""What a user is given when a job ends: the final report, and the trace file."""
