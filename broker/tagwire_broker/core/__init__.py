"""The broker without its socket and store. It drives the scheduler and monitors running jobs."""
