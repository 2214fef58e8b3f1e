"""Who is let in: the bearer of the token or of a pass, in a header, a link or the login cookie."""

import time
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tagwire_dashboard import passes
from tagwire_dashboard.models import Login, Session
from tagwire_dashboard.site import CurrentSite, Site
from tagwire_dashboard.typed import Json, described, read

_LARGEST_LOGIN = 16 * 1024

router = APIRouter(prefix="/api/v1/session", tags=["login"])

_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="What `tagwire token` prints.")


async def _admitted(
    request: Request, site: CurrentSite, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> bool:
    offered = bearer.credentials if bearer else request.cookies.get(_cookie_name(request), "")
    return passes.admits(site.token, offered, time.time())


Admitted = Annotated[bool, Depends(_admitted)]


async def require_login(admitted: Admitted) -> None:
    if not admitted:
        raise HTTPException(401, "log in with `tagwire link`, or send the header `Authorization: Bearer TOKEN`")


def follow_link(request: Request, site: Site, offered: str) -> Response:
    """Trades a link's pass for the cookie, and takes it out of the address bar."""
    if not passes.admits(site.token, offered, time.time()):
        return RedirectResponse(f"{request.url.path}?login=refused", 303)
    rest = request.url.remove_query_params("token")
    return _with_cookie(RedirectResponse(f"{rest.path}?{rest.query}".rstrip("?"), 303), request, site)


@router.get("", **described(Session))
async def session(request: Request, site: CurrentSite, admitted: Admitted) -> Response:
    """Says whether the caller is logged in, and renews the cookie if so."""
    if not admitted:
        return Json(Session(authenticated=False))
    return _with_cookie(Json(Session(authenticated=True, job=site.job)), request, site)


@router.post("", **described(Session, body=Login))
async def log_in(request: Request, site: CurrentSite) -> Response:
    """Trades the token for the login cookie."""
    login = await read(request, Login, _LARGEST_LOGIN)
    pasted = login.token.partition("?token=")[2] or login.token  # People paste the whole link, too.
    if not any(passes.admits(site.token, offered, time.time()) for offered in (login.token, pasted)):
        raise HTTPException(401, "that is not this cluster's token")
    return await session(request, site, admitted=True)


@router.delete("", **described(Session))
async def log_out(request: Request) -> Response:
    """Deletes the login cookie."""
    response = Json(Session(authenticated=False))
    response.delete_cookie(_cookie_name(request), httponly=True, samesite="strict")
    return response


def _cookie_name(request: Request) -> str:
    """Browsers share cookies among a host's ports, and two dashboards must not log each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"tagwire-{port}" if port.isascii() and port.isdigit() else "tagwire"


def _with_cookie(response: Response, request: Request, site: Site) -> Response:
    response.set_cookie(
        _cookie_name(request),
        passes.issue(site.token, time.time() + passes.SESSION_SECONDS),
        max_age=None if site.job else passes.SESSION_SECONDS,
        httponly=True,
        samesite="strict",
        secure=site.url == f"https://{request.headers.get('host')}" or request.url.scheme == "https",
    )
    return response
