"""Login tokens, which are signed with the cluster's token and expire, so that no link has to carry that one."""

import hmac
import re

LINK_SECONDS = 24 * 3600

_LOGIN_TOKEN = re.compile(r"1\.([0-9a-f]{1,12})\.[0-9a-f]{32}")


def issue(token: str, expires: float) -> str:
    claim = f"1.{int(expires):x}"
    signature = hmac.new(token.encode(), f"tagwire dashboard pass {claim}".encode(), "sha256").hexdigest()
    return f"{claim}.{signature[:32]}"


def admits(token: str, offered: str, now: float) -> bool:
    """Whether `offered` is the token, or a login token made from it that has not expired."""
    offered = offered.strip()
    if hmac.compare_digest(offered.encode(errors="replace"), token.encode()):
        return True
    if (match := _LOGIN_TOKEN.fullmatch(offered)) is None:
        return False
    expires = int(match[1], 16)
    return now < expires and hmac.compare_digest(offered, issue(token, expires))
