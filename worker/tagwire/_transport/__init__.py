"""What carries packets between ranks."""
