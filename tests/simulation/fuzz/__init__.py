"""Fuzzers for the parsers of frames, packets and control messages."""
