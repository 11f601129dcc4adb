"""Every kind of work at once, with each answer held against the local command's."""

import contextlib
import itertools
import json
import threading
import time
import traceback
from collections import Counter

from rollyard import Client
from rollyard._http import CONNECTION_FAULTS, Retries, Setback

from tests.external.chaos.rig import ENGINE_URL
from tests.support.command import (
    local_results,
    numbered_rows,
    read_json_lines,
    run,
    score,
)
from tests.support.containment import program_row
from tests.support.rollouts import check_exactly_once, sums
from tests.support.selfplay import SelfPlay, exported_bytes, unpack

PATIENCE = 60  # The Python client's default.
LONGEST_ROUND = 180
QUICK_SCORERS = [
    ("math", {}),
    ("math-lenient", {}),
    ("exact", {}),
    ("regex", {"pattern": r"sqrt\{(\d+)"}),
    ("weighted", {"parts": "math:0.9,format:0.1"}),
]
GAMES = {"game": "connect4", "model": "simulated:4ms+0us", "games": 6, "simulations": 8, "seed": 7}
PLAN = {"gpus_per_node": 4, "batch_size": 96, "repeat_times": 8}


def flags_of(settings):
    return [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]


def check_same(got, wanted):
    for number, (one, other) in enumerate(itertools.zip_longest(got, wanted)):
        if one != other:
            raise AssertionError(f"item {number} is {one!r:.300}, not {other!r:.300}")


class MixedLoad:
    """Each `*_round` does one piece of work, checks it, and gives how much it checked."""

    def __init__(self, rig):
        self.rig = rig
        self.client = Client(rig.manager.url, token=rig.manager.token)
        self.checked = Counter()
        self.stream_rows = numbered_rows(4000)
        rows = read_json_lines(numbered_rows(500))
        programs = [program_row(f"print({n} * 2)", str(n * 2 + n % 2)) for n in range(2)]
        reward = f"--rewards=mine={rig.folder}/reward.py:compute_score"
        self.quick = [self.batch(rows, *scorer) for scorer in QUICK_SCORERS]
        self.functions = self.batch(rows[:40], "mine", {}, reward)
        self.programs = self.batch(programs, "code", {}, "--allow-code")
        games = SelfPlay(rig.scratch / "games", models=[GAMES["model"]])
        self.games = exported_bytes(
            games.run(*flags_of({key: GAMES[key] for key in ("games", "seed")})).output
        )
        self.plan = json.loads(run("plan", *flags_of(PLAN), "--hosts=a,b", "--json").stdout)
        self.standing = self.reserve("standing")

    @staticmethod
    def batch(rows, scorer, options, *flags):
        given = [f"--option={key}={value}" for key, value in options.items()]
        results = score(rows, f"--scorer={scorer}", *given, *flags)
        assert "error" not in {result["status"] for result in results}, results[0]
        return rows, scorer, options, results

    def request(self, *request):
        """For routes that the client lacks. As docs/rest.md says, it repeats a request that gets
        no whole reply, or one with Retry-After."""
        retries = Retries(PATIENCE)
        while True:
            try:
                reply = self.rig.manager.request(*request)
            except CONNECTION_FAULTS as fault:
                retries.wait_out(Setback(f"no reply: {fault!r}"))
                continue
            if reply.status == 200:
                return reply
            assert "Retry-After" in reply.headers, (request[:2], reply.status, reply.body)
            retries.wait_out(
                Setback(reply.message, reply.status, float(reply.headers["Retry-After"]))
            )

    def reserve(self, name):
        body = {"name": name, "lease": "30d", "plan": PLAN}
        return self.request("POST", "/v1/reservations", body).json["plan"]

    def check_batch(self, rows, scorer, options, wanted):
        results = self.client.score(
            [row["response"] for row in rows],
            [row["ground_truth"] for row in rows],
            scorer=scorer,
            options=options,
        )
        keys = ("reward", "status", "extracted", "reason", "parts", "extras")
        check_same(
            ([getattr(result, key) for key in keys] for result in results),
            ([result.get(key) for key in keys] for result in wanted),
        )
        return len(rows)

    def batch_round(self, number):
        return self.check_batch(*self.quick[number % len(self.quick)])

    def function_round(self, _):
        return self.check_batch(*self.functions)

    def program_round(self, _):
        return self.check_batch(*self.programs)

    def stream_round(self, _):
        """The upload is slow, so that most faults meet one."""
        text = self.stream_rows

        class Upload:
            def __iter__(self):
                for start in range(0, len(text), 32768):
                    time.sleep(0.08)
                    yield text[start : start + 32768]

        ndjson = {"Content-Type": "application/x-ndjson"}
        lines = self.request("POST", "/v1/score", Upload(), ndjson).body.splitlines()
        check_same(lines, local_results(text).splitlines())
        return len(lines)

    def rollout_round(self, number):
        prompts, n = sums(24), 4
        job = self.client.submit(prompts, engines=[ENGINE_URL], n=n, seed=number)
        try:
            groups = list(self.client.groups(job))
            check_same((group["sequence"] for group in groups), range(len(prompts)))
            self.client.wait(job)
            samples = self.client.samples(job)
        finally:
            self.client.delete(job)
        errors = [sample["reason"] for sample in samples if sample["status"] == "error"]
        assert not errors, errors
        check_exactly_once(samples, prompts, n)
        groups.sort(key=lambda group: group["group"])
        streamed = [sample for group in groups for sample in group["samples"]]
        for results, keys in (
            (streamed, ("token_ids", "reward", "advantage")),
            (score(samples), ("reward", "status", "extracted", "reason")),
        ):
            check_same(*([[row[key] for key in keys] for row in of] for of in (samples, results)))
        return len(samples)

    def selfplay_round(self, number):
        path = f"/v1/selfplay/games-{number}"
        job = self.request("POST", "/v1/selfplay", GAMES | {"id": f"games-{number}"}).json
        try:
            while job["state"] in ("queued", "running"):
                job = self.request("GET", f"{path}?wait=10").json
            assert job["state"] == "done", job
            files = unpack(self.request("GET", f"{path}/package").body)
        finally:
            self.request("DELETE", path)
        assert json.loads(files.pop("summary.json"))["games"] == GAMES["games"]
        check_same(sorted(files.items()), sorted(self.games.items()))
        return GAMES["games"]

    def placement_round(self, number):
        name = f"run-{number}"
        assert self.request("POST", "/v1/plan", PLAN | {"hosts": ["a", "b"]}).json == self.plan
        plan = self.reserve(name)
        try:
            time.sleep(0.3)
            for held, wanted in ((name, plan), ("standing", self.standing)):
                assert self.request("GET", f"/v1/reservations/{held}").json["plan"] == wanted
            assert not devices_of(plan) & devices_of(self.standing)
        finally:
            self.request("DELETE", f"/v1/reservations/{name}")
        listed = self.request("GET", "/v1/reservations").json["reservations"]
        check_same((reservation["name"] for reservation in listed), ["standing"])
        return 1

    def repeat(self, name, do_round, rest, is_enough):
        for number in itertools.count():
            try:
                self.checked[name] += do_round(number)
            except Exception as fault:
                place = traceback.extract_tb(fault.__traceback__)[-1]
                self.rig.record_violation(f"{name}, in {place.name}: {fault!r:.700}")
            if is_enough.wait(rest):
                return

    @contextlib.contextmanager
    def running(self):
        rounds = {
            "batch rows": (self.batch_round, 0.3),
            "streamed rows": (self.stream_round, 0.1),
            "Python rewards": (self.function_round, 0.2),
            "programs": (self.program_round, 1),
            "samples": (self.rollout_round, 0.1),
            "games": (self.selfplay_round, 0.5),
            "reservations": (self.placement_round, 0.1),
        }
        is_enough = threading.Event()
        callers = {
            name: threading.Thread(target=self.repeat, args=(name, *work, is_enough), daemon=True)
            for name, work in rounds.items()
        }
        for caller in callers.values():
            caller.start()
        try:
            yield
        finally:
            is_enough.set()
        deadline = time.monotonic() + LONGEST_ROUND
        for name, caller in callers.items():
            caller.join(deadline - time.monotonic())
            if caller.is_alive() or not self.checked[name]:
                self.rig.record_violation(f"{name}: the work hangs, or none was ever right")
        self.rig.say("Checked: " + ", ".join(f"{self.checked[name]:,} {name}" for name in rounds))


def devices_of(plan):
    return {(node["name"], gpu) for node in plan["nodes"] for gpu in node["gpus"]}
