"""Carries out the plan's steps."""

import contextlib
import math
import os
import signal
import threading
import time
from functools import partial
from pathlib import Path

from harness import children_of, until

from soak.flood import flood
from soak.plan import GPU_FAULTS
from soak.truth import DIVIDED, now


class Faults:
    def __init__(self, rig, records):
        self.rig = rig
        self.node = rig.node
        self.truth = rig.truth
        self.records = records

    def strike(self, step):
        """Gives what ends the fault, or None if it has no end."""
        if step.kind in GPU_FAULTS:
            self.node.sim("fault", step.kind, "--gpu", str(step.detail))
            return partial(self.node.sim, "clear", "--gpu", str(step.detail))
        return getattr(self, step.kind.replace("-", "_"))(step.detail)

    def driver_reload(self, order):
        def load():
            self.node.sim("order", ",".join(map(str, order)))
            self.records.before_reload()
            self.node.sim("driver", "ok")

        self.node.sim("driver", "not-loaded")
        return load

    def driver_hang(self, _):
        self.node.sim("driver", "hang")
        return partial(self.node.sim, "driver", "ok")

    def mig_change(self, slots):
        for slot in slots:
            instances = dict(self.truth.instances.latest)
            with self.truth.instances.changing() as made:
                if instances.pop(slot, None):
                    self.node.sim("remove-mig", str(slot), f"--gpu={DIVIDED}")
                else:
                    where = [f"--gpu={DIVIDED}", f"--slot={slot}"]
                    instances[slot] = self.node.sim("add-mig", "1g.10gb", *where)
                made(instances)

    def kill_agent(self, _):
        def restart():
            self.rig.start()
            self.truth.silent_since = math.inf

        # In the middle of commands, somewhere in the 200 ms that they take.
        self.records.work()
        time.sleep(self.records.chance.uniform(0, 0.2))
        self.node.kill()
        self.truth.silent_since = now()
        return restart

    def freeze_agent(self, _):
        def thaw():
            # A little later, so that the next request is already waiting when it wakes.
            threading.Timer(0.05, agent.send_signal, [signal.SIGCONT]).start()
            self.truth.silent_since = math.inf

        agent = self.node.agent
        agent.send_signal(signal.SIGSTOP)
        until(lambda: "T (stopped)" in Path(f"/proc/{agent.pid}/status").read_text())
        self.truth.silent_since = now()
        return thaw

    def kill_probe(self, which):
        if self.node.agent.poll() is None and (probes := sorted(children_of(self.node.agent.pid))):
            with contextlib.suppress(ProcessLookupError):
                os.kill(probes[which % len(probes)], signal.SIGKILL)

    def flood(self, seed):
        return flood(self.rig, seed)

    def full_state_disk(self, _):
        def free():
            self.rig.free("state")
            self.records.room_since = now()

        self.records.room_since = math.inf
        self.rig.fill("state")
        return free

    def full_runtime_disk(self, _):
        self.rig.fill("runtime")
        return partial(self.rig.free, "runtime")

    def clock_step(self, seconds):
        self.rig.clock.set_ahead(seconds)
