"""The figures of AMD and Intel GPUs."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator

from rig import Bench, cpu_seconds, get, report, share_of_a_core

PROCESSES = 10_000
GPU_USERS = 50
DESCRIPTORS = 20


def count_processes(bench: Bench) -> int:
    gpus = json.loads(get(bench.port, "/v1/gpus") or b"")["gpus"]
    return sum(len(gpu["processes"]) for gpu in gpus)


def partitions(bench: Bench) -> None:
    """Every partition has a process. Rounds are a second apart, and the slow ones count too."""
    shown = subprocess.check_output([bench.program, "sim", "show", "mi300x-cpx"], text=True)
    processes = [{"memory": "8GiB", "partition": number} for number in range(8)]
    gpus = json.dumps([{"count": 8, "processes": processes}])
    scenario = bench.dir / "partitions.yaml"
    scenario.write_text(shown.partition("\ngpus:")[0] + f"\ngpus: {gpus}\n")
    with bench.agent(f"--simulate={scenario}") as agent:
        time.sleep(2)
        milliseconds = 1000 * share_of_a_core(agent)
        if count_processes(bench) != 64:
            raise RuntimeError("not every partition's process was found")
    report("A round of 64 partitions, CPU", f"{milliseconds:.1f} ms", "<= 5 ms", milliseconds <= 5)


@contextlib.contextmanager
def sleepers(count: int, paths: list[str]) -> Iterator[None]:
    """Real processes, each with these files open."""
    descriptors = [os.open(path, os.O_RDONLY) for path in paths]
    started: list[subprocess.Popen[bytes]] = []
    try:
        started.extend(
            subprocess.Popen(["sleep", "600"], pass_fds=descriptors) for _ in range(count)
        )
        yield
    finally:
        for process in started:
            process.kill()
        for process in started:
            process.wait()
        for descriptor in descriptors:
            os.close(descriptor)


def crowd(bench: Bench) -> None:
    """The real /proc, with no client list from the kernel, searched by two vendors' probes."""
    subprocess.run([bench.program, "sim", "start", "mixed"], check=True)
    nodes = bench.dir / "run/sim/root/dev/dri"
    others = ["/dev/null"] * (DESCRIPTORS - 3)
    with (
        sleepers(PROCESSES - GPU_USERS, others),
        sleepers(GPU_USERS // 2, [*others, f"{nodes}/card4"]),
        sleepers(GPU_USERS // 2, [*others, f"{nodes}/card5"]),
        bench.agent("--simulate=mixed", "--proc-root=/proc") as agent,
    ):
        time.sleep(10)
        first_look = cpu_seconds(agent)
        percent = 100 * share_of_a_core(agent)
        if count_processes(bench) < GPU_USERS:
            raise RuntimeError("not every GPU's user was found")
    measured = f"{percent:.2f}% (after {first_look:.1f} s once, at the start)"
    report(f"{PROCESSES:,} processes, {GPU_USERS} on GPUs, CPU", measured, "< 1%", percent < 1)
