"""The clients and the adapters over HTTPS, on a service that requires certificates."""

import asyncio
import contextlib
import pickle

import pytest
import rollyard.trl
from rollyard import AsyncClient, Client, ServiceError
from rollyard.verl import compute_score

from tests.support.cluster import Cluster

RIGHT = "So it is \\boxed{7}."


@pytest.fixture(scope="module")
def url(tmp_path_factory, authority):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("tls"))) as cluster:
        yield cluster.start("serve", "--tls-verify-clients", environment=authority.service).url


@pytest.fixture
def use(monkeypatch):
    def set_variables(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


def test_every_client_takes_the_variables(url, authority, use):
    use(
        authority.saved_on_windows(authority.client)
        | {"ROLLYARD_URL": url.removeprefix("https://")}
    )

    async def score_later():
        async with AsyncClient() as client:
            return await client.score([RIGHT], ["7"])

    with Client() as client, pickle.loads(pickle.dumps(client)) as copy:
        assert client.url == url
        results = client.score([RIGHT], ["7"]) + copy.score([RIGHT], ["7"])
        assert [result.reward for result in results + asyncio.run(score_later())] == [1, 1, 1]
    assert rollyard.trl.reward()(completions=[RIGHT], solution=["7"]) == [1]
    assert compute_score("openai/gsm8k", RIGHT, "7", scorer="math")["score"] == 1


def test_tools_reach_the_gateway(url, authority, use, engines):
    def add(a: int, b: int):
        return a + b

    use(authority.client)
    rows = [{"prompt": "3+4", "ground_truth": "7"}]
    [sample] = Client(url).rollout(rows, engines=engines.start_chat().url, tools=[add])
    assert (sample["reward"], sample["turns"]) == (1, 2)


def test_a_mistake_is_named_and_not_tried_again(url, authority, foreign_authority, monkeypatch):
    mistakes = [
        ({}, ServiceError, "see ROLLYARD_TLS_CA"),
        (foreign_authority.client, ServiceError, "see ROLLYARD_TLS_CA"),
        (authority.client | {"ROLLYARD_TLS_NAME": "other"}, ServiceError, "not valid for 'other'"),
        (authority.trust, ServiceError, "403.*shown no certificate"),
        (authority.expired(), ServiceError, "403.*has expired"),
        (authority.encrypted(), ValueError, "is encrypted"),
        (authority.holder("service", "client"), ValueError, "KEY_VALUES_MISMATCH"),
        ({"ROLLYARD_TLS_CA": "/absent.crt"}, ValueError, "/absent.crt.*No such file"),
    ]
    for variables, kind, why in mistakes:
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            with pytest.raises(kind, match=why) as raised:
                Client(url).score([RIGHT], ["7"])
            assert "tried for" not in str(raised.value)


def test_the_wrong_scheme_is_named(url, authority, cluster, use):
    use(authority.client)
    with pytest.raises(ValueError, match="this port serves HTTPS"):
        Client(url.replace("https", "http")).health()
    with pytest.raises(ServiceError, match="does it serve HTTPS"):
        Client(cluster.start("serve").url.replace("http", "https"), patience=0).health()
