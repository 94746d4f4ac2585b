"""What lies between two versions in the service's git repository."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from paraph.packs.deploy.contracts import Changes
from paraph.packs.deploy.settings import Service, located
from paraph.sdk import process

_TIMEOUT_SECONDS = 60
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")


class Unreadable(Exception):
    """Its argument says why, in a few words for the card."""


@dataclass(frozen=True)
class Difference:
    changes: Changes
    text: bytes
    """The commits, the migrations and then the diff."""


@dataclass(frozen=True)
class _Repository:
    folder: Path
    limit: int

    def git(self, *arguments: str, failure: str = "git failed") -> process.Finished:
        argv = ["git", "--no-pager", "-c", "core.quotePath=false", *arguments]
        done = process.run(argv, self.folder, _TIMEOUT_SECONDS, limit=self.limit, keep_start=True)
        if done.problem:
            raise Unreadable("git is not installed" if "not a program" in done.problem else failure)
        return done

    def lines(self, *arguments: str) -> list[bytes]:
        done = self.git(*arguments)
        if done.cut:
            raise Unreadable("too many to list")
        return done.out.splitlines()

    def commit(self, ref: str) -> str:
        asked = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return self.git(*asked, failure=f"git has no {ref}").out.decode().strip()


def between(
    service: Service, workspace: Path, live: str | None, new: str | None, limit: int, secrets: Iterable[str]
) -> Difference:
    """Raises `Unreadable`, since a deploy can be decided without its diff as long as the card says so."""
    if service.repository is None:
        raise Unreadable("no repository")
    if live is None or new is None:
        raise Unreadable("no version to compare")
    repository = _Repository(located(workspace, service.repository), limit)
    if not repository.folder.is_dir():
        raise Unreadable("the repository is missing")
    # It refuses one that another account owns.
    repository.git("rev-parse", "--git-dir", failure="git cannot open the repository")
    old, head = (repository.commit(service.ref.replace("{version}", each)) for each in (live, new))
    paths = ("--", *service.paths)
    log = ("log", "--no-show-signature", "--left-right", "--format=%m %h %s", f"{old}...{head}")
    commits = repository.lines(*log, *paths)
    # git puts a name with unusual characters in quotes.
    files = [name.strip(b'"') for name in repository.lines(*_DIFF, "--name-only", old, head, *paths)]
    migrations = [
        name
        for name in files
        if any(fnmatchcase(name.decode(errors="replace"), pattern) for pattern in service.migrations)
    ]
    diff = repository.git(*_DIFF, old, head, *paths)
    heading = [
        f"From {live} ({old}) to {new} ({head})".encode(),
        b"\nCommits (> comes in, < goes out):",
        *commits,
        b"\nMigrations:",
        *(migrations or [b"none"]),
    ]
    text = process.masked(b"\n".join([*heading, b"", diff.out]), secrets).encode()
    if diff.cut or len(text) > limit:
        note = f"Cut at the limit attachment_bytes. For all of it: git diff {old} {head}\n\n".encode()
        text = (note + text)[:limit]
    removed = sum(line.startswith(b"<") for line in commits)
    counts = Changes(
        commits=len(commits) - removed, removed_commits=removed, files=len(files), migrations=len(migrations)
    )
    return Difference(counts, text)
