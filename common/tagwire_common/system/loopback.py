"""Tells the addresses that only this machine can reach."""


def is_loopback(host: str) -> bool:
    return host.strip("[]") in ("localhost", "::1") or (host.startswith("127.") and host.replace(".", "").isdigit())
