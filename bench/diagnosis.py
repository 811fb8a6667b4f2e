"""What diagnosing a job costs the agent, on eight simulated H100s and the machine's real /proc."""

import contextlib
import subprocess
import time
from collections.abc import Iterator

from rig import Bench, await_page, cpu_seconds, free_port, report, running

RANKS = 8
WORKERS_OF_RANK = 8
OTHER_PROCESSES = 1000
SECONDS = 180


@contextlib.contextmanager
def family(children: int) -> Iterator[int]:
    """Gives the PID of a process that has this many sleeping children."""
    script = f"trap 'kill $(jobs -p)' EXIT; for i in $(seq {children}); do sleep 900 & done; wait"
    with running(["bash", "-c", script]) as pid:
        yield pid


@contextlib.contextmanager
def agent_with_job(bench: Bench, name: str, config: str, ranks: list[int]) -> Iterator[int]:
    folder = bench.dir / name
    folder.mkdir()
    (folder / "config.yaml").write_text(f"version: 1\nproc_root: /proc\n{config}")
    settings = {"CONFIG": "config.yaml", "RUNTIME_DIR": "run", "STATE_DIR": "state"}
    command = ["env", *(f"GPUWARD_{k}={folder / v}" for k, v in settings.items()), bench.program]
    port = free_port()
    with running([*command, "agent", f"--listen=127.0.0.1:{port}"]) as agent:
        await_page(port, "/readyz")
        steps = [["sim", "remove-process"], ["sim", "set", "load=0.6..1"]]
        steps += [["sim", "add-process", f"--gpu={n}", f"--pid={p}"] for n, p in enumerate(ranks)]
        for step in [*steps, ["job", "start", "train"]]:
            subprocess.run([*command, *step], check=True, stdout=subprocess.DEVNULL)
        yield agent


def diagnosis(bench: Bench) -> None:
    """Runs two agents side by side. The second is not due to evaluate the job within the time."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(family(OTHER_PROCESSES))
        ranks = [stack.enter_context(family(WORKERS_OF_RANK)) for _ in range(RANKS)]
        configs = {"default": "", "rarely": "jobs: {diagnose_after: 6h}\n"}
        agents = [stack.enter_context(agent_with_job(bench, *c, ranks)) for c in configs.items()]
        time.sleep(20)
        before = [cpu_seconds(agent) for agent in agents]
        time.sleep(SECONDS)
        usual, rare = (
            100 * (cpu_seconds(a) - b) / SECONDS for a, b in zip(agents, before, strict=True)
        )
    measured = f"{usual - rare:.3f}% ({usual:.3f}% against {rare:.3f}%)"
    report("CPU that a job's diagnoses add", measured, "<= 0.1%", usual - rare <= 0.1)
