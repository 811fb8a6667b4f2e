"""A real one-node Slurm in namespaces of its own, with the hooks that deploy/slurm ships."""

import shlex
import subprocess

from harness import PATIENCE, ROOT, children_of, until

# The device files have no driver, so one that Slurm lets the job open says "No such device".
JOB = """#!/bin/bash
allowed=$(cat /dev/nvidia[0-9] /dev/nvidia-caps/* 2>&1 | grep 'No such device' | cut -d: -f2)
echo $$ "$SLURM_JOB_GPUS" $allowed > "$SLURM_JOB_ID.new"
mv "$SLURM_JOB_ID.new" "$SLURM_JOB_ID.began"
until [[ -e $SLURM_JOB_ID.end ]]; do sleep 0.1; done
"""


class Slurm:
    """`network` has options of nsenter that put the agent into another network namespace."""

    def __init__(self, node, gres, options="", network=()):
        self.node = node
        self.log = node.write("hooks.log", "")
        self.work = node.dir / "work"
        self.work.mkdir()
        self.work.chmod(0o777)
        variables = "".join(
            f"export {k}={shlex.quote(v)}\n" for k, v in node.env.items() if k != "PATH"
        )
        settings = "HealthCheckInterval=1\nGresTypes=gpu\n"
        for key, hook in [
            ("Prolog", "prolog"),
            ("Epilog", "epilog"),
            ("HealthCheckProgram", "healthcheck"),
        ]:
            shipped = (ROOT / "deploy/slurm" / hook).read_text()
            if hook != "healthcheck":
                shipped = shipped.replace(
                    f"gpuward batch {hook}", f"gpuward batch {hook} {options}"
                )
            command = f"{variables}exec 2>>{self.log}\n{node.program}"
            script = node.write(hook, shipped.replace("/usr/local/bin/gpuward", command))
            script.chmod(0o755)
            settings += f"{key}={script}\n"
        files = [
            "--conf",
            node.write("slurm.conf", settings),
            "--gres",
            node.write("gres.conf", gres),
        ]
        waiter = ["sh", "-c", "echo $SLURM_UP_CGROUP; cat"]
        rig = [ROOT / "tests/e2e/rigs/slurm-up.sh", "run", *files, "--", *waiter]
        self.rig = node.spawn(rig, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        mode = self.rig.stdout.readline().strip()
        assert mode in ("v1", "off"), "Slurm did not start"
        self.has_cgroups = mode == "v1"
        (unshare,) = children_of(self.rig.pid)
        self.enter = ["nsenter", "--all", f"--target={children_of(unshare)[0]}"]
        self.network = network
        self.start_agent()

    def start_agent(self):
        flags = ["--background", "--interval", "200ms", "--listen", "off"]
        self.run(*self.network, self.node.program, "agent", *flags)

    def kill_agent(self):
        self.run("pkill", "-KILL", "--exact", "gpuward-agent")
        until(lambda: "gpuward-agent" not in self.run("ps", "--no-headers", "-eo", "comm").split())

    def run(self, *command):
        done = subprocess.run(
            [*self.enter, *command],
            env=self.node.env,
            stdout=subprocess.PIPE,
            text=True,
            timeout=PATIENCE,
            check=True,
        )
        return done.stdout.strip()

    def submit(self, gres, *flags):
        script = self.node.write("job.sh", JOB)
        user = [
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "env",
            "-C",
            self.work,
        ]
        return self.run(*user, "sbatch", "--parsable", f"--gres={gres}", *flags, script)

    def began(self, job):
        """Its PID, Slurm's number for its first GPU, and the device files that it may open."""
        until((self.work / f"{job}.began").exists)
        pid, numbers, *files = (self.work / f"{job}.began").read_text().split()
        return pid, int(numbers.split(",")[0]), files

    def finish(self, job):
        (self.work / f"{job}.end").touch()
        report = self.work / f"gpuward-{job}-gpu01.txt"
        until(lambda: report.exists() and report.read_text())
        return report

    def recorded_seconds(self, job):
        """Returns the time from the job's start to its end, as Slurm has recorded them."""
        shown = self.run("env", "SLURM_TIME_FORMAT=%s", "scontrol", "show", "job", job)
        fields = dict(field.partition("=")[::2] for field in shown.split())
        assert fields["JobState"] in ("COMPLETING", "COMPLETED")
        return int(fields["EndTime"]) - int(fields["StartTime"])

    def state(self):
        return tuple(self.run("sinfo", "-h", "-n", "node1", "-o", "%T|%E").split("|"))

    def check_health(self):
        self.run("env", "-i", "SLURMD_NODENAME=node1", self.node.dir / "healthcheck")

    def close(self):
        self.run(self.node.program, "agent", "--stop")
        self.rig.communicate(timeout=PATIENCE)
        print(self.log.read_text())
