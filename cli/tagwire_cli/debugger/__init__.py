"""The pdb prompt of a job's ranks on a command's own streams, for `run` and `debug`."""
