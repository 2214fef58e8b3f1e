"""The Python client, which the commands and the dashboard use too."""
