"""Puts the FastAPI application together."""

import mimetypes
from functools import cache
from html import escape
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tagwire_broker.api.errors import BrokerError
from tagwire_common.version import VERSION
from tagwire_dashboard import api, monitoring, msgspec_routes, validation
from tagwire_dashboard.auth import login
from tagwire_dashboard.auth.origin_check import OriginCheck
from tagwire_dashboard.context import AppContext, CurrentContext
from tagwire_dashboard.files import routes as results
from tagwire_dashboard.live import events
from tagwire_dashboard.models import Problem
from tagwire_dashboard.pages import template
from tagwire_dashboard.prefix import PathPrefix, prefix_of, root_of, without_final_slash
from tagwire_dashboard.problems import ProblemResponse, problem_of

_STATIC = Path(__file__).parent / "static"
_VIEWS = ("/", "/jobs", "/jobs/{id}", "/submit")


def create_app(context: AppContext) -> FastAPI:
    description = "Times are seconds since the Unix epoch, and every rank is a world rank."
    # FastAPI's own pages for the schema load their scripts from the internet.
    app = FastAPI(title="tagwire", version=VERSION, description=description, openapi_url=None, redirect_slashes=False)
    app.state.context = context
    app.add_middleware(OriginCheck, url=context.url, hosts=context.hosts)
    app.add_middleware(PathPrefix, url=context.url)
    for kind in (BrokerError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    for part in (api, results, events, login, monitoring):
        app.include_router(part.router)
    for view in _VIEWS:
        app.add_api_route(view, _page, methods=["GET", "HEAD"], include_in_schema=False)
    schema = cache(lambda: msgspec_routes.schema(app))

    @app.get("/openapi.json", include_in_schema=False)
    def openapi(request: Request) -> Response:
        return msgspec_routes.Json(schema() | {"servers": [{"url": prefix_of(request.scope) or "."}]})

    mimetypes.add_type("text/javascript", ".js")  # Some systems' tables say text/plain, which browsers refuse to run.
    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


async def _page(request: Request, context: CurrentContext, token: str | None = None) -> Response:
    """The page holds no data, so anyone may load it: it asks for the token, and draws the view that its URL names."""
    if token is not None:
        return login.follow_link(request, context, token)
    return HTMLResponse(template("index.html").substitute(root=escape(root_of(request.scope))))


async def _explain(request: Request, error: Exception) -> Response:
    unrouted = isinstance(error, HTTPException) and error.status_code == 404
    if unrouted and (redirect := without_final_slash(request.scope)):
        return redirect
    response = ProblemResponse(_problem(request, error))
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _problem(request: Request, error: Exception) -> Problem:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        of_router = {
            "Not Found": f"the dashboard has nothing at {path}",
            "Method Not Allowed": f"{path} does not take {request.method} requests",
        }
        return Problem(error.status_code, of_router.get(error.detail, error.detail), getattr(error, "field", None))
    if isinstance(error, RequestValidationError):
        sentences, fields = zip(*map(validation.of_query, error.errors()), strict=True)
        return Problem(400, "; ".join(sentences), fields[0])
    if not isinstance(error, BrokerError):
        return Problem(400, "the request was cut short")
    problem = problem_of(error)
    # The broker's own words give its address, which is not for those who have not logged in.
    return problem if path.startswith("/api/") else Problem(problem.status, "the broker gives no answer")
