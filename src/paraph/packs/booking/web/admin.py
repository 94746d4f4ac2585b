"""Managing resources."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from paraph import Conflict, Invalid
from paraph.packs.booking import catalogue
from paraph.packs.booking.resources import all_resources, resource, tidied
from paraph.sdk.pages import Visit, allow_upload
from paraph.sdk.sheets import Imported

router = APIRouter(prefix="/admin/resources", include_in_schema=False)
_PAGE = 100


def _listing(visit: Visit, imported: Imported | None = None, start: int = 0) -> Response:
    visit.require("admin")
    with visit.gate.transaction() as tx:
        known = all_resources(tx.db)
    shown, paging = known[start : start + _PAGE], (len(known), start, _PAGE)
    return visit.render("booking/resources.html", resources=shown, paging=paging, imported=imported)


@router.get("")
def resources_page(visit: Visit, start: int = 0) -> Response:
    return _listing(visit, start=max(start, 0))


@router.get("/edit")
def resource_page(visit: Visit, id: str = "") -> Response:
    visit.require("admin")
    with visit.gate.transaction() as tx:
        return visit.render("booking/resource.html", old=resource(tx.db, id) if id else None)


async def _fields(request: Request) -> dict[str, str]:
    return {name: str(each).strip() for name, each in (await request.form()).items()}


@router.post("/edit")
def save_resource(visit: Visit, sent: Annotated[dict[str, str], Depends(_fields)]) -> Response:
    visit.require("admin")
    with visit.gate.transaction() as tx:
        known = {each.id.casefold(): each for each in all_resources(tx.db)}
    old = known.get(tidied(sent.get("id", "")).casefold())
    if old and sent.get("new"):
        raise Conflict("id_taken", f"There is a resource {old.id} already.", "Choose another id.")
    cells = {name: sent[name] for name in catalogue.COLUMNS if name in sent}
    catalogue.store(visit.gate, [catalogue.parsed(cells, old)], visit.person.id)
    return visit.redirect("/admin/resources?saved")


@router.get("/export")
def export(visit: Visit) -> Response:
    visit.require("admin")
    headers = {"Content-Disposition": 'attachment; filename="resources.csv"'}
    return Response(catalogue.export_resources(visit.gate), media_type="text/csv", headers=headers)


async def _upload(request: Request, _: Visit) -> bytes:
    allow_upload(request)
    file = (await request.form()).get("file")
    if file is None or isinstance(file, str):
        raise Invalid("usage", "No file was sent.", "Choose a CSV file.")
    return await file.read()


@router.post("/import")
def import_(
    visit: Visit,
    data: Annotated[bytes, Depends(_upload)],
    sent: Annotated[dict[str, str], Depends(_fields)],
) -> Response:
    visit.require("admin")
    encoding, dry_run = sent.get("encoding") or "utf-8", "dry_run" in sent
    done = catalogue.import_resources(
        visit.gate, data, encoding=encoding, dry_run=dry_run, by=visit.person.id
    )
    return _listing(visit, done)
