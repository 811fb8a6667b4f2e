"""Stands in for Slurm and for `gpuward kube`, where a test needs only their jobs and claims."""

import struct
import time

from harness import ROOT

POD_UID = "1f0c2e4a-5b6d-4e7f-8a9b-0c1d2e3f4a5b"


def slurm_hook(node, name, job, gpus="0", user=("ada", 1001), account="physics", **changes):
    """Calls a hook as Slurm would. Slurm's number for a GPU is the GPU's minor number."""
    conf = node.write("slurm/gres.conf", "Name=gpu File=/dev/nvidia[0-7]\n")
    node.write("bin-of-slurm/sinfo", "#!/bin/sh\nexit 1\n").chmod(0o755)
    env = {
        "PATH": str(node.dir / "bin-of-slurm"),
        "SLURM_CONF": str(conf.with_name("slurm.conf")),
        "SLURM_CLUSTER_NAME": "alpha",
        "SLURM_JOB_ID": job,
        "SLURM_JOB_NAME": "train",
        "SLURM_JOB_USER": user[0],
        "SLURM_JOB_UID": str(user[1]),
        "SLURM_JOB_GID": "100",
        "SLURM_JOB_ACCOUNT": account,
        "SLURM_JOB_PARTITION": "gpu",
        "SLURM_JOB_GPUS": gpus,
    }
    flags = ["--no-report"] if name == "epilog" and "SLURM_JOB_WORK_DIR" not in changes else []
    node.run("batch", name, *flags, env=env | changes)


def run_slurm_job(nodes, job, rounds=3, **options):
    for node in nodes:
        slurm_hook(node, "prolog", job, **options)
    nodes[0].await_rounds(rounds)
    for node in nodes:
        slurm_hook(node, "epilog", job, **options)


def claim_for_pod(node):
    """Has the pod ml/train claim the GPU whose UUID is GPU-11111111-2222-3333-4444-555555555555."""
    with open("/proc/sys/kernel/random/boot_id", "rb") as file:
        boot = file.read().strip()
    now = struct.pack("<q", time.clock_gettime_ns(time.CLOCK_BOOTTIME))
    stored = (ROOT / "tests/samples/pod-claims-v1.bin").read_bytes()
    draft = node.write("run/pod-claims.new", stored.replace(b"B" * 36, boot).replace(b"T" * 8, now))
    draft.replace(node.runtime / "pod-claims")


def add_pod_process(node, namespace, name, gpu):
    """Returns the PID."""
    node.write(f"root/var/log/pods/{namespace}_{name}_{POD_UID}/log", "")
    cgroup = f"/kubepods/pod{POD_UID}/{'ab' * 32}"
    return node.sim("add-process", "--gpu", str(gpu), "--cgroup", cgroup, "--uid", "0")
