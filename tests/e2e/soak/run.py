"""Plays acts of faults, with a rest after each in which all has to come right again."""

import collections
import itertools
import math
import time

from harness import MIB, PATIENCE, until

from soak import plan, readings
from soak.faults import Faults
from soak.footprint import Footprint
from soak.records import Records
from soak.rig import Rig
from soak.truth import now, temperature_at
from soak.views import Views

GLANCES_IN_TICK = 4  # A tick is a second, or more on a busy machine.
# The config's settings wait two minutes for a call that never returns, and then half a minute.
TIME_TO_RECOVER = 150 + PATIENCE
STEPS_SHOWN = 80


class Soak:
    def __init__(self, node, seed):
        self.node = node
        self.seed = seed
        self.began = now()
        self.rig = Rig(node)
        self.truth = self.rig.truth
        self.views = Views(self.rig)
        self.records = Records(self.rig, seed)
        self.faults = Faults(self.rig, self.records)
        self.footprint = Footprint()
        self.ticks = 0
        self.diary = []
        self.struck = collections.Counter()
        self.checked = collections.Counter()

    def run(self, minutes, longest_fault=16, progress=lambda line: None):
        """At least one act. The agent is killed in the first third only, and then has to last."""
        try:
            self.rest()
            for number in itertools.count():
                self.note(f"act {number}")
                self.play(plan.act(self.seed, number, number <= minutes / 2, longest_fault))
                self.rest()
                progress(f"{self.diary[-1]} after act {number}: {self.describe_agent()}")
                if now() - self.began >= 60 * minutes:
                    break
            self.node.stop()
            until(lambda: not self.rig.residents())
        except Exception as error:
            steps = "\n".join(self.diary[-STEPS_SHOWN:])
            again = f"scripts/soak --seed {self.seed} --minutes {minutes:g}"
            error.add_note(f"\nThe last steps of seed {self.seed} ({again}):\n{steps}")
            raise

    def note(self, text):
        self.diary.append(f"{now() - self.began:7.1f} s  {text}")

    def play(self, steps):
        ends = {}
        for tick in range(max(step.end for step in steps) + 1):
            for step in steps:
                if step.start == tick:
                    self.note(step)
                    self.struck[step.kind] += 1
                    ends[step] = self.faults.strike(step)
                if step.end == tick and (end := ends.pop(step)):
                    self.note(f"end of {step}")
                    end()
                    self.look(self.views.metrics if self.ticks % 2 else self.views.json)
            if self.expects_answers():
                self.records.work()
                self.records.note_events()
            if tick % 3 == 0:
                self.records.raise_xid()
            self.pass_tick()

    def pass_tick(self):
        began = now()
        self.ticks += 1
        with self.truth.temperature.changing() as made:
            self.node.sim("set", f"temperature_celsius={temperature_at(self.ticks)}")
            made(temperature_at(self.ticks))
        self.look(self.views.metrics, self.views.cli)
        if self.node.agent.returncode is None:
            self.footprint.take(self.node.agent.pid)
        for glance in range(1, GLANCES_IN_TICK + 1):
            self.look(self.views.json, self.views.snapshot)
            time.sleep(max(0, began + glance / GLANCES_IN_TICK - now()))

    def expects_answers(self):
        expected = self.truth.silent_since == math.inf
        assert not expected or self.node.agent.poll() is None, "the agent has ended by itself"
        return expected

    def look(self, *surfaces):
        self.expects_answers()
        views = [view for surface in surfaces if (view := surface())]
        for view in views:
            self.checked[view.surface] += readings.check(view, self.truth)
        return views

    def rest(self):
        self.eventually(self.check_recovered)
        self.eventually(self.records.check_takes_work)
        self.eventually(self.records.check_caught_up)
        self.eventually(
            lambda: self.footprint.check_settled(self.node.agent.pid, self.rig.residents())
        )
        self.records.note_events()
        self.records.check_kept()
        self.note("all is well")

    def check_recovered(self):
        for surface in (self.views.json, self.views.metrics, self.views.cli, self.views.snapshot):
            if view := surface():
                readings.check_recovered(view, self.truth)

    def eventually(self, check):
        deadline = now() + TIME_TO_RECOVER
        for tries in itertools.count(1):
            try:
                return check()
            except AssertionError as error:
                if now() > deadline:
                    raise
                if tries % 20 == 0:
                    self.note(f"still waiting: {error}")
            self.pass_tick()

    def describe_agent(self):
        pid = self.node.agent.pid
        last = self.footprint.samples[pid][-1]
        return (
            f"agent {pid} has {last['memory'] / MIB:.1f} MiB, {last['descriptors']} descriptors, "
            f"{last['threads']} threads, {len(self.footprint.samples) - 1} probes"
        )

    def summary(self):
        records = self.records
        return (
            f"Seed {self.seed} has passed: {self.struck.total()} faults in "
            f"{(now() - self.began) / 60:.1f} minutes. Readings checked: {dict(self.checked)}. "
            f"Kept: {len(records.started)} jobs, {len(records.events)} events, "
            f"{len(records.receipts)} audit records."
        )

    def close(self):
        self.views.close()
        self.rig.close()
