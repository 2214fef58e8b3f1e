"""The reply to a request that fails: JSON for a program, and a page for someone who has followed a link."""

from html import escape
from http import HTTPStatus

import msgspec
from fastapi import HTTPException, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from tagwire_broker.api import errors
from tagwire_dashboard.models import Problem
from tagwire_dashboard.pages import template
from tagwire_dashboard.prefix import root_of
from tagwire_dashboard.validation import reworded

_STATUSES = {
    errors.Rejected: 400,
    errors.NoSuchJob: 404,
    errors.AmbiguousJob: 409,
    errors.Unreachable: 503,
    errors.StoreError: 507,
}


class Refusal(HTTPException):
    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(400, detail)
        self.field = field


class ProblemResponse(Response):
    media_type = "application/json"

    def __init__(self, problem: Problem) -> None:
        challenge = {"WWW-Authenticate": "Bearer"} if problem.status == 401 else None
        super().__init__(msgspec.json.encode(problem), problem.status, challenge)
        self._problem = problem

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "text/html" not in Headers(scope=scope).get("accept", ""):
            return await super().__call__(scope, receive, send)
        detail = self._problem.detail
        page = template("problem.html").substitute(
            root=escape(root_of(scope)),
            title=HTTPStatus(self.status_code).phrase.capitalize(),
            detail=escape(f"{detail[:1].upper()}{detail[1:]}."),
        )
        headers = {name: value for name, value in self.headers.items() if not name.startswith("content-")}
        await HTMLResponse(page, self.status_code, headers)(scope, receive, send)


def problem_of(error: errors.BrokerError) -> Problem:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 502)
    return Problem(status, *reworded(str(error))) if status == 400 else Problem(status, str(error))
