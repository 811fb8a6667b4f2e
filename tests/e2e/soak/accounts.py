"""The nodes' jobs and daily usage agree with each other, and with what the soak has done."""

import collections
import math

from harness import until

from soak.reports import KINDS_OF_TIME, read_jobs, read_usage
from soak.truth import now
from soak.workload import LONE_UID, NAMESPACES, OLDEST_ROUND, USERS

# A report rounds hours to millionths, which is 3.6 ms.
ROUNDING_SECONDS = 0.02
# A process's time is moved out of its GPU's spare time a round after that was booked.
UNMOVED_SECONDS = OLDEST_ROUND


def seconds_by_model(node):
    """All the time that the node has booked for an average GPU of each model."""
    counts = collections.Counter(gpu["name"] for gpu in node.gpus())
    rows = read_usage(node, "model")
    return {
        model: 3600 * sum(rows[model,][kind] for kind in KINDS_OF_TIME) / count
        for model, count in counts.items()
        if (model,) in rows
    }


class Accounts:
    def __init__(self, rig, workload):
        self.nodes = rig.nodes
        self.workload = workload
        self.last = {}  # For each node, its booked time and the moments between which it was read.

    def check_ended(self):
        """Once every fault is over and the workload has finished, this has to come true."""
        for name, node in self.nodes.items():
            running = [
                job["id"]
                for job in read_jobs(node)
                if job["state"] == "running" and job["kind"] != "manual"
            ]
            assert not running, f"{running} have ended, but still run on {name}"

    def check(self):
        for name, node in self.nodes.items():
            jobs = [job for job in read_jobs(node) if job["kind"] != "manual"]
            self.check_jobs(name, jobs)
            self.check_owners(name, jobs)
            self.check_all_time_is_booked_once(name)

    def check_jobs(self, name, jobs):
        stays = [s for s in self.workload.batch_jobs + self.workload.pods if s.node == name]
        runs_by_id = collections.defaultdict(list)
        for job in jobs:
            runs_by_id[job["id"]].append(job)
        strangers = runs_by_id.keys() - {stay.id for stay in stays}
        assert not strangers, f"{name} has the jobs {strangers}, which never ran"
        for stay in stays:
            runs = runs_by_id[stay.id]
            # A pod that is known only by its process seems to end if its GPU misses a deadline.
            most = math.inf if "namespace" in stay.labels else 1
            assert stay.is_acknowledged <= len(runs) <= most, f"{stay} is stored {len(runs)} times"
            seconds = 3600 * sum(run["gpu_hours"] for run in runs)
            shortest = stay.shortest if len(runs) == 1 else 0
            assert shortest <= seconds <= stay.longest, (
                f"{stay} took {shortest:.1f} to {stay.longest:.1f} s, but is charged {runs}"
            )
            assert all(stay.labels.items() <= run.items() for run in runs), f"{stay} is {runs}"

    def check_owners(self, name, jobs):
        unscheduled = [s for s in self.workload.pods + self.workload.processes if s.node == name]
        for key, owners in [("user", [*USERS, str(LONE_UID)]), ("namespace", NAMESPACES)]:
            rows = read_usage(self.nodes[name], key)
            for owner in owners:
                booked = 3600 * rows.get((owner,), {}).get("gpu_hours", 0)
                least = most = 3600 * sum(job["gpu_hours"] for job in jobs if job[key] == owner)
                # A process is booked to its owner even before the round that makes its pod a job.
                if stays := [stay for stay in unscheduled if stay.labels.get(key) == owner]:
                    most = sum(stay.longest for stay in stays)
                assert least - ROUNDING_SECONDS <= booked <= most + ROUNDING_SECONDS, (
                    f"{name} has booked {booked:.3f} s to {owner}, not {least:.3f} to {most:.3f} s"
                )

    def check_all_time_is_booked_once(self, name):
        """Each second of each GPU is used, free, out of service or unobserved."""
        asked = now()
        booked = until(lambda: seconds_by_model(self.nodes[name]))
        answered = now()
        last, last_asked, last_answered = self.last.get(name, (booked, asked, answered))
        self.last[name] = booked, asked, answered
        added = {model: seconds - last[model] for model, seconds in booked.items()}
        slack = OLDEST_ROUND + UNMOVED_SECONDS
        least, most = asked - last_answered - slack, answered - last_asked + slack
        complaint = f"{least:.1f} to {most:.1f} s have passed on {name}, which has booked {added}"
        assert all(least <= seconds <= most for seconds in added.values()), complaint
        # The GPUs are read together, so they must agree however long the reading took.
        assert max(added.values()) - min(added.values()) <= UNMOVED_SECONDS, complaint
