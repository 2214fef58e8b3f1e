"""The streams of events that keep open pages up to date."""
