"""The machine that the worker runs on: its cores, network, processes, memory and job folders."""
