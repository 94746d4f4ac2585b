import base64
import hmac
import json

import pytest

from paraph import Invalid

KEY = b"0123456789abcdef0123456789abcdef"


@pytest.fixture
def team(notifying, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", f"whsec_{base64.b64encode(KEY).decode()}")
    return notifying(f'[notify.webhooks.ci]\nurl = "http://{receiver.address}/hook"\nsecret_env = "HOOK"\n')


def test_each_outcome_is_posted_once_and_signed(team, receiver):
    runs = [team.gate.execute(team.pay(5, to).id) for to in ("supplier", "closed", "barred")]
    team.pay(500)
    for _ in range(2):
        team.pass_time()
    bodies = [json.loads(each.body) for each in receiver.posts]
    assert [each["type"] for each in bodies] == ["run.succeeded", "run.failed", "run.denied"]
    assert [each["data"]["run"] for each in bodies] == [each.id for each in runs]
    for post in receiver.posts:
        signed = f"{post.headers['webhook-id']}.{post.headers['webhook-timestamp']}.".encode() + post.body
        expected = base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        assert post.headers["webhook-signature"] == f"v1,{expected}"


@pytest.mark.parametrize("status", [500, 307])
def test_retry_has_the_same_id_and_body_and_follows_no_redirect(team, receiver, status):
    receiver.status = status
    team.gate.execute(team.pay(5).id)
    team.pass_time()
    team.pass_time(seconds=1)
    receiver.status = 204
    team.pass_time(seconds=5)
    team.pass_time(days=1)
    first, second = ((each.path, each.headers["webhook-id"], each.body) for each in receiver.posts)
    assert first == second


def test_giving_up_is_logged_and_leaves_the_run_alone(team, receiver):
    receiver.status = 500
    run = team.gate.execute(team.pay(5).id)
    for _ in range(12):
        team.pass_time(days=1)
    [event] = team.gate.events(type="notification.failed")
    assert (len(receiver.posts), event.subject, event.data) == (10, "webhook:ci", {"runs": [run.id]})
    assert team.gate.get(run.id) == run


def test_weak_secret_is_refused(team, monkeypatch):
    monkeypatch.setenv("HOOK", "hunter2")
    with pytest.raises(Invalid, match="24 or more bytes"):
        team.outbox()
