"""The simulated node, and what has been true of it when.

Each GPU has a memory size and a power of its own, which tell whose reading one is. All have the
same temperature, which changes every second and so tells when a reading was really taken.
"""

import contextlib
import json
import math
import time

from harness import GIB

DRIVERS = ["nvidia", "nvidia", "nvidia", "nvidia", "amdgpu", "xe"]
NVIDIA = [position for position, driver in enumerate(DRIVERS) if driver == "nvidia"]
DIVIDED = 0  # The GPU in MIG mode.
USUAL_LIMIT = 600


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def watts_of(position):
    return 100 + 10 * position


def memory_of(position):
    return (80 + position) * GIB


def temperature_at(tick):
    """Up and down, as a value that the simulator is just changing can be read as one in between."""
    return 25 + abs(tick % 100 - 50)


def scenario():
    gpus = [
        {
            "kernel_driver": driver,
            "values": {
                "memory_total_bytes": memory_of(position),
                "power_watts": watts_of(position),
                "power_limit_watts": USUAL_LIMIT,
                "temperature_celsius": temperature_at(0),
                "energy_joules": 10**6,
            },
            "processes": [] if position == DIVIDED else [{}],
        }
        for position, driver in enumerate(DRIVERS)
    ]
    gpus[DIVIDED]["values"]["partitioning_enabled"] = 1
    return json.dumps({"gpus": gpus})


class Timeline:
    """A value's past. While it is being changed, both the old and the new one may hold."""

    def __init__(self, value):
        self.spans = [[value, -math.inf, math.inf]]

    @property
    def latest(self):
        return self.spans[-1][0]

    @contextlib.contextmanager
    def changing(self):
        """Gives a function to call with the new value, once the change has been made."""
        began = now()

        def made(value):
            self.spans[-1][2] = now()
            self.spans.append([value, began, math.inf])

        yield made

    def between(self, start, end):
        values = []
        for value, first, last in reversed(self.spans):
            if last < start:
                break
            if first <= end:
                values.append(value)
        return values


class Truth:
    def __init__(self, uuids):
        self.uuids = uuids  # By position in the scenario.
        self.temperature = Timeline(temperature_at(0))
        self.instances = Timeline({})  # UUIDs by MIG slot.
        self.silent_since = math.inf  # While the agent is dead or frozen.
        self.away = set()  # The programs that are dead or frozen.
        self.server_clock = Timeline(0)  # How far it is ahead.
        self.runtime_room_since = 0  # When the node's runtime disk was last freed.
