"""Runs batch jobs, pods and plain processes on the nodes, and notes when each held its GPU."""

import collections
import contextlib
import dataclasses
import itertools
import math
import random
import subprocess
import uuid

from harness import PATIENCE

from soak.lanes import Lanes
from soak.rig import BATCH_GPU, KEPT, NAME, POD_GPU, PROCESS_GPU
from soak.truth import now

USERS = {"ada": 5001, "grace": 5002}
NAMESPACES = ["vision", "speech"]
LONE_UID = 5003  # The user whose processes are in no job.
# A job's start and end are those of a round, which can be this much older than the request.
OLDEST_ROUND = 1
# A killed agent loses a pod's last 5 s, which nobody can tell apart from the time after its end.
UNSAVED = 5 + OLDEST_ROUND
# A running agent waits this long for the request of an epilog whose note it has found.
NOTE_READ_AFTER = 6


@dataclasses.dataclass
class Stay:
    """What the soak knows of one job's or process's time on one GPU."""

    node: str
    id: str
    labels: dict
    earliest_start: float
    latest_start: float = math.inf  # It stays so unless the agent has acknowledged the start.
    earliest_end: float = -math.inf
    latest_end: float = math.inf

    @property
    def is_acknowledged(self):
        return self.latest_start < math.inf

    @property
    def shortest(self):
        return max(self.earliest_end - self.latest_start - OLDEST_ROUND, 0)

    @property
    def longest(self):
        return self.latest_end - self.earliest_start + OLDEST_ROUND


class Hooks:
    """One of Slurm's hooks, on several nodes at once. A lane can yield it like a `Command`."""

    def __init__(self, hook, environments):
        self.began = now()
        flags = ["--timeout=5s", *(["--no-report"] if hook == "epilog" else [])]
        self.processes = [
            node.spawn(
                [*node.wrapper, node.program, "batch", hook, *flags],
                env=environment,
                stderr=subprocess.PIPE,
            )
            for node, environment in environments
        ]

    def is_over(self):
        return all(process.poll() is not None for process in self.processes)

    def answer(self):
        """What the hook has complained of on each node."""
        complaints = [process.communicate(timeout=PATIENCE)[1] for process in self.processes]
        assert not any(process.returncode for process in self.processes), complaints
        return complaints


class Workload:
    def __init__(self, rig, records, seed):
        self.rig = rig
        self.records = records
        self.chance = random.Random(f"workload {seed}")
        self.batch_jobs, self.pods, self.processes = [], [], []
        self.resting = True
        self.unfinished = collections.Counter()
        self.numbers = itertools.count(1000)
        self.batch_gpus = {NAME: rig.truth.uuids[KEPT]}
        self.batch_gpus |= {n: peer.gpus()[BATCH_GPU]["uuid"] for n, peer in rig.peers.items()}
        for node in rig.nodes.values():
            # A hook leaves alone a node that somebody else has drained.
            node.write("slurm/sinfo", "#!/bin/sh\necho 'drained|repairs'\n").chmod(0o755)
            for program in ("scontrol", "squeue"):  # So that no real Slurm is ever asked.
                node.write(f"slurm/{program}", "#!/bin/sh\nexit 1\n").chmod(0o755)
        lanes = [self.repeat(self.run_batch_job)]
        for name in rig.peers:
            lanes += [self.repeat(self.run_pod, name), self.repeat(self.run_process, name)]
        self.lanes = Lanes(*lanes)

    def repeat(self, task, *arguments):
        while True:
            yield None
            if not self.resting:
                self.unfinished[task.__name__] += 1
                yield from task(*arguments)
                self.unfinished[task.__name__] -= 1

    def hold(self):
        for _ in range(self.chance.randint(1, 6)):
            if not self.resting:
                yield None

    def slurm_variables(self, stay):
        node, user = self.rig.nodes[stay.node], stay.labels["user"]
        return node, {
            "PATH": f"{node.dir}/slurm:{node.env['PATH']}",
            "SLURM_CONF": str(node.dir / "slurm/slurm.conf"),
            "SLURM_JOB_ID": stay.id,
            "SLURM_JOB_NAME": "train",
            "SLURM_JOB_UID": str(USERS[user]),
            "SLURM_JOB_GID": str(USERS[user]),
            "SLURM_JOB_USER": user,
            "SLURM_JOB_ACCOUNT": f"{user}-lab",
            "SLURM_JOB_GPUS": "0",
            "CUDA_VISIBLE_DEVICES": self.batch_gpus[stay.node],
        }

    def run_batch_job(self, names=None):
        names = names or self.chance.sample([*self.rig.nodes], self.chance.choice([1, 2, 3]))
        number, user = str(next(self.numbers)), self.chance.choice([*USERS])
        stays = [Stay(name, number, {"user": user}, now()) for name in names]
        self.batch_jobs += stays
        prologs = Hooks("prolog", map(self.slurm_variables, stays))
        for stay, complaint in zip(stays, (yield prologs), strict=True):
            # A job that starts on a full disk is lost if the agent is then killed.
            has_room = stay.node != NAME or prologs.began > self.records.room_since
            if (has_room and not complaint) or b"recorded once an agent is back" in complaint:
                stay.latest_start = now()
        yield from self.hold()
        for stay in stays:
            stay.earliest_end = now()
        yield from self.end_batch_job(stays)

    def end_batch_job(self, stays):
        """An epilog that gets no answer leaves a note for the agent, unless that disk is full."""
        while stays:
            epilogs = Hooks("epilog", map(self.slurm_variables, stays))
            complaints = yield epilogs
            roomy_since = max(self.records.room_since, self.rig.truth.runtime_room_since)
            for stay, complaint in zip(stays, complaints, strict=True):
                has_room = stay.node != NAME or epilogs.began > roomy_since
                # A prolog that has timed out can still reach a frozen agent after the epilog.
                if has_room and (stay.is_acknowledged or not complaint):
                    stay.latest_end = now() + (NOTE_READ_AFTER if complaint else 0)
            stays = [stay for stay in stays if stay.latest_end == math.inf]
            yield None

    def run_pod(self, name):
        node, namespace = self.rig.nodes[name], self.chance.choice(NAMESPACES)
        pod, uid = f"pod-{next(self.numbers)}", uuid.UUID(int=self.chance.getrandbits(128))
        (node.root / f"var/log/pods/{namespace}_{pod}_{uid}").mkdir(parents=True)
        stay = Stay(name, f"{namespace}/{pod}", {"namespace": namespace}, now())
        self.pods.append(stay)

        def is_running():
            jobs = node.api_on_socket(f"/v1/jobs?id={stay.id}").get("jobs")
            return None if jobs is None else any(job["state"] == "running" for job in jobs)

        flags = [f"--gpu={POD_GPU}", f"--cgroup=/kubepods/pod{uid}/{uid.hex * 2}"]
        yield from self.visit(stay, flags, is_running)

    def run_process(self, name):
        stay = Stay(name, "", {"user": str(LONE_UID)}, now())
        self.processes.append(stay)

        def is_running():
            gpus = self.rig.nodes[name].api_on_socket(f"/v1/gpus?gpu={PROCESS_GPU}").get("gpus")
            return bool(gpus[0]["processes"]) if gpus and gpus[0]["metrics"] else None

        flags = [f"--gpu={PROCESS_GPU}", f"--uid={LONE_UID}"]
        yield from self.visit(stay, flags, is_running)

    def visit(self, stay, flags, is_running):
        """Puts a process on a GPU for a while. It may well end while the agent is away.

        `is_running` gives None while the agent cannot say.
        """
        node = self.rig.nodes[stay.node]

        def await_seen(wanted):
            while stay.node in self.rig.truth.away or is_running() != wanted:
                yield None

        pid = node.sim("add-process", *flags)
        yield from await_seen(True)
        stay.latest_start = now()
        agent = node.agent
        for _ in self.hold():
            if stay.node not in self.rig.truth.away and node.agent is agent:
                stay.earliest_end = now()
            yield None
        node.sim("remove-process", f"--pid={pid}")
        yield from await_seen(False)
        stay.earliest_end -= 0 if node.agent is agent else UNSAVED
        stay.latest_end = now()

    def check_finished(self):
        """Once every fault is over, this has to come true. Nothing new starts after it."""
        self.resting = True
        assert self.lanes.achieve(lambda: not self.unfinished.total()), (
            f"these do not finish: {+self.unfinished}"
        )

    def check_takes_work(self):
        """Likewise. Without it, hooks that always fail would leave nothing to check."""
        job, answer = self.run_batch_job([*self.rig.nodes]), None
        with contextlib.suppress(StopIteration):
            while True:
                hooks = job.send(answer)
                answer = hooks and hooks.answer()
        stays = self.batch_jobs[-len(self.rig.nodes) :]
        assert all(stay.is_acknowledged for stay in stays), f"the prologs fail: {stays}"
