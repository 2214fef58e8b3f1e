"""Requests and matched messages: calls that finish later."""
