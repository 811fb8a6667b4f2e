"""Plays acts of faults, with a rest after each in which all has to come right again."""

import collections
import itertools
import time

from harness import PATIENCE

from soak import plan, readings
from soak.accounts import Accounts
from soak.copies import Copies
from soak.faults import Faults
from soak.footprint import Footprint
from soak.offers import Offers
from soak.orders import Orders
from soak.records import Records
from soak.rig import Rig
from soak.truth import now, temperature_at
from soak.views import Views
from soak.workload import Workload

GLANCES_IN_TICK = 4  # A tick is a second, or more on a busy machine.
# The config's settings wait two minutes for a call that never returns, and then half a minute.
TIME_TO_RECOVER = 150 + PATIENCE
STEPS_SHOWN = 80


class Soak:
    def __init__(self, node, seed, database="sqlite"):
        self.node = node
        self.seed = seed
        self.database = database
        self.kinds = plan.kinds_on(database)
        self.began = now()
        self.rig = Rig(node, database)
        self.truth = self.rig.truth
        self.views = Views(self.rig)
        self.records = Records(self.rig, seed)
        self.orders = Orders(self.rig, self.records, seed)
        self.offers = Offers(self.rig)
        self.workload = Workload(self.rig, self.records, seed)
        self.accounts = Accounts(self.rig, self.workload)
        self.copies = Copies(self.rig)
        self.faults = Faults(self.rig, self.records, self.work)
        self.footprints = {name: Footprint(name) for name in self.rig.programs()}
        self.ticks = 0
        self.diary = []
        self.struck = collections.Counter()
        self.checked = collections.Counter()

    def run(self, minutes, longest_fault=16, progress=lambda line: None):
        """At least one act. Programs are killed in the first third only, and then have to last."""
        try:
            self.rest()
            for number in itertools.count():
                self.note(f"act {number}")
                kills = number <= minutes / 2
                self.play(plan.act(self.seed, number, self.kinds, kills, longest_fault))
                self.rest()
                progress(f"{self.diary[-1]} after act {number}: {self.describe()}")
                if now() - self.began >= 60 * minutes:
                    break
            self.finish()
        except Exception as error:
            steps = "\n".join(self.diary[-STEPS_SHOWN:])
            again = (
                f"scripts/soak --seed {self.seed} --minutes {minutes:g} --database {self.database}"
            )
            error.add_note(f"\nThe last steps of seed {self.seed} ({again}):\n{steps}")
            raise

    def finish(self):
        """The server shows its own copy of a node's events only once that node is down."""
        self.copies.note_events()
        self.eventually(self.copies.check_usage)
        self.rig.stop_nodes()
        self.copies.check_events()
        self.rig.stop_servers()

    def note(self, text):
        self.diary.append(f"{now() - self.began:7.1f} s  {text}")

    def play(self, steps):
        ends = {}
        self.workload.resting = False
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
            self.work()
            if self.expects_answers():
                self.records.note_events()
                self.offers.await_losses(self.views.json)
            if tick % 3 == 0:
                self.records.raise_xid()
            self.pass_tick()

    def work(self):
        if self.expects_answers():
            self.records.lanes.work()
        self.orders.lanes.work()
        self.workload.lanes.work()

    def pass_tick(self):
        began = now()
        self.ticks += 1
        with self.truth.temperature.changing() as made:
            self.node.sim("set", f"temperature_celsius={temperature_at(self.ticks)}")
            made(temperature_at(self.ticks))
        self.look(self.views.metrics, self.views.cli, self.views.relay, self.views.report)
        self.offers.check_lists()
        for name, process in self.rig.programs().items():
            # With no kubelet the plugin needs less, and would seem to grow afterwards.
            if process.returncode is None and not (
                name == "plugin" and "kubelet" in self.truth.away
            ):
                self.footprints[name].take(process.pid)
        for glance in range(1, GLANCES_IN_TICK + 1):
            self.look(self.views.json, self.views.snapshot)
            time.sleep(max(0, began + glance / GLANCES_IN_TICK - now()))

    def expects_answers(self):
        """Of the agent."""
        for name, process in (self.rig.programs() | self.rig.others()).items():
            assert name in self.truth.away or process.poll() is None, (
                f"the {name} has ended by itself"
            )
        return "agent" not in self.truth.away

    def look(self, *surfaces):
        self.expects_answers()
        views = [view for surface in surfaces if (view := surface())]
        for view in views:
            self.checked[view.surface] += readings.check(view, self.truth)
        return views

    def rest(self):
        self.eventually(self.workload.check_finished)
        self.eventually(self.check_recovered)
        self.eventually(self.offers.check_recovered)
        self.eventually(self.records.check_takes_work)
        self.eventually(self.orders.check_takes_work)
        self.eventually(self.workload.check_takes_work)
        self.eventually(self.records.check_caught_up)
        self.eventually(self.orders.check_caught_up)
        self.eventually(self.check_settled)
        self.records.note_events()
        self.records.check_kept()
        self.orders.check_kept()
        self.eventually(self.accounts.check_ended)
        self.accounts.check()
        self.eventually(self.copies.check_usage)
        self.eventually(self.copies.check_jobs)
        self.note("all is well")

    def check_settled(self):
        residents = self.rig.residents()
        for name, process in self.rig.programs().items():
            self.footprints[name].check_settled(process.pid, residents[name])

    def check_recovered(self):
        views = self.views
        # A GPU that has been lost in three acts rightly stays failed until an operator clears it.
        for gpu in self.node.gpus():
            if any(reason["code"] == "repeat_offender" for reason in gpu["reasons"]):
                self.node.run("health", "clear", f"--gpu={gpu['uuid']}", status=None)
        for surface in (views.json, views.metrics, views.cli, views.snapshot, views.report):
            if view := surface():
                readings.check_recovered(view, self.truth)
        assert (view := views.relay()), "the server cannot ask the node"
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
                    self.note(f"still waiting: {str(error)[:200]}")
            self.pass_tick()

    def describe(self):
        programs = self.rig.programs().items()
        return "; ".join(self.footprints[name].describe(process.pid) for name, process in programs)

    def summary(self):
        records, workload = self.records, self.workload
        return (
            f"Seed {self.seed} has passed: {self.struck.total()} faults in "
            f"{(now() - self.began) / 60:.1f} minutes. Readings checked: {dict(self.checked)}. "
            f"Kept: {len(records.started)} jobs, {len(records.events)} events, "
            f"{len(records.receipts)} audit records, of which {len(self.orders.relayed)} were "
            f"relayed, and {len(self.orders.tokens)} tokens. Kubelet got "
            f"{self.offers.lists_checked} lists. Accounted for, on {self.database}: "
            f"{len(workload.batch_jobs)} parts of batch jobs, {len(workload.pods)} pods and "
            f"{len(workload.processes)} processes."
        )

    def close(self):
        self.views.close()
        self.rig.close()
