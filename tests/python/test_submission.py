"""Client.submit and Client.append, with data sets of several pieces."""

import pytest
from rollyard import Client, ServiceError, _submission

from tests.support.rollouts import check_exactly_once, sums

ROWS = sums(40)


class Interruption(Exception):
    pass


def interrupted(rows):
    yield from rows
    raise Interruption


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr(_submission, "PIECE_BYTES", 500)
    return Client(cluster.start("serve", "--max-body=1MiB").url)


@pytest.fixture
def engine(engines):
    return engines.start(lengths=[6])


def test_a_part_of_the_prompts_is_never_taken_for_the_job(client, engine):
    engine.freeze()  # A real piece takes long, too.
    with pytest.raises(Interruption):
        client.submit(interrupted(ROWS[:30]), id="job", engines=engine.url)
    engine.thaw()
    assert 0 < client.status("job")["prompts"] <= 30
    with pytest.raises(ServiceError, match="cancelled"):
        client.wait("job")
    for _ in range(2):
        client.wait(client.submit(iter(ROWS), id="job", engines=engine.url))
        check_exactly_once(client.samples("job"), ROWS, 1)


def test_steps_begin_when_every_prompt_is_there(client, engine, monkeypatch):
    settings = {"engines": engine.url, "groups": 15, "steps": 2, "shuffle": True}
    with pytest.raises(Interruption):
        client.submit(interrupted(ROWS[:30]), id="pieces", **settings)
    assert engine.seen()["requests"] == []
    with pytest.raises(ServiceError, match="cancelled"):
        client.wait("pieces")
    client.wait(client.submit(ROWS, id="pieces", **settings))
    monkeypatch.undo()
    client.wait(client.submit(ROWS, id="whole", **settings))
    in_pieces, whole = ({s["prompt_id"] for s in client.samples(j)} for j in ("pieces", "whole"))
    assert (in_pieces, len(whole)) == (whole, 30)


@pytest.mark.parametrize(
    "rows",
    [ROWS[:-1], ROWS[:20], sums(41), [*ROWS[:30], ROWS[0], *ROWS[31:]], ROWS[::-1]],
    ids=["one fewer", "half", "one more", "one other", "reversed"],
)
def test_a_repeat_with_other_rows_is_refused(client, engine, rows):
    settings = {"id": "job", "engines": engine.url, "groups": 2}
    client.wait(client.submit(ROWS, **settings))
    with pytest.raises(ServiceError) as raised:
        client.submit(rows, **settings)
    assert (raised.value.status, client.status("job")["prompts"]) == (409, 40)


def test_a_job_that_nobody_could_complete_is_removed(client, engine):
    with pytest.raises(TypeError, match=r"prompts\[40\] is of type int"):
        client.submit([*ROWS, 1], engines=engine.url)
    assert client.jobs() == []


def test_pieces_are_halved_for_a_manager_that_takes_less(client, engine, monkeypatch):
    monkeypatch.undo()
    rows = [{"q": row["prompt"], "a": "1", "unused": "x" * 100_000} for row in ROWS]
    settings = {"id": "job", "engines": engine.url, "columns": {"prompt": "q", "ground_truth": "a"}}
    for _ in range(2):
        client.wait(client.submit(rows, **settings))
    samples = client.samples("job")
    assert [sample["prompt"] for sample in samples] == [row["prompt"] for row in ROWS]
    assert len({sample["prompt_id"] for sample in samples}) == 40


def test_append_is_safe_to_repeat_with_an_offset(client, engine):
    job = client.submit(ROWS[:2], engines=engine.url)
    for _ in range(2):
        client.append(job, iter(ROWS[2:30]), offset=2)
    assert client.wait(job)["prompts"] == 30
    client.append(job, ROWS[30:])
    client.wait(job)
    check_exactly_once(client.samples(job), ROWS, 1)
