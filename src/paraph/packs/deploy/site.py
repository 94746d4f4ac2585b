"""One service on one target, put together from the settings."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from paraph import Gate, Unavailable
from paraph.packs.deploy import journal
from paraph.packs.deploy.command import CommandTarget
from paraph.packs.deploy.contracts import Live
from paraph.packs.deploy.files import Files
from paraph.packs.deploy.settings import DeploySettings, Service, TargetSettings
from paraph.packs.deploy.target import Source, Target
from paraph.sdk.process import GRACE_SECONDS


@dataclass(frozen=True)
class Site:
    id: str
    service: Service
    settings: TargetSettings
    source: Source
    target: Target
    secrets: tuple[str, ...]

    @property
    def setup(self) -> str:
        """A digest of how a deploy is carried out here, so that a signature covers that too."""
        how = self.service.model_dump_json(include={"image", "file"}) + self.settings.model_dump_json(
            exclude_defaults=True, exclude={"timeout_seconds", "healthy_within_seconds"}
        )
        return hashlib.sha256(how.encode()).hexdigest()

    @property
    def lingers(self) -> timedelta:
        """How long a change can go on after the process that asked for it has died."""
        is_command = self.settings.kind == "command"
        return timedelta(seconds=self.settings.timeout_seconds + 2 * GRACE_SECONDS if is_command else 0)

    def live(self, db: Connection) -> Live:
        """What the target runs, with its version looked up where the target keeps only a digest."""
        live = self.target.live()
        if live.version or not live.digest:
            return live
        version = journal.version_of(db, self.id, live.digest)
        if version is None and isinstance(self.source, Files):
            with suppress(OSError, Unavailable):
                version = self.source.version_of(live.digest)
        return live.model_copy(update={"version": version})


def open_site(gate: Gate, catalogue: DeploySettings, service_name: str, target_name: str) -> Site:
    service, settings = catalogue.find(service_name, target_name)
    id = f"{service_name}/{target_name}"
    source: Source
    target: Target
    if service.image is None:
        source, secrets = Files(gate.workspace, service.file or ""), []
    else:
        from paraph.packs.deploy.registry import Images

        source = images = Images(service.image, catalogue.registries, gate.workspace)
        secrets = [images.password]
    if settings.kind == "command":
        secrets += [os.environ.get(name, "") for name in settings.secret_env]
        target = CommandTarget(service_name, target_name, settings, gate.workspace, secrets)
    else:
        from paraph.packs.deploy.cluster import KubernetesTarget

        target = KubernetesTarget(id, settings, gate.workspace, images)
    return Site(id, service, settings, source, target, tuple(secrets))
