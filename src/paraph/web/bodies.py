"""JSON bodies, read only once the caller is known, and as strictly as a proposal from a file."""

from typing import Any, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError

from paraph.domain.canonical import parse_json, plain
from paraph.domain.errors import Invalid
from paraph.domain.value import describe

ModelT = TypeVar("ModelT", bound=BaseModel)
SCHEMAS: dict[str, Any] = {}
"""Those of the documented bodies, for the OpenAPI document's components."""


async def read(request: Request, model: type[ModelT], *, exact: bool = True) -> ModelT:
    """With `exact`, it refuses what canonical JSON cannot hold: NaN, huge numbers and broken text."""
    data = await request.body()
    return (
        _parse(data, model, exact)
        if is_small(request)
        else await run_in_threadpool(_parse, data, model, exact)
    )


def is_small(request: Request) -> bool:
    """Whether its body takes less time to parse than to hand to a thread."""
    length = request.headers.get("content-length", "")
    return length.isdecimal() and len(length) <= 3 and "transfer-encoding" not in request.headers


def _parse(data: bytes, model: type[ModelT], exact: bool) -> ModelT:
    value, hint = parse_json(data or b"{}"), "The fields are in /api/v1/openapi.json."
    if not isinstance(value, dict):
        raise Invalid("invalid_request", "The body is not a JSON object.", hint)
    try:
        return model.model_validate(plain(value) if exact else value)
    except ValidationError as error:
        raise Invalid("invalid_request", f"The body is not valid: {describe(error)}.", hint) from None


def documented(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `read`."""
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    SCHEMAS.update(schema.pop("$defs", {}))
    return {
        "requestBody": {"required": "required" in schema, "content": {"application/json": {"schema": schema}}}
    }
