"""Finding the pages of this package and of the packs, and putting them on an application."""

import mimetypes
import pkgutil
from importlib import import_module

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response

from paraph.domain.errors import Invalid
from paraph.facade import Gate
from paraph.gate.packs import Pack
from paraph.identity import own_agents
from paraph.web.pages import company, failures
from paraph.web.pages.site import OWN, Pages, Site


def install(app: FastAPI) -> None:
    """Add the `pages`, or else the `router`, of each module here, and each pack's `Pack.pages`."""
    gate: Gate = app.state.gate
    company.provider(gate)  # A fault in these stops the server now, not someone's login later.
    if own_agents.SECTION in gate.settings.sections:
        gate.settings.section(own_agents.SECTION, own_agents.Allowance)
    parts, folders = [], {}
    for found in pkgutil.iter_modules([str(OWN)]):
        module = import_module(f"{__package__}.{found.name}")
        if part := _as_pages(getattr(module, "pages", None) or getattr(module, "router", None)):
            parts.append(part)
            app.include_router(part.router, include_in_schema=False)
    for pack in gate.packs:
        if pack.pages:
            parts.append(part := _of_pack(pack, pack.pages))
            # A pack may offer API routes too, so it says itself what is in the schema.
            app.include_router(part.router)
            if part.folder:
                folders[pack.name] = part.folder
    app.state.site = Site(parts, folders)
    app.add_api_route("/static/{name:path}", _static, include_in_schema=False)
    app.state.error_page = failures.error_page


def _as_pages(found: object) -> Pages | None:
    return Pages(found) if isinstance(found, APIRouter) else found if isinstance(found, Pages) else None


def _of_pack(pack: Pack, name: str) -> Pages:
    try:
        if part := _as_pages(pkgutil.resolve_name(name)):
            return part
        raise TypeError(f"{name} is neither Pages nor an APIRouter")
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise Invalid(
            "invalid_pack",
            f"The pages of the pack {pack.name} could not be loaded: {error}.",
            "Correct its `pages`, which is written module:name.",
        ) from error


async def _static(request: Request, name: str) -> Response:
    site: Site = request.app.state.site
    if name not in site.files:
        raise HTTPException(404)
    data, version = site.files[name]
    lasting = (
        "public, max-age=31536000, immutable" if request.query_params.get("v") == version else "no-cache"
    )
    return Response(data, headers={"Cache-Control": lasting}, media_type=mimetypes.guess_type(name)[0])
