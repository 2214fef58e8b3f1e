"""The native front: `tagwire.Comm` and its requests."""
