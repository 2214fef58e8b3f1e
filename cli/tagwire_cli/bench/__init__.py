"""What `tagwire bench` runs, and how it starts it."""
