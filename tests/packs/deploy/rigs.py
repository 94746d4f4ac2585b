"""A service `cart` in the example workspace, on either kind of target, with 1.0 live and 2.0 to deploy."""

import hashlib
import json
import secrets
from datetime import UTC, datetime, timedelta

from paraph import Gate, ssh_signer
from paraph.packs.deploy import evidence
from tests.packs.deploy import registry as registries
from tests.packs.deploy.cluster import Kubelet
from tests.web.serving import eventually

VERSIONS = ("1.0", "1.1", "2.0")
# A test steers a step by writing shell code to cart/before-STEP or cart/after-STEP.
_CONTROL = """\
[ ! -f cart/before-$1 ] || . cart/before-$1
case $1 in
current) cat cart/live ;;
apply | rollback)
    printf '{"digest": "%s", "version": "%s", "replicas": 2}' $2 $3 > cart/next && mv cart/next cart/live
    echo $1 $3 >> cart/log ;;
health) while [ -f cart/held ]; do sleep 0.05; done; [ ! -f cart/sick-$2 ] || exit 1 ;;
esac
[ ! -f cart/after-$1 ] || . cart/after-$1
"""


def junit(passed=1, failed=0, skipped=0):
    bodies = [""] * passed + ["<failure/>"] * failed + ["<skipped/>"] * skipped
    cases = "".join(f'<testcase name="t{number}">{body}</testcase>' for number, body in enumerate(bodies))
    return f"<testsuite>{cases}</testsuite>".encode()


def sign(gate, run, *people):
    for person in people or ("carol", "dave"):
        key = ssh_signer(gate.workspace / "example-keys" / person)
        run = gate.approve(run.id, person, key, typed=run.brief.decisive and run.brief.decisive.value)
    return run


def attached(gate, run, name):
    [cited] = [each for each in (*run.brief.attachments, *run.attachments) if each.name == name]
    return gate.attachment(run.id, cited.digest).decode()


class Rig:
    def __init__(self, stack, workspace):
        self.workspace, self._stack = workspace, stack
        self._base = (workspace / "paraph.toml").read_text()
        self.sections, self.digests = {}, {}
        self.ahead = timedelta()

    def _start(self):
        self.configure()
        for digest in self.digests.values():
            evidence.add(self.gate, "ci", digest, [("junit.xml", junit())])

    def configure(self, inline=True, **target):
        """Change settings of the target, and open the gate again."""
        self.sections["services.cart.targets.production"] |= target
        tables = (
            f"\n[deploy.{name}]\n"
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if value is not None)
            for name, table in self.sections.items()
        )
        (self.workspace / "paraph.toml").write_text(self._base + "".join(tables))
        gate = Gate.open(self.workspace, inline=inline, clock=lambda: datetime.now(UTC) + self.ahead)
        self.gate = self._stack.enter_context(gate)

    def propose(self, version="2.0", action="deploy", proposer="assistant", **more):
        fields = {"service": "cart", "target": "production", "version": version, "reason": "A test", **more}
        return self.gate.propose(action, fields, proposer=proposer, key=secrets.token_hex())

    def deploy(self, version="2.0"):
        return sign(self.gate, self.propose(version))


class CommandRig(Rig):
    def __init__(self, stack, workspace):
        super().__init__(stack, workspace)
        self.folder = workspace / "cart"
        self.folder.mkdir()
        (self.folder / "control").write_text(_CONTROL)
        (self.folder / "log").touch()
        self.digests = {version: self.build(version) for version in VERSIONS}
        self.change_by_hand("1.0")
        control = ["sh", "cart/control"]
        self.sections["services.cart"] = {"file": "cart/cart-{version}.tar"}
        self.sections["services.cart.targets.production"] = {
            "kind": "command",
            "current": [*control, "current"],
            "apply": [*control, "apply", "{digest}", "{version}", "{artifact}"],
            "rollback": [*control, "rollback", "{digest}", "{version}", "{artifact}"],
            "health": [*control, "health", "{version}"],
            "healthy_within_seconds": 0,
        }
        self._start()

    def build(self, version, content=None):
        data = (content or f"cart {version}").encode()
        (self.folder / f"cart-{version}.tar").write_bytes(data)
        return "sha256:" + hashlib.sha256(data).hexdigest()

    def discard(self, version):
        (self.folder / f"cart-{version}.tar").unlink()

    def hook(self, name, code):
        (self.folder / name).write_text(code + "\n")

    def change_by_hand(self, version):
        live = {"digest": self.digests[version], "version": version, "replicas": 2}
        (self.folder / "live").write_text(json.dumps(live))

    def sicken(self, version):
        (self.folder / f"sick-{version}").touch()

    def hold(self):
        (self.folder / "held").touch()
        self._stack.callback(self.release)

    def release(self):
        (self.folder / "held").unlink(missing_ok=True)

    def cut_off(self):
        self.hook("before-current", "echo connection refused >&2; exit 7")

    def reconnect(self):
        (self.folder / "before-current").unlink()

    @property
    def live(self):
        return json.loads((self.folder / "live").read_text())["digest"]

    @property
    def log(self):
        return (self.folder / "log").read_text().splitlines()

    @property
    def switches(self):
        return len(self.log)


class KubernetesRig(Rig):
    def __init__(self, stack, workspace, cluster, registry, dead_port):
        super().__init__(stack, workspace)
        self.cluster, self.registry, self._dead_port = cluster, registry, dead_port
        self.namespace = self.repository = f"test-{secrets.token_hex(4)}"
        self.image = f"{registry.host}/{self.repository}"
        self.path = f"/apis/apps/v1/namespaces/{self.namespace}/deployments/cart"
        self.digests = {version: self.build(version) for version in VERSIONS}
        self._sick, self._held, self._by_hand = set(), False, 1
        cluster.create(self.namespace, "cart", f"{self.image}:1.0@{self.digests['1.0']}")
        Kubelet(stack, cluster, self.namespace, self._starts)
        self.reconnect()
        (workspace / "password").write_text(registries.PASSWORD + "\n")
        self.sections[f'registries."{registry.host}"'] = {
            "username": registries.USER,
            "password_file": "password",
            "ca_file": str(registry.certificate.file),
        }
        self.sections["services.cart"] = {"image": self.image}
        self.sections["services.cart.targets.production"] = {
            "kind": "kubernetes",
            "kubeconfig": "kubeconfig",
            "namespace": self.namespace,
            "deployment": "cart",
            "container": "cart",
            "healthy_within_seconds": 120,
        }
        self._start()
        eventually(lambda: self.deployment["status"].get("availableReplicas") == 2, 120)

    def _starts(self, image):
        return not self._held and image.rpartition("@")[2] not in self._sick

    def build(self, version, content=None):
        return self.registry.push(self.repository, version, content, ["amd64", "arm64"] * (version == "2.0"))

    def discard(self, version):
        self.registry.call("DELETE", self.repository, f"manifests/{self.digests[version]}")

    def edit(self, **spec):
        self.cluster.patch(self.path, {"spec": spec}).raise_for_status()
        self._by_hand += 1

    def set_image(self, image):
        self.edit(template={"spec": {"containers": [{"name": "cart", "image": image}]}})

    def change_by_hand(self, version):
        self.set_image(f"{self.image}:{version}@{self.digests[version]}")

    def sicken(self, version):
        self._sick.add(self.digests[version])
        self.edit(progressDeadlineSeconds=3)

    def hold(self):
        self._held = True

    def release(self):
        self._held = False

    def cut_off(self):
        self.cluster.write_kubeconfig(
            self.workspace / "kubeconfig", url=f"https://127.0.0.1:{self._dead_port}"
        )

    def reconnect(self):
        self.cluster.write_kubeconfig(self.workspace / "kubeconfig")

    @property
    def deployment(self):
        return self.cluster.http.get(self.path).raise_for_status().json()

    @property
    def images(self):
        return [each["image"] for each in self.deployment["spec"]["template"]["spec"]["containers"]]

    @property
    def live(self):
        return self.images[-1].rpartition("@")[2]

    @property
    def switches(self):
        """The API server counts each change of the spec, or of the annotations."""
        return self.deployment["metadata"]["generation"] - self._by_hand
