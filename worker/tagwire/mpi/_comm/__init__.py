"""Communicators. Each module adds one family of methods; `classes` puts them together."""
