"""Lets routes speak in msgspec structs, the broker's own included, and puts those in the OpenAPI schema."""

from typing import Any, TypeVar

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.openapi.utils import get_openapi

from tagwire_common.protocol.messages import UNREADABLE
from tagwire_dashboard.models import Problem
from tagwire_dashboard.problems import Refusal
from tagwire_dashboard.validation import reworded

T = TypeVar("T")

_REFERENCE = "#/components/schemas/{name}"
_MARK = "x-struct"
_described: list[object] = []


class Json(Response):
    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return msgspec.json.encode(content)


async def read(request: Request, kind: type[T], limit: int) -> T:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            raise HTTPException(413, f"the request is over the limit of {limit:,} bytes")
    return decode(body, kind)


def decode(text: bytes | bytearray, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise Refusal(*reworded(str(error))) from None
    except UNREADABLE:
        raise Refusal("the request is not valid JSON in UTF-8") from None


def described(reply: object, *, body: object = None, status: int = 200) -> dict[str, Any]:
    """A route's keywords that say what it takes and gives."""
    return {
        "status_code": status,
        "response_class": Response,
        "responses": {
            status: {"content": _content(reply)},
            "default": {"description": "What went wrong", "content": _content(Problem)},
        },
        "openapi_extra": {"requestBody": {"required": True, "content": _content(body)}} if body else None,
    }


def _content(kind: object) -> dict[str, Any]:
    """Leaves a mark for `schema`: msgspec must see all types at once to tell apart those of one name."""
    _described.append(kind)
    return {"application/json": {"schema": {_MARK: len(_described) - 1}}}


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
