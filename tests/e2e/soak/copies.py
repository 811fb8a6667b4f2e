"""The server has each job, event and entry of usage that a node has, once and unchanged."""

import collections
import datetime
import math
import time

from harness import until

from soak.records import NOT_STORED
from soak.reports import KINDS_OF_TIME, ask, read_jobs, read_usage

EVERY_OWNER = "node,day,user,account,namespace,model"
EVERY_CAPACITY = "node,day,model"
SUMS = [*KINDS_OF_TIME, "idle_gpu_hours", "energy_joules", "unused_energy_joules"]
# A node sends new totals within a second, and saves the next ones after five.
LOOKS_FOR_A_COPY = 15
# A server joins the parts of a job by their times, which a node's wrong clock can set apart.
NEAR = datetime.timedelta(minutes=5)
PRIVATE = {"detail", "process"}  # A node keeps these fields of an event to itself.


def differences(own, copied):
    keys = own.keys() | copied.keys()
    return {key: (own.get(key), copied.get(key)) for key in keys if own.get(key) != copied.get(key)}


def adds_up(total, parts, key):
    """Allows for each figure's rounding."""
    summed = sum(part.get(key) or 0 for part in parts)
    allowed = 1e-6 * (len(parts) + 1)
    return math.isclose(total.get(key) or 0, summed, abs_tol=allowed, rel_tol=allowed)


def times_are_near(parts):
    starts, ends = (
        [datetime.datetime.fromisoformat(part[key]) for part in parts] for key in ("start", "end")
    )
    return max(starts + ends) - min(starts + ends) < NEAR


def read_events(ask_after):
    """By ID."""
    events = {}
    while page := ask_after(max([0, *events])):
        for event in page:
            assert event["id"] not in events, f"event {event} is listed twice"
            events[event["id"]] = {key: event[key] for key in event.keys() - PRIVATE - NOT_STORED}
    return events


class Copies:
    def __init__(self, rig):
        self.rig = rig
        self.server = rig.server
        self.events = {}
        self.shown = set()  # The batch jobs whose rows have been compared.

    def check_usage(self):
        """Once every fault is over, this has to come true."""
        for name in self.rig.nodes:
            for keys in (EVERY_OWNER, EVERY_CAPACITY):
                self.check_usage_of(name, keys)
        self.check_fleet_sums()

    def check_usage_of(self, name, keys):
        own = read_usage(self.rig.nodes[name], keys)
        for _ in range(LOOKS_FOR_A_COPY):
            if not (differ := differences(own, read_usage(self.server, keys, f"--node={name}"))):
                return
            time.sleep(0.1)
        raise AssertionError(f"{name} and the server differ in their usage: {differ}")

    def check_fleet_sums(self):
        """The server keeps these apart from the nodes' entries."""
        for keys in (EVERY_OWNER, EVERY_CAPACITY):
            by_node = read_usage(self.server, keys, "--node=all")
            sums = read_usage(self.server, keys.removeprefix("node,"), "--node=all")
            differ = differences(sums.pop(()), by_node.pop(()))
            assert not differ, f"the fleet's total is not that of its nodes: {differ}"
            for row in sums.keys() | {key[1:] for key in by_node}:
                parts = [part for key, part in by_node.items() if key[1:] == row]
                assert all(adds_up(sums.get(row, {}), parts, key) for key in SUMS), (
                    f"the fleet's sum for {row} is {sums.get(row)}, but its nodes have {parts}"
                )

    def check_jobs(self):
        """Once every fault is over, this has to come true."""
        own = collections.defaultdict(list)
        for name, node in self.rig.nodes.items():
            for job in read_jobs(node):
                own[job["id"], job["run"], name].append(job)
        copies = read_jobs(self.server, "--node=all")
        counts = collections.Counter(
            (job["id"], job["run"], name) for job in copies for name in job["nodes"]
        )
        differ = differences({key: len(jobs) for key, jobs in own.items()}, counts)
        assert not differ, f"the nodes and the server have these jobs so many times: {differ}"
        for job in copies:
            parts = {name: own[job["id"], job["run"], name][0] for name in job["nodes"]}
            self.check_job(job, [*parts.values()])
            if job["kind"] == "slurm" and job["id"] not in self.shown:
                everywhere = [jobs[0] for key, jobs in own.items() if key[0] == job["id"]]
                if times_are_near(everywhere):
                    assert len(parts) == len(everywhere), f"{job} lacks some of {everywhere}"
                    self.check_rows(job)
                self.shown.add(job["id"])

    def check_job(self, job, parts):
        same = all(job[key] == part[key] for part in parts for key in ["kind", "user", "account"])
        same &= job["state"] in {part["state"] for part in parts}
        same &= job["start"] == min(part["start"] for part in parts)
        if any(part["state"] != "running" for part in parts):
            same &= job["end"] == max(part["end"] for part in parts) and job["state"] != "running"
            same &= all(
                adds_up(job, parts, key) for key in ["gpu_hours", "energy_joules", "fault_count"]
            )
        assert same, f"the server has the job {job}, but the nodes have {parts}"

    def check_rows(self, job):
        shown = ask(self.server, "job", "show", job["id"], "--node=all")["gpus"]
        own = [
            gpu | {"node": name}
            for name in sorted(job["nodes"])
            for gpu in ask(self.rig.nodes[name], "job", "show", job["id"])["gpus"]
        ]
        assert shown == own, f"the server shows the GPUs {shown}, but the nodes have {own}"

    def note_events(self):
        for name, node in self.rig.nodes.items():
            self.events[name] = read_events(
                lambda after, node=node: node.api(f"/v1/events?after={after}")["events"]
            )

    def stored_events(self, name, after):
        def answer():
            path = f"/v1/nodes/{name}/events"
            found = self.server.request("GET", path, token, authority=authority, after=after).json
            return found.get("as_of") and found

        files = self.rig.at_server.from_outside("state") / "server"
        token, authority = (files / "admin.token").read_text().strip(), files / "ca.pem"
        return until(answer)["events"]

    def check_events(self):
        """Call it once the nodes have stopped. They may have had more events since the note."""
        for name, own in self.events.items():
            copied = read_events(lambda after, name=name: self.stored_events(name, after))
            last = max(own, default=0)
            differ = differences(own, {n: event for n, event in copied.items() if n <= last})
            assert not differ, f"{name} and the server differ in their events: {differ}"
