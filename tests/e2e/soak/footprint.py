"""Nothing grows: neither memory, descriptors or threads, nor the number of processes."""

import contextlib
import os
import re
import statistics
from pathlib import Path

from harness import BUILD, MIB, children_of

from soak.truth import DRIVERS

# One for each GPU, eight for each vendor, and one for each vendor's changes.
MOST_PROBES = len(DRIVERS) + 9 * len(set(DRIVERS))
FEWEST_SAMPLES = 9
LONG_LIFE = 360  # Samples.
# ASan holds on to freed memory, and looks for leaks itself.
JUDGES_MEMORY = "sanitize" not in BUILD.name


def measure(pid, children=0):
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    return {
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")) - children,  # It has one to each.
        "threads": int(status["Threads"]),
        "memory": (int(status["RssAnon"]) + int(status["VmSwap"])) * 1024,
    }


def what_has_grown(samples):
    """It goes by the lowest of the last third, so that no passing peak counts."""
    if len(samples) < FEWEST_SAMPLES:
        return
    rules = [("descriptors", statistics.median_high, 4), ("threads", statistics.median_high, 2)]
    if JUDGES_MEMORY:
        # The heap stays as large as a flood has made it, and only a long life begins with several.
        rules.append(("memory", max, (2 if len(samples) >= LONG_LIFE else 8) * MIB))
    third = len(samples) // 3
    for key, usual, allowed in rules:
        values = [sample[key] for sample in samples]
        if min(values[-third:]) > usual(values[:third]) + allowed:
            yield f"{key}: {values[:: 1 + len(values) // 30]}"


class Footprint:
    def __init__(self, name):
        self.name = name
        self.samples = {}  # By PID, of the processes that still run.

    def take(self, program):
        probes = children_of(program)
        most = MOST_PROBES if self.name == "agent" else 0
        assert len(probes) <= most, f"the {self.name} has {len(probes)} children"
        before, self.samples = self.samples, {}
        for pid in [program, *probes]:
            with contextlib.suppress(OSError, KeyError):  # It has ended.
                sample = measure(pid, len(probes) if pid == program else 0)
                self.samples[pid] = [*before.get(pid, []), sample]

    def check_settled(self, program, residents):
        """Once every fault is over, this has to come true."""
        self.take(program)
        strays = residents - self.samples.keys()
        assert not strays, f"processes {strays} have been left behind"
        unburied = set(children_of(program)) - residents
        assert not unburied, f"processes {unburied} have ended, but are not reaped"
        for pid, samples in self.samples.items():
            grown = ", and in ".join(what_has_grown(samples))
            who = f"the {self.name}" if pid == program else "a probe"
            assert not grown, f"{who} has grown in {grown}"

    def describe(self, program):
        last = self.samples[program][-1]
        return (
            f"{self.name} {last['memory'] / MIB:.1f} MiB, {last['descriptors']} descriptors, "
            f"{last['threads']} threads"
        )
