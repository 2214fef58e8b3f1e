"""Who is let in: the bearer of the cluster's token or of a login token, and a browser with a session."""

import hashlib
import time
from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tagwire_dashboard.auth import login_tokens
from tagwire_dashboard.auth.sessions import SESSION_SECONDS
from tagwire_dashboard.context import AppContext, CurrentContext
from tagwire_dashboard.models import Login, Session
from tagwire_dashboard.msgspec_routes import Json, described, read
from tagwire_dashboard.prefix import prefix_of

_LARGEST_LOGIN = 16 * 1024

router = APIRouter(prefix="/api/v1/session", tags=["login"])

_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="What `tagwire token` prints.")


async def _login_check(
    request: Request, context: CurrentContext, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Callable[[], bool]:
    def logged_in() -> bool:
        """Either will do, since a proxy may add an Authorization header of its own."""
        if bearer and login_tokens.admits(context.token, bearer.credentials, time.time()):
            return True
        return _session_cookie(request, context) is not None

    return logged_in


LoginCheck = Annotated[Callable[[], bool], Depends(_login_check)]
"""Says whether the caller is logged in at this moment. A reply that streams asks again before each part."""


async def require_login(logged_in: LoginCheck) -> None:
    if not logged_in():
        raise HTTPException(401, "log in with `tagwire link`, or send the header `Authorization: Bearer TOKEN`")


def follow_link(request: Request, context: AppContext, offered: str) -> Response:
    """Trades a link's login token for the cookie, and takes it out of the address bar.

    A Location that is only a query keeps the browser's path, whatever a proxy has taken from it. The query is never
    empty, as some clients would then keep the old one.
    """
    if not login_tokens.admits(context.token, offered, time.time()):
        return RedirectResponse("?login=refused", 303)
    rest = request.url.remove_query_params("token")
    return _with_session(RedirectResponse(f"?{rest.query or 'login=accepted'}", 303), request, context)


@router.get("", **described(Session))
async def session(request: Request, context: CurrentContext, logged_in: LoginCheck) -> Response:
    """Says whether the caller is logged in, and renews the cookie if there is one."""
    if not logged_in():
        return Json(Session(authenticated=False))
    response = _logged_in(context)
    cookie = _session_cookie(request, context)
    return _renewed(response, request, context, cookie) if cookie else response


@router.post("", **described(Session, body=Login))
async def log_in(request: Request, context: CurrentContext) -> Response:
    """Trades the token for the login cookie."""
    login = await read(request, Login, _LARGEST_LOGIN)
    pasted = login.token.partition("?token=")[2] or login.token  # People paste the whole link, too.
    if not any(login_tokens.admits(context.token, offered, time.time()) for offered in (login.token, pasted)):
        raise HTTPException(401, "that is not this cluster's token")
    return _with_session(_logged_in(context), request, context)


@router.delete("", **described(Session))
async def log_out(request: Request, context: CurrentContext) -> Response:
    """Ends the cookie's session, with its streams and downloads. No copy of that cookie works again."""
    if cookie := _session_cookie(request, context):
        try:
            context.sessions.end(cookie)
        except OSError as error:
            raise HTTPException(500, f"the dashboard cannot delete the session's file: {error.strerror}") from None
    response = Json(Session(authenticated=False))
    response.delete_cookie(_cookie_name(request, context), _cookie_path(request), httponly=True, samesite="strict")
    return response


def _logged_in(context: AppContext) -> Response:
    return Json(Session(authenticated=True, job=context.job, folder=context.folder))


def _cookie_name(request: Request, context: AppContext) -> str:
    """Browsers share cookies among a host's ports and nested paths, and two dashboards must not log each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    name = f"tagwire-{port}" if port.isascii() and port.isdigit() else "tagwire"
    prefix = prefix_of(request.scope) or urlsplit(context.url).path
    return f"{name}-{hashlib.sha256(prefix.encode()).hexdigest()[:8]}" if prefix else name


def _cookie_path(request: Request) -> str:
    """So that the other servers behind a proxy are not sent the cookie."""
    return prefix_of(request.scope) or "/"


def _is_https(request: Request, context: AppContext) -> bool:
    """Behind several proxies, X-Forwarded-Proto is a list that starts with the browser's."""
    forwarded = request.headers.get("x-forwarded-proto", "").partition(",")[0].strip()
    return forwarded == "https" or f"{context.url}/".startswith(f"https://{request.headers.get('host')}/")


def _session_cookie(request: Request, context: AppContext) -> str | None:
    cookie = request.cookies.get(_cookie_name(request, context))
    return cookie if cookie and context.sessions.admits(cookie, time.time()) else None


def _with_session(response: Response, request: Request, context: AppContext) -> Response:
    """A browser that logs in again keeps its session, so that one logout also ends its older windows."""
    return _renewed(
        response, request, context, _session_cookie(request, context) or context.sessions.start(time.time())
    )


def _renewed(response: Response, request: Request, context: AppContext, cookie: str) -> Response:
    context.sessions.renew(cookie, time.time())
    response.set_cookie(
        _cookie_name(request, context),
        cookie,
        path=_cookie_path(request),
        max_age=None if context.job else SESSION_SECONDS,
        httponly=True,
        samesite="strict",
        secure=_is_https(request, context),
    )
    return response
