"""Real processes, jobs and clusters for the tests."""
