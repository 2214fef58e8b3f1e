"""Enumerations of the core, kept here so that compiled code sees constants."""
