"""Artifacts that are files. A target is only ever given a copy whose digest has been checked."""

import glob
import hashlib
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from paraph import Conflict, Invalid, Unavailable
from paraph.packs.deploy.contracts import VERSION, Release
from paraph.packs.deploy.words import _
from paraph.sdk.actions import located

KEPT = "deploy-artifacts"
_BUILDS_SEARCHED = 20


@dataclass(frozen=True)
class Files:
    workspace: Path
    template: str

    def resolve(self, version: str) -> Release:
        if digest := _digest(self._build(version)):
            return Release(digest=digest, version=version)
        raise Invalid(
            "unknown_version",
            _("There is no build %(file)s.", file=self._build(version).name),
            _("Check the version, and that its build has finished."),
        )

    def version_of(self, digest: str) -> str | None:
        """Looks among the newest builds, since each has to be read."""
        before, *after = str(self._build("{version}")).split("{version}")
        named = re.compile(f"{re.escape(before)}({VERSION})" + r"(?:\1)".join(map(re.escape, after)))
        paths = Path("/").glob("*".join(map(glob.escape, (before.lstrip("/"), *after))))
        builds = [
            (path, found[1]) for path in paths if path.is_file() and (found := named.fullmatch(str(path)))
        ]
        builds.sort(key=lambda build: -build[0].stat().st_mtime)
        return next((version for path, version in builds[:_BUILDS_SEARCHED] if _digest(path) == digest), None)

    def obtainable(self, release: Release) -> bool:
        return self._find(release) is not None

    def pin(self, release: Release) -> str:
        """The path of the workspace's own copy, which outlives the build folder's pruning."""
        found, folder = self._find(release), self._folder(release)
        if found and found.parent == folder:
            return str(found)
        if found:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    copy = Path(shutil.copy(found, scratch))
                    if _digest(copy) == release.digest:
                        copy.chmod(copy.stat().st_mode & 0o555)
                        return str(copy.replace(folder / copy.name))
            except OSError as error:
                raise Unavailable(
                    "artifact_not_copied", f"{found.name} could not be copied: {error.strerror}."
                ) from None
        raise Conflict(
            "artifact_changed",
            _("The build of %(version)s is no longer the file on the card.", version=release.name),
        )

    def _build(self, version: str) -> Path:
        return located(self.workspace, self.template.replace("{version}", version))

    def _folder(self, release: Release) -> Path:
        return self.workspace / KEPT / release.digest.removeprefix("sha256:")

    def _find(self, release: Release) -> Path | None:
        builds = [self._build(release.version)] if release.version else []
        candidates = [*self._folder(release).glob("*"), *builds]
        return next((each for each in candidates if _digest(each) == release.digest), None)


def _digest(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise Unavailable(
            "artifact_unreadable", f"{path.name} cannot be read: {error.strerror}.", "Check its permissions."
        ) from None
