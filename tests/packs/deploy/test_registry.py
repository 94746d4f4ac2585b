import secrets
from contextlib import ExitStack

import pytest

from paraph import Invalid, Unavailable
from paraph.packs.deploy import registry as module
from paraph.packs.deploy.contracts import Release
from paraph.packs.deploy.registry import Images
from paraph.packs.deploy.settings import RegistrySettings
from tests.packs.deploy.registry import DOCKER, OCI, PASSWORD, USER, Registry

pytestmark = pytest.mark.needs("docker-registry")


@pytest.fixture
def repository():
    return f"team/{secrets.token_hex(4)}"


@pytest.fixture
def images(registry, repository, tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRY_PASSWORD", PASSWORD)
    usual = {"username": USER, "password_env": "REGISTRY_PASSWORD", "ca_file": str(registry.certificate.file)}

    def make(host=registry.host, name=repository, **settings):
        return Images(f"{host}/{name}", {host: RegistrySettings(**usual | settings)}, tmp_path)

    return make


@pytest.mark.parametrize("types", [OCI, DOCKER], ids=["oci", "docker"])
@pytest.mark.parametrize("platforms", [(), ("amd64", "arm64")], ids=["one", "index"])
def test_a_tag_resolves_to_the_digest_that_the_registry_gave_it(
    registry, repository, images, types, platforms
):
    pushed = registry.push(repository, "1.0", platforms=platforms, types=types)
    release = images().resolve("1.0")
    assert release == Release(digest=pushed, version="1.0")
    assert images().obtainable(release)


@pytest.fixture
def downloads(monkeypatch):
    """The manifests that the pack fetches with GET."""
    send, fetched = module._send, []

    def counted(http, method, url, **options):
        if method == "GET" and "/manifests/" in str(url):
            fetched.append(url.rpartition("/")[2])
        return send(http, method, url, **options)

    monkeypatch.setattr(module, "_send", counted)
    return fetched


def test_each_manifest_is_downloaded_once_and_a_tag_never(registry, repository, images, downloads, tmp_path):
    registry.push(repository, "1.0", platforms=("amd64", "arm64"))
    release = images().resolve("1.0")
    assert downloads == []
    assert [images().obtainable(release) for _ in range(3)] == [True] * 3
    assert len(downloads) == len(set(downloads)) == 3
    (tmp_path / "deploy-artifacts/manifests" / release.digest.removeprefix("sha256:")).write_text("{")
    assert (images().obtainable(release), downloads[3:]) == (True, [release.digest])


def test_a_registry_that_names_no_digest_has_its_manifest_hashed(registry, repository, images, monkeypatch):
    pushed, send = registry.push(repository, "1.0"), module._send

    def without_the_header(*arguments, **options):
        response, body = send(*arguments, **options)
        response.headers.pop("Docker-Content-Digest", None)
        return response, body

    monkeypatch.setattr(module, "_send", without_the_header)
    assert images().resolve("1.0").digest == pushed


def test_a_public_image_needs_no_login(registry, images):
    pushed = registry.push("public/cart", "1.0")
    assert images(name="public/cart", username=None, password_env=None).resolve("1.0").digest == pushed


def test_a_registry_may_ask_for_the_password_itself(tmp_path, certificate, images):
    with ExitStack() as stack:
        basic = Registry(stack, tmp_path, certificate, auth="basic")
        pushed = basic.push("cart", "1.0")
        assert images(basic.host, "cart").resolve("1.0").digest == pushed


@pytest.mark.parametrize("lost", ["platform", "layer"])
def test_an_index_that_lost_a_part_is_not_obtainable(registry, repository, images, lost):
    digest = registry.push(repository, "1.0", platforms=("amd64", "arm64"))
    arm = registry.manifest(repository, digest)["manifests"][1]["digest"]
    layer = registry.manifest(repository, arm)["layers"][0]["digest"]
    assert images().obtainable(images().resolve("1.0"))
    registry.call("DELETE", repository, f"manifests/{arm}" if lost == "platform" else f"blobs/{layer}")
    assert not images().obtainable(images().resolve("1.0"))


@pytest.mark.parametrize("tag", ["9.9", "1.0+build"])
def test_an_unknown_tag_is_named(registry, repository, images, tag):
    registry.push(repository, "1.0")
    with pytest.raises(Invalid) as raised:
        images().resolve(tag)
    assert raised.value.message == f"{registry.host}/{repository} has no tag {tag}."


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"username": "nobody"}, "does not let this login read"),
        ({"username": None, "password_env": None}, "does not let anyone without a login read"),
        ({"password_env": "PARAPH_NOT_SET"}, "PARAPH_NOT_SET is not set"),
        ({"password_env": None, "password_file": "absent"}, "absent cannot be read"),
        ({"ca_file": None}, "no trusted TLS connection"),
        ({"ca_file": "absent"}, "ca_file that cannot be read"),
        ({"plain_http": True}, "status 400|cannot be reached"),
    ],
)
def test_a_fault_is_named_without_the_password(images, settings, cause):
    with pytest.raises(Unavailable, match=cause) as raised:
        images(**settings).resolve("1.0")
    assert PASSWORD not in str(raised.value.to_dict())


def test_an_unreachable_registry_is_not_taken_for_a_missing_image(images, dead_port):
    with pytest.raises(Unavailable, match="cannot be reached"):
        images(f"127.0.0.1:{dead_port}").obtainable(Release(digest="sha256:" + "0" * 64))
