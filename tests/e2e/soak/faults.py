"""Carries out the plan's steps."""

import contextlib
import math
import os
import signal
import threading
import time
from functools import partial
from pathlib import Path

from harness import PATIENCE, children_of, until

from soak.flood import flood_agent, flood_server
from soak.plan import GPU_FAULTS
from soak.truth import DIVIDED, now


class Faults:
    def __init__(self, rig, records, work):
        self.rig = rig
        self.node = rig.node
        self.truth = rig.truth
        self.records = records
        self.work = work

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

    def absence(self, name, bring_back):
        def end():
            bring_back()
            self.truth.away.remove(name)
            if name == "agent":
                self.truth.silent_since = math.inf

        self.truth.away.add(name)
        if name == "agent":
            self.truth.silent_since = now()
        return end

    def kill(self, name, restart):
        # In the middle of commands, somewhere in the 200 ms that they take.
        self.work()
        time.sleep(self.records.chance.uniform(0, 0.2))
        process = (self.rig.programs() | self.rig.others())[name]
        process.kill()
        process.wait(PATIENCE)
        return self.absence(name, restart)

    def freeze(self, name):
        process = (self.rig.programs() | self.rig.others())[name]
        process.send_signal(signal.SIGSTOP)
        until(lambda: "T (stopped)" in Path(f"/proc/{process.pid}/status").read_text())
        # A little later, so that the next request is already waiting when it wakes.
        thaw = threading.Timer(0.05, process.send_signal, [signal.SIGCONT])
        return self.absence(name, thaw.start)

    def kill_agent(self, _):
        return self.kill("agent", self.rig.start_agent)

    def kill_server(self, _):
        return self.kill("server", self.rig.start_server)

    def kill_plugin(self, _):
        return self.kill("plugin", self.rig.start_plugin)

    def kill_peer(self, name):
        return self.kill(name, partial(self.rig.start_peer, name))

    def kill_replica(self, _):
        return self.kill("replica", self.rig.start_replica)

    def freeze_peer(self, name):
        return self.freeze(name)

    def freeze_agent(self, _):
        return self.freeze("agent")

    def freeze_server(self, _):
        return self.freeze("server")

    def restart_kubelet(self, _):
        self.rig.kubelet.stop()
        return self.absence("kubelet", self.rig.kubelet.start)

    def kill_probe(self, which):
        if self.node.agent.poll() is None and (probes := sorted(children_of(self.node.agent.pid))):
            with contextlib.suppress(ProcessLookupError):
                os.kill(probes[which % len(probes)], signal.SIGKILL)

    def flood(self, seed):
        return flood_agent(self.rig, seed)

    def flood_server(self, seed):
        return flood_server(self.rig, seed)

    def full_state_disk(self, _):
        def free():
            self.rig.at_node.free("state")
            self.records.room_since = now()

        self.records.room_since = math.inf
        self.rig.at_node.fill("state")
        return free

    def full_runtime_disk(self, _):
        def free():
            self.rig.at_node.free("runtime")
            self.truth.runtime_room_since = now()

        self.truth.runtime_room_since = math.inf
        self.rig.at_node.fill("runtime")
        return free

    def cut_link(self, name):
        self.rig.links[name].cut(["requests", "answers"])
        return self.rig.links[name].mend

    def lose_answers(self, name):
        """The server stores what the node sends, and the node never learns of it."""
        self.rig.links[name].cut(["answers"])
        return self.rig.links[name].mend

    def crash_database(self, _):
        self.rig.database.crash()
        return self.rig.database.start

    def full_database_disk(self, _):
        def free():
            self.rig.database.enclosure.free("state")
            self.rig.database.start()

        self.rig.database.enclosure.fill("state")
        return free

    def clock_step(self, seconds):
        self.rig.at_node.clock.set_ahead(seconds)

    def full_server_disk(self, _):
        self.rig.at_server.fill("state")
        return partial(self.rig.at_server.free, "state")

    def wrong_server_clock(self, seconds):
        def set_ahead(by):
            with self.truth.server_clock.changing() as made:
                self.rig.at_server.clock.set_ahead(by)
                made(by)

        set_ahead(seconds)
        return partial(set_ahead, 0)
