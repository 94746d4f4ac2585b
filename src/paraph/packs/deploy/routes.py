"""The route by which CI posts test reports."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from paraph.packs.deploy import evidence
from paraph.sdk.pages import TheGate, allow_upload, needs

router = APIRouter(prefix="/api/v1", tags=["deploy"])

# Surefire writes a file for each test class.
_MOST_FILES = 10_000
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}, "minItems": 1}
_FORM = {"schema": {"type": "object", "required": ["report"], "properties": {"report": _FILES}}}


@router.post(
    "/evidence/{digest}",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": _FORM}}},
)
async def add_evidence(
    request: Request,
    gate: TheGate,
    caller: Annotated[Any, needs("evidence")],
    digest: str,
    suite: Annotated[str | None, Query(description="Replaces your earlier reports of this name.")] = None,
) -> evidence.Posted:
    """Post JUnit XML files for the artifact with this digest. All of them are stored, or none."""
    # The form is read here and not by FastAPI, so that the token is checked before the body is accepted.
    allow_upload(request)
    async with request.form(max_files=_MOST_FILES) as form:
        uploads = [each for each in form.getlist("report") if not isinstance(each, str)]
        files = (((each.filename or "A file")[:200], each.file.read()) for each in uploads)
        return await run_in_threadpool(evidence.add, gate, caller.id, digest, files, suite)
