"""`make chaos`: seeded faults under the mixed load. The method is in docs/simulation.md."""

import os
import statistics
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from rollyard._http import CONNECTION_FAULTS

from tests.external.chaos.faults import Container, Fault, schedule
from tests.external.chaos.mixed_load import PLAN, MixedLoad
from tests.external.chaos.rig import SERVICES, VERIFIERS
from tests.support.command import local_results, numbered_rows

FAULTS = int(os.environ.get("FAULTS", 200))
SEED = int(os.environ.get("SEED", 1))
LONGEST_RECOVERY = 10
HOPELESS = 60
PROBE = numbered_rows(8)
MEMBERS = Counter(SERVICES) + Counter({"reward-verifier": VERIFIERS - 1})


def obstacle(manager, first_counts):
    """Why the cluster has not recovered, or None. `first_counts` is kept between calls."""
    health = manager.health()
    if health["status"] != "ok":
        return "; ".join(health["reasons"])
    members = health["services"]
    if Counter(member["kind"] for member in members if member["state"] == "up") != MEMBERS:
        return f"the members are {[member['id'] for member in members]}"
    if (reply := manager.stream(PROBE, "?timeout=1")).body != local_results(PROBE):
        return f"scoring gives {reply.body[:200]}"

    # A member can be listed as up, and yet be dead or cut off from the manager.
    idle = [
        member["id"]
        for member in members
        if member["kind"] == "reward-verifier"
        and first_counts.setdefault(member["id"], member["items_done"]) == member["items_done"]
    ]
    reply = manager.request(
        "POST", "/v1/reservations", {"name": "x", "dry_run": True, "plan": PLAN}
    )
    if reply.status != 200:
        return f"reserving gives {reply.message}"
    return f"nothing is scored by {idle}" if idle else None


def await_recovery(manager):
    """The seconds that it took, and the last thing that stood in the way."""
    start, first_counts, last = time.monotonic(), {}, None
    while time.monotonic() - start < HOPELESS:
        try:
            now = obstacle(manager, first_counts)
        except CONNECTION_FAULTS as fault:
            now = repr(fault)
        if not now:
            break
        last = now
        time.sleep(0.1)
    return time.monotonic() - start, last


def print_table(recoveries):
    print(f"\n{'Service':17}{'Fault':25}{'Count':>6}{'Median':>9}{'Worst':>9}")
    everything = [seconds for times in recoveries.values() for seconds in times]
    for (service, kind), times in [*sorted(recoveries.items()), (("all", ""), everything)]:
        median = statistics.median(times)
        print(f"{service:17}{kind:25}{len(times):6}{median:7.1f} s{max(times):7.1f} s")


def test_nothing_is_lost_and_the_cluster_recovers_from_each_fault(rig):
    described = [description for name in SERVICES for description in rig.inspect(name)]
    containers = [
        Container(description, [rig.subnet[-2 - 16 * index - n] for n in range(16)])
        for index, description in enumerate(described)
    ]
    await_recovery(rig.manager)
    recoveries = defaultdict(list)
    rig.say(f"{FAULTS} faults, with seed {SEED}")
    with MixedLoad(rig).running(), ThreadPoolExecutor(len(containers)) as pool:
        for faults, length in schedule(containers, FAULTS, SEED):
            list(pool.map(Fault.begin, faults))
            time.sleep(length)
            list(pool.map(Fault.end, faults))
            seconds, last = await_recovery(rig.manager)
            story = (
                f"{' + '.join(map(str, faults))}, for {length:.1f} s: well after {seconds:.1f} s"
            )
            rig.say(story)
            if seconds > LONGEST_RECOVERY:
                rig.record_violation(f"{story}; until then {last}")
            for fault in faults:
                recoveries[fault.container.service, fault.kind].append(seconds)
            if seconds >= HOPELESS:
                rig.say("The cluster does not recover, so further faults would show nothing")
                break
    losses = rig.compose("logs", "rollout-manager").count("rows lost their verifier")
    rig.say(f"{losses} chunks lost their verifier")
    print_table(recoveries)
    rig.check_no_violations()
