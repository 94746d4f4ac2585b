import re
from pathlib import Path

import pytest

from paraph import Invalid
from paraph.packs.deploy.settings import DeploySettings

TARGET = """
[deploy.services.cart]
{source}
[deploy.services.cart.targets.production]
kind = "command"
current = {current}
apply = {apply}
health = ["true"]
"""
USUAL = {"source": 'file = "cart-{version}"', "current": '["true"]', "apply": '["true", "{digest}"]'}


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"apply": '["helm", "{version}"]'}, "a version alone can move"),
        ({"apply": '["helm", "{digets}"]'}, "{digets} is not one of"),
        ({"apply": '["{artifact}"]'}, "cannot name the program"),
        ({"apply": '"helm upgrade {digest}"'}, "apply: .*list"),
        ({"current": '["cat", "{version}"]'}, "{version} is not one of"),
        ({"source": ""}, "either `image` or `file`"),
        ({"source": 'file = "cart.tar"'}, "must hold {version}"),
        ({"source": 'image = "team/cart"'}, "start with its registry"),
        ({"source": 'image = "registry.example/cart:latest"'}, "with no tag"),
        ({"source": 'file = "{version}"\ndepends_on = ["databse"]'}, "databse, which is not in"),
    ],
)
def test_a_fault_in_the_catalogue_is_named_when_the_workspace_opens(sandbox, change, cause):
    with pytest.raises(Invalid, match=cause):
        sandbox(packs=["deploy"], settings=TARGET.format(**USUAL | change))


def test_dependants_are_found_through_others_and_round_a_cycle():
    needs = {"db": ["web"], "api": ["db"], "web": ["api"], "mail": []}
    catalogue = DeploySettings(services={name: {"depends_on": each} for name, each in needs.items()})
    assert (catalogue.dependants("db"), catalogue.dependants("mail")) == (("api", "web"), ())


def test_the_settings_and_rules_in_the_manual_load(sandbox):
    manual = (Path(__file__).parents[3] / "docs" / "deploy.md").read_text(encoding="utf-8")
    settings, rules = (
        "".join(re.findall(f"```{kind}\n(.*?)```", manual, re.S)) for kind in ("toml", "cedar")
    )
    gate = sandbox(policy=rules, packs=["deploy"], settings=settings).gate
    assert set(gate.settings.section("deploy", DeploySettings).services["cart"].targets) == {
        "staging",
        "production",
    }
    assert "migrations-need-a-manager" in [rule.id for rule in gate.catalog.policy().rules]
