"""Puts the FastAPI application together."""

import mimetypes
from functools import cache
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tagwire._version import VERSION
from tagwire_broker.errors import BrokerError
from tagwire_dashboard import api, live, login, monitoring, typed
from tagwire_dashboard.guard import Guard
from tagwire_dashboard.site import CurrentSite, Site

_STATIC = Path(__file__).parent / "static"
_VIEWS = ("/", "/jobs", "/jobs/{id}", "/submit")


def create_app(site: Site) -> FastAPI:
    description = "Times are seconds since the Unix epoch, and every rank is a world rank."
    # FastAPI's own pages for the schema load their scripts from the internet.
    app = FastAPI(title="tagwire", version=VERSION, description=description, openapi_url=None)
    app.state.site = site
    app.add_middleware(Guard, url=site.url, hosts=site.hosts)
    for kind in (BrokerError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    for part in (api, live, login, monitoring):
        app.include_router(part.router)
    for view in _VIEWS:
        app.add_api_route(view, _page, methods=["GET", "HEAD"], include_in_schema=False)
    schema = cache(lambda: typed.schema(app))
    app.add_api_route("/openapi.json", lambda: typed.Json(schema()), include_in_schema=False)
    mimetypes.add_type("text/javascript", ".js")  # Some systems' tables say text/plain, which browsers refuse to run.
    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


async def _page(request: Request, site: CurrentSite, token: str | None = None) -> Response:
    """The page holds no data, so anyone may load it: it asks for the token, and draws the view that its URL names."""
    if token is not None:
        return login.follow_link(request, site, token)
    return FileResponse(_STATIC / "index.html")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = typed.problem(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        return typed.problem(400, "; ".join(f"{each['loc'][1]}: {each['msg']}" for each in error.errors()))
    if isinstance(error, ClientDisconnect):
        return typed.problem(400, "the request was cut short")
    status = typed.status_of(error)
    # The broker's own words give its address, which is not for those who have not logged in.
    private = request.url.path.startswith("/api/")
    return typed.problem(status, str(error) if private else "the broker gives no answer")
