"""The real engine for many ranks in one process, over a fake network and clock. See docs/internals/simulator.md."""
