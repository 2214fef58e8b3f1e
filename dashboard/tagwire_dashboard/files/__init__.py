"""Files over HTTP: a job's results on their way out, and a project on its way in."""
