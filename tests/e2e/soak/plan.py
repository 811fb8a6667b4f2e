"""Which fault comes when, and for how long. It depends on the seed alone."""

import itertools
import random
from dataclasses import dataclass

from soak.rig import NAME, PEERS
from soak.truth import DRIVERS, NVIDIA

GPU_FAULTS = ["hang", "hang-forever", "hang-locked", "crash", "lost", "vanish"]
# Faults that take the same thing do not overlap.
TAKES = {
    "driver-reload": "driver",
    "driver-hang": "driver",
    "mig-change": "instances",
    "kill-agent": "agent",
    "freeze-agent": "agent",
    "flood": "agent",
    "kill-probe": "probes",
    "full-state-disk": "state",
    "full-runtime-disk": "runtime",
    "clock-step": "clock",
    "kill-server": "server",
    "freeze-server": "server",
    "flood-server": "server",
    "full-server-disk": "server's disk",
    "wrong-server-clock": "server's clock",
    "kill-plugin": "plugin",
    "restart-kubelet": "kubelet",
    "kill-peer": "peers",
    "freeze-peer": "peers",
    "cut-link": "links",
    "lose-answers": "links",
    # A server does not start without its database, nor the database on a full disk.
    "kill-replica": "server",
    "crash-database": "server",
    "full-database-disk": "server",
}
ON_POSTGRESQL = ["kill-replica", "crash-database", "full-database-disk"]
KILLS = {"kill-agent", "kill-server", "kill-plugin"}
INSTANT = {"mig-change", "kill-probe", "clock-step"}
# They touch few days, since records may rightly expire once 30 later days have readings.
CLOCK_OFFSETS = [0, 5, -5, 3600, -3600, -3 * 86400, 300 * 86400]
# Some are past what any certificate allows for, so these steps are taken back.
SERVER_CLOCK_OFFSETS = [60, -60, 3 * 86400, -3 * 86400, 800 * 86400, -800 * 86400]


@dataclass(frozen=True)
class Step:
    kind: str
    start: int  # In ticks from the start of the act.
    end: int
    detail: object

    def __str__(self):
        return self.kind if self.detail is None else f"{self.kind} {self.detail}"


def kinds_on(database):
    kinds = [*GPU_FAULTS, *TAKES]
    return [kind for kind in kinds if database == "postgresql" or kind not in ON_POSTGRESQL]


def detail_for(kind, chance):
    if kind in GPU_FAULTS:
        return chance.choice(NVIDIA if chance.random() < 0.6 else range(len(DRIVERS)))
    return {
        "driver-reload": (*chance.sample(NVIDIA, len(NVIDIA)), *range(len(NVIDIA), len(DRIVERS))),
        "mig-change": tuple(sorted(chance.sample(range(7), 3))),
        "kill-probe": chance.randrange(100),
        "flood": chance.randrange(100),
        "flood-server": chance.randrange(100),
        "kill-peer": chance.choice(PEERS),
        "freeze-peer": chance.choice(PEERS),
        "cut-link": chance.choice([NAME, *PEERS]),
        "lose-answers": chance.choice([NAME, *PEERS]),
        "clock-step": chance.choice(CLOCK_OFFSETS),
        "wrong-server-clock": chance.choice(SERVER_CLOCK_OFFSETS),
    }.get(kind)


def act(seed, number, kinds, kills, longest):
    """Each kind of fault once. With no `kills` the programs live on, and could grow."""
    chance = random.Random(f"{seed}/{number}")
    kinds = [kind for kind in kinds if kills or kind not in KILLS]
    chance.shuffle(kinds)
    free_at = {}
    steps = []
    earliest = itertools.accumulate(chance.choice([0, 1, 1, 2]) for _ in kinds)
    for kind, tick in zip(kinds, list(earliest), strict=True):
        detail = detail_for(kind, chance)
        taken = TAKES.get(kind, detail)
        start = max(tick, free_at.get(taken, 0))
        length = 0 if kind in INSTANT else 2 if "flood" in kind else chance.randint(1, longest)
        steps.append(Step(kind, start, start + length, detail))
        free_at[taken] = start + length + 1
    return steps
