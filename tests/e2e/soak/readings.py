"""No wrong or stale number is shown as fresh. No check here depends on the machine's speed."""

import dataclasses

from soak.truth import DRIVERS, memory_of, watts_of
from soak.views import LONGEST_ROUND

SILENT_AFTER = 5
STALE_AFTER = 2 * SILENT_AFTER
ROUNDING = 0.002


def check(view, truth):
    """Gives the number of GPUs that had readings."""
    check_listing(view, truth)
    with_readings = [gpu for gpu in view.gpus if gpu["metrics"]]
    for gpu in view.gpus:
        name = f"{view.surface}: GPU {truth.uuids.index(gpu['uuid'])} of the scenario"
        if gpu["metrics"] and view.surface == "report":
            # It states when it was made, and not how old its readings were by then.
            check_values(name, gpu, dataclasses.replace(view, lag=STALE_AFTER), truth)
        elif gpu["metrics"]:
            check_age(name, gpu, view, truth)
            check_values(name, gpu, view, truth)
        else:
            assert gpu["health"] != "ok" or view.surface == "snapshot", f"{name} is ok but unread"
    return len(with_readings)


def check_listing(view, truth):
    listing = [(gpu["index"], gpu["uuid"], gpu["health"]) for gpu in view.gpus]
    uuids = [uuid for _, uuid, _ in listing]
    indices = [index for index, _, _ in listing if index is not None]
    for holds, fault in [
        (len(set(uuids)) == len(uuids), "a UUID twice"),
        (len(set(indices)) == len(indices), "an index twice"),
        (set(uuids) <= set(truth.uuids), "a GPU that the node does not have"),
        (not view.complete or set(uuids) >= set(truth.uuids), "too few GPUs"),
    ]:
        assert holds, f"{view.surface} lists {fault}: {listing}"


def check_age(name, gpu, view, truth):
    age = gpu["age_seconds"]
    assert gpu["health"] not in {"unresponsive", "lost"}, f"{name} is {gpu['health']}, yet read"
    assert age is not None, f"{name} has readings of no age"
    oldest = STALE_AFTER + LONGEST_ROUND + view.answered - view.asked
    assert 0 <= age <= oldest, f"{name} has readings that are {age} s old"
    silence = view.asked - truth.silent_since
    assert silence <= SILENT_AFTER, f"{name} has readings after {silence:.1f} s without an agent"


def check_values(name, gpu, view, truth):
    position = truth.uuids.index(gpu["uuid"])
    span = (view.asked - view.lag - gpu["age_seconds"] - ROUNDING, view.answered)
    possible = {
        "temperature_celsius": truth.temperature.between(*span),
        "memory_total_bytes": [memory_of(position)],
    }
    if DRIVERS[position] != "xe":  # Its power is worked out from its energy, and so is not exact.
        possible["power_watts"] = [watts_of(position)]
    for key, values in possible.items():
        shown = gpu["metrics"].get(key)
        assert shown in [None, *values], (
            f"{name} has {key} {shown}, {gpu['age_seconds']} s old, but it was {values} since then"
        )
    existed = {uuid for slots in truth.instances.between(*span) for uuid in slots.values()}
    for partition in gpu["partitions"]:
        assert not partition["metrics"] or partition["uuid"] in existed, (
            f"{name} has readings of {partition['uuid']}, which did not exist then"
        )


def check_recovered(view, truth):
    """Once every fault is over, this has to come true."""
    state = [(gpu["index"], gpu["health"], gpu.get("reasons")) for gpu in view.gpus]
    assert [row[:2] for row in state] == [(i, "ok") for i in range(len(DRIVERS))], (
        f"{view.surface} does not recover: {state}"
    )
    for gpu in view.gpus:
        assert "temperature_celsius" in gpu["metrics"], f"{view.surface} has no readings: {gpu}"
    if view.surface == "report":
        return  # It has no partitions.
    shown = {partition["uuid"] for gpu in view.gpus for partition in gpu["partitions"]}
    assert shown == set(truth.instances.latest.values()), f"{view.surface} has instances {shown}"
