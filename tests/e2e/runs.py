"""Starts `gpuward run` and Slurm's hooks for the suites that measure them."""

import json
import os
import pwd
import subprocess

from harness import PATIENCE, until


class Run:
    """A command that tells its PID, and ends when its input does."""

    def __init__(self, node, *flags, script="echo $$; exec cat", wrapper=(), **options):
        command = [*wrapper, node.program, "run", "--json", *flags, "--", "sh", "-c", script]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = node.spawn(command, text=True, **pipes, **options)
        self.pid = self.process.stdout.readline().strip()

    def report(self):
        return json.loads(self.process.communicate(timeout=PATIENCE)[1].splitlines()[-1])


def await_process(node, pid, position=0):
    until(lambda: int(pid) in [p["pid"] for p in node.json()["gpus"][position]["processes"]])


def slurm_hook(node, name, job, *flags, uid=None, says=""):
    """For a job on GPU 0. The hook has to be silent, or else to say `says`."""
    user = pwd.getpwuid(os.geteuid() if uid is None else uid)
    env = {
        "SLURM_CONF": str(
            node.write("slurm/gres.conf", "AutoDetect=nvml\n").with_name("slurm.conf")
        ),
        "SLURMD_NODENAME": "gpu01",
        "SLURM_JOB_ID": job,
        "SLURM_JOB_UID": str(user.pw_uid),
        "SLURM_JOB_GID": str(user.pw_gid),
        "SLURM_JOB_USER": user.pw_name,
        "SLURM_JOB_GPUS": "0",
    }
    said = node.run("batch", name, *flags, env=env).stderr
    assert says in said if says else said == ""
