"""Keeps the agent at work, notes all that it acknowledges, and checks that none of it is lost."""

import collections
import math
import random

from harness import until

from soak.lanes import Command, Lanes
from soak.readings import SILENT_AFTER, STALE_AFTER
from soak.rig import KEPT, KEPT_LIMIT
from soak.truth import NVIDIA, USUAL_LIMIT, now, watts_of

SET = [position for position in NVIDIA if position != KEPT]
RELAYED = SET[-1]  # Set through the server alone, so that its changes have a known order.
HARMLESS_XID = "13"
NOT_STORED = {"subject"}  # An event's subject is its GPU's name now, which follows the index.


class Records:
    def __init__(self, rig, seed):
        self.node = rig.node
        self.uuids = rig.truth.uuids
        self.chance = random.Random(seed)
        self.started, self.stopped, self.receipts, self.events = {}, {}, {}, {}
        self.xids = []
        # A change that was not acknowledged may or may not have been made.
        self.limits = {position: {USUAL_LIMIT} for position in SET} | {KEPT: {KEPT_LIMIT}}
        self.reloaded_at = -math.inf
        self.room_since = 0  # On the state disk.
        self.stored_after = -math.inf
        self.lanes = Lanes(self.keep_jobs(), self.keep_setting())

    def keep_jobs(self):
        yield None
        running = collections.deque()
        while True:
            name = f"job-{self.chance.getrandbits(48):x}"
            start = Command(self.node, "job", "start", name)
            if job := (yield start):
                self.started[name] = job
                self.stored_after = start.began
            running.append((name, start.began, now()))
            yield None
            while len(running) > 3:
                name, first, last = running.popleft()
                stop = Command(self.node, "job", "stop", name)
                if job := (yield stop):
                    self.stopped[name] = job
                    self.check_sums(job, shortest=stop.began - last, longest=now() - first)
                yield None
            # Those whose stop did not get through would pile up.
            if self.chance.random() < 0.2:
                listed = yield Command(self.node, "job", "list", "--limit=60")
                known = {entry[0] for entry in running}
                running.extendleft(
                    (job["id"], -math.inf, math.inf)
                    for job in (listed["jobs"] if listed else [])
                    if (job["kind"], job["state"]) == ("manual", "running")
                    and job["id"] not in known
                )
                yield None

    def plan_change(self, position):
        """Gives the flags of `set`, and what to call with the command and its receipt."""
        watts = self.chance.randrange(200, USUAL_LIMIT)

        def settle(command, receipt):
            if receipt:
                # If the disk has filled meanwhile, a kill can still cost the outcome.
                sure = command.began > self.room_since
                keys = receipt if sure else ["id", "time", "who", "gpu", "orders"]
                self.receipts[receipt["id"]] = {key: receipt[key] for key in keys}
                self.limits[position] = {USUAL_LIMIT} if self.reloaded_at > command.began else set()
            self.limits[position].add(watts)

        return [f"--gpu={self.uuids[position]}", f"--power-limit={watts}W", "--timeout=5s"], settle

    def keep_setting(self):
        yield None
        while True:
            flags, settle = self.plan_change(self.chance.choice(SET[:-1]))
            command = Command(self.node, "set", *flags)
            settle(command, (yield command))
            yield None

    def before_reload(self):
        self.limits |= {position: {USUAL_LIMIT} for position in SET}
        self.reloaded_at = now()

    def raise_xid(self):
        """On each GPU in turn, as only ten a minute on one become events."""
        text = f"soak {len(self.xids)}"
        gpu = str(NVIDIA[len(self.xids) % len(NVIDIA)])
        self.node.sim("xid", HARMLESS_XID, "--gpu", gpu, "--only=log", "--text", text)
        self.xids.append(text)

    def note_events(self):
        """After a full disk, events are shown from memory until something has been stored again."""
        if self.stored_after > self.room_since:
            self.events |= {
                event["id"]: event for event in self.read_events(max([0, *self.events]))
            }

    def ask(self, path, key):
        """Until it is not turned away, as it may be in a flood."""
        return until(lambda: key in (answer := self.node.api(path)) and answer)[key]

    def ask_events(self, query):
        events = self.ask(f"/v1/events?{query}", "events")
        return [{key: event[key] for key in event.keys() - NOT_STORED} for event in events]

    def read_events(self, after=0):
        found = []
        while page := self.ask_events(f"after={after}"):
            found += page
            after = page[-1]["id"]
        return found

    def check_sums(self, job, shortest, longest):
        seconds = job["seconds"]
        assert shortest - SILENT_AFTER <= seconds <= longest + SILENT_AFTER, (
            f"a job of {shortest:.1f} to {longest:.1f} s has lasted {seconds} s"
        )
        for gpu in job["gpus"]:
            # A reading is dated from the start of its round, which a hang can draw out.
            most = watts_of(self.uuids.index(gpu["uuid"])) * (seconds + STALE_AFTER)
            assert 0 <= (gpu["energy_joules"] or 0) <= most, (
                f"{seconds} s cannot take so much: {gpu}"
            )

    def check_kept(self):
        for name, job in (self.started | self.stopped).items():
            stored = self.ask(f"/v1/jobs?id={name}", "jobs")
            assert len(stored) == 1, f"job {name} is stored {len(stored)} times"
            keys = stored[0].keys() if name in self.stopped else ["id", "run", "start"]
            assert all(stored[0][key] == job[key] for key in keys), f"job {job} is now {stored[0]}"
        for name, receipt in self.receipts.items():
            stored = self.node.json("audit", f"--id={name}")["commands"]
            assert len(stored) == 1, f"audit record {name} is stored {len(stored)} times"
            same = all(receipt[key] == stored[0][key] for key in receipt.keys() & stored[0].keys())
            assert same, f"audit record {receipt} is now {stored[0]}"
        stored = {event["id"]: event for event in self.read_events()}
        for number, event in self.events.items():
            assert stored.get(number) == event, f"event {event} is now {stored.get(number)}"

    def check_takes_work(self):
        """Once every fault is over, this has to come true. It leaves no command running."""
        jobs, changes = len(self.started), len(self.receipts)
        assert self.lanes.achieve(
            lambda: len(self.started) > jobs and len(self.receipts) > changes
        ), "jobs or changes are not acknowledged"

    def check_caught_up(self):
        """Once every fault is over, this has to come true."""
        shown = {gpu["uuid"]: gpu["metrics"].get("power_limit_watts") for gpu in self.node.gpus()}
        for position, possible in self.limits.items():
            limit = shown[self.uuids[position]]
            assert limit in possible, f"GPU {position}'s limit is {limit} W, not one of {possible}"
        events = self.read_events()
        latest = self.ask_events("limit=3")
        assert latest == events[-3:], f"the last events are {events[-3:]}, not {latest}"
        details = [event["detail"] for event in events if event["kind"] == "xid"]
        counts = collections.Counter(detail[detail.find("soak") :] for detail in details)
        wrong = {text: counts[text] for text in self.xids if counts[text] != 1}
        assert not wrong, f"these Xids are events so many times: {wrong}"
