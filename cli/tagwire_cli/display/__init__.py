"""What the commands print: tables, JSON, a job's output and its hangs."""
