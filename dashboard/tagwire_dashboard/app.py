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

from tagwire_broker.api.errors import BrokerError
from tagwire_common.version import VERSION
from tagwire_dashboard import api, monitoring, msgspec_routes
from tagwire_dashboard.auth import login
from tagwire_dashboard.auth.origin_check import OriginCheck
from tagwire_dashboard.context import AppContext, CurrentContext
from tagwire_dashboard.live import events

_STATIC = Path(__file__).parent / "static"
_VIEWS = ("/", "/jobs", "/jobs/{id}", "/submit")


def create_app(context: AppContext) -> FastAPI:
    description = "Times are seconds since the Unix epoch, and every rank is a world rank."
    # FastAPI's own pages for the schema load their scripts from the internet.
    app = FastAPI(title="tagwire", version=VERSION, description=description, openapi_url=None)
    app.state.context = context
    app.add_middleware(OriginCheck, url=context.url, hosts=context.hosts)
    for kind in (BrokerError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    for part in (api, events, login, monitoring):
        app.include_router(part.router)
    for view in _VIEWS:
        app.add_api_route(view, _page, methods=["GET", "HEAD"], include_in_schema=False)
    schema = cache(lambda: msgspec_routes.schema(app))
    app.add_api_route("/openapi.json", lambda: msgspec_routes.Json(schema()), include_in_schema=False)
    mimetypes.add_type("text/javascript", ".js")  # Some systems' tables say text/plain, which browsers refuse to run.
    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


async def _page(request: Request, context: CurrentContext, token: str | None = None) -> Response:
    """The page holds no data, so anyone may load it: it asks for the token, and draws the view that its URL names."""
    if token is not None:
        return login.follow_link(request, context, token)
    return FileResponse(_STATIC / "index.html")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = msgspec_routes.problem(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        return msgspec_routes.problem(400, "; ".join(f"{each['loc'][1]}: {each['msg']}" for each in error.errors()))
    if isinstance(error, ClientDisconnect):
        return msgspec_routes.problem(400, "the request was cut short")
    status = msgspec_routes.status_of(error)
    # The broker's own words give its address, which is not for those who have not logged in.
    private = request.url.path.startswith("/api/")
    return msgspec_routes.problem(status, str(error) if private else "the broker gives no answer")
