"""The job store: one SQLite file, with jobs, their output and their files."""
