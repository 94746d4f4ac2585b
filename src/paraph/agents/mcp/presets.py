"""Cards and previews for the reference filesystem and git servers, by the name that each gives itself."""

from collections.abc import Mapping
from dataclasses import dataclass

from paraph.agents.mcp.settings import CardRow, Labelled, Preview


@dataclass(frozen=True)
class Preset:
    card: Mapping[CardRow, str | Labelled]
    preview: Preview


def _card(what: str, **rows: tuple[str, str]) -> dict[CardRow, str | Labelled]:
    labelled = {row: Labelled(label=label, text=f"{{{name}}}") for row, (label, name) in rows.items()}
    return {"what": what, **labelled}  # type: ignore[dict-item]


_FILE, _REPOSITORY = ("File", "path"), ("Repository", "repo_path")
_STAGED = Preview(tool="git_diff_staged", title="Staged changes")
_STATUS = Preview(tool="git_status", title="Status now")

PRESETS: Mapping[str, Mapping[str, Preset]] = {
    "secure-filesystem-server": {
        "edit_file": Preset(
            _card("Edit a file", target=_FILE),
            Preview(arguments={"dryRun": True}, title="Changes", covers=("edits",)),
        ),
        "write_file": Preset(
            _card("Write a file", target=_FILE),
            Preview(tool="read_text_file", title="Changes", replaced_by="content"),
        ),
    },
    "mcp-git": {
        "git_commit": Preset(
            _card("Commit the staged changes", target=_REPOSITORY, why=("Message", "message")), _STAGED
        ),
        "git_reset": Preset(_card("Unstage all changes", target=_REPOSITORY), _STAGED),
        "git_add": Preset(_card("Stage files", target=_REPOSITORY, artifact=("Files", "files")), _STATUS),
        "git_checkout": Preset(
            _card("Switch branch", target=_REPOSITORY, artifact=("Branch", "branch_name")), _STATUS
        ),
    },
}
