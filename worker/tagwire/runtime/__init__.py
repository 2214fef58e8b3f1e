"""The engine inside a live process: progress, threads, joining and leaving a job, telemetry."""
