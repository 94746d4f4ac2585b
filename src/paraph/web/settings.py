"""The table `[web]` of paraph.toml."""

from typing import Annotated

from pydantic import Field

from paraph.domain.value import Value


class WebSettings(Value):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    """By default the port of a localhost `origin`, or else 8750."""
    allowed_hosts: tuple[str, ...] = ()
    """Names by which the server may be reached, besides the origin's and its own address."""
