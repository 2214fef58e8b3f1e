"""Lets routes speak in msgspec structs, the broker's own included, and puts those in the OpenAPI schema."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import FastAPI, HTTPException, Path, Request, Response
from fastapi.openapi.utils import get_openapi

from tagwire_common.protocol.messages import UNREADABLE
from tagwire_dashboard.models import Problem
from tagwire_dashboard.problems import Refusal
from tagwire_dashboard.validation import reworded

T = TypeVar("T")
JobId = Annotated[str, Path(description="A job's id, or a unique prefix of it.")]

_REFERENCE = "#/components/schemas/{name}"
_MARK = "x-struct"
_JSON = "application/json"
_described: list[object] = []


class Json(Response):
    media_type = _JSON

    def render(self, content: object) -> bytes:
        return msgspec.json.encode(content)


async def limited(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The request's body, in pieces."""
    nbytes = 0
    async for piece in request.stream():
        if (nbytes := nbytes + len(piece)) > limit:
            raise HTTPException(413, f"the request is over the limit of {limit:,} bytes")
        yield piece


async def read(request: Request, kind: type[T], limit: int) -> T:
    """No body at all counts as an object with no fields."""
    body = b"".join([piece async for piece in limited(request, limit)]) or b"{}"
    return decode(body, kind)


def decode(text: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise Refusal(*reworded(str(error))) from None
    except UNREADABLE:
        raise Refusal("the request is not valid JSON in UTF-8") from None


def described(reply: object, *, body: object = None, status: int = 200, body_type: str = _JSON) -> dict[str, Any]:
    """A route's keywords that say what it takes and gives."""
    return {
        "status_code": status,
        "response_class": Response,
        "responses": {
            status: {"content": _content(reply)},
            "default": {"description": "What went wrong", "content": _content(Problem)},
        },
        "openapi_extra": {"requestBody": {"required": True, "content": _content(body, body_type)}} if body else None,
    }


def downloaded(media_type: str) -> dict[str, Any]:
    """The same for a route that gives a file."""
    keywords = described(Problem)
    keywords["responses"][200] = {"content": {media_type: {}}}
    return keywords


def _content(kind: object, media_type: str = _JSON) -> dict[str, Any]:
    """Leaves a mark for `schema`: msgspec must see all types at once to tell apart those of one name."""
    _described.append(kind)
    return {media_type: {"schema": {_MARK: len(_described) - 1}}}


def schema(app: FastAPI) -> dict[str, Any]:
    schemas, components = msgspec.json.schema_components(_described, ref_template=_REFERENCE)

    def resolve(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return schemas[node[_MARK]] if _MARK in node else {key: resolve(value) for key, value in node.items()}

    document: dict[str, Any] = resolve(
        get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    )
    document.setdefault("components", {}).setdefault("schemas", {}).update(components)
    return document
