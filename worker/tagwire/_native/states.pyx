"""Enumerations of the engine, kept here so that compiled code sees constants."""
