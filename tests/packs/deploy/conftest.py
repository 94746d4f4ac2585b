from contextlib import ExitStack

import pytest

from tests.packs.deploy.cluster import Cluster
from tests.packs.deploy.registry import Registry
from tests.packs.deploy.rigs import CommandRig, KubernetesRig
from tests.packs.deploy.servers import Certificate, closed_port
from tests.web.pages.browsing import browse, chromium  # noqa: F401
from tests.web.serving import serve  # noqa: F401

_NEEDS_CLUSTER = pytest.mark.needs("kubernetes/bin/kube-apiserver", "docker-registry")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="session")
def dead_port():
    with closed_port() as port:
        yield port


@pytest.fixture(scope="package")
def registry(tmp_path_factory, certificate):
    with ExitStack() as stack:
        yield Registry(stack, tmp_path_factory.mktemp("registry"), certificate)


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, certificate):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("cluster"), certificate)


@pytest.fixture
def command(workspace):
    with ExitStack() as stack:
        yield CommandRig(stack, workspace)


@pytest.fixture
def kubernetes(workspace, cluster, registry, dead_port):
    with ExitStack() as stack:
        yield KubernetesRig(stack, workspace, cluster, registry, dead_port)


@pytest.fixture(params=["command", pytest.param("kubernetes", marks=_NEEDS_CLUSTER)])
def rig(request, workspace):
    return request.getfixturevalue(request.param)
