"""Reading a server's answers, trusting them no further than they can be checked."""

from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from paraph.domain.canonical import canonical, parse_json, sha256
from paraph.domain.errors import Conflict, Invalid, NotFound, ParaphError, Refused, Unavailable
from paraph.domain.run import Run
from paraph.domain.statement import MEANINGS, Choice, Statement
from paraph.domain.value import describe

ModelT = TypeVar("ModelT", bound=BaseModel)
_KINDS = {400: Invalid, 401: Refused, 403: Refused, 404: NotFound, 409: Conflict, 413: Invalid, 422: Invalid}
_STANDARD = ("type", "title", "status", "detail", "code", "hint", "message")


def _strange(cause: str) -> Unavailable:
    hint = "Check that PARAPH_URL names a Paraph server, and that this client is not older than it."
    return Unavailable("bad_answer", f"The server's answer cannot be read: {cause}.", hint)


def json_of(response: httpx.Response) -> Any:
    try:
        return parse_json(response.content)
    except Invalid:
        raise _strange(f"it has status {response.status_code} and is not JSON") from None


def error_of(response: httpx.Response) -> ParaphError:
    """The error that the gate raised, of the same class and with the same code."""
    if not response.headers.get("content-type", "").startswith("application/problem+json"):
        moved = (
            f" and points to {response.headers['location'][:200]}" if response.has_redirect_location else ""
        )
        return _strange(f"it has status {response.status_code}{moved}")
    body = json_of(response)
    if not isinstance(body, dict) or "code" not in body:
        return _strange(f"it has status {response.status_code}")
    error = _KINDS.get(response.status_code, Unavailable)(
        *(str(body.get(each, "")) for each in ("code", "detail", "hint"))
    )
    error.details = {name: value for name, value in body.items() if name not in _STANDARD}
    return error


def parsed(model: type[ModelT], value: Any) -> ModelT:
    """Fields from a newer server are ignored, except in what is signed: nobody signs what they cannot see."""
    try:
        return model.model_validate(value, extra=None if model in (Run, Statement) else "ignore")
    except ValidationError as error:
        raise _strange(describe(error)) from None


def as_run(value: Any) -> Run:
    """A run whose brief has the digest that it is said to have. Every card is drawn from one of these."""
    run = parsed(Run, value)
    if run.brief is not None and (run.brief.run != run.id or _digest(value["brief"]) != run.brief_digest):
        raise _mismatch("The brief that the server sent does not have its digest.")
    return run


def _digest(brief: Any) -> str | None:
    try:
        return sha256(canonical(brief))
    except ValueError:
        return None


def checked_statement(statement: Statement, run: Run, decision: Choice, comment: str) -> Statement:
    """The server words the statement, and must not be able to have a key sign something else."""
    meaning = MEANINGS.get(statement.language, {}).get(decision)
    said = (statement.run, statement.brief, statement.decision, statement.meaning, statement.comment)
    if said != (run.id, run.brief_digest, decision, meaning, comment):
        raise _mismatch("The server's statement does not say what was asked for.")
    if run.brief is None and decision in ("confirm", "approve", "countersign"):
        raise _mismatch("The server did not show the brief that it wants signed.")
    if run.brief and run.brief.gate != statement.gate:
        raise _mismatch("The server's statement names another gate than its brief does.")
    return statement


def _mismatch(message: str) -> Conflict:
    return Conflict("brief_mismatch", message, "Nothing was signed. Tell the gate's operator.")
