"""The terminal view."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator

from rig import Bench, cpu_seconds, free_port, report, share_of_a_core


@contextlib.contextmanager
def in_tmux(bench: Bench, *flags: str) -> Iterator[int]:
    tmux = ["tmux", "-u", "-S", str(bench.dir / "tmux"), "-f", os.devnull]
    session = ["new-session", "-d", "-x200", "-y60", "-P", "-F#{pane_pid}"]
    command = ["env", "-u", "GPUWARD_SIMULATE", "LC_ALL=C.UTF-8", bench.program, "top", *flags]
    pid = int(subprocess.check_output([*tmux, *session, *command]))
    try:
        yield pid
        if b"q quit" not in subprocess.check_output([*tmux, "capture-pane", "-p"]):
            raise RuntimeError("top drew nothing")
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)


def top(bench: Bench) -> None:
    many = bench.dir / "many.yaml"
    many.write_text("gpus: [{count: 64, values: {load: 0.1..1}, processes: [{name: python}]}]")
    nodes = {"8 GPUs": "h100", "8 GPUs in 64 partitions": "mi300x-cpx", "64 GPUs": str(many)}
    with contextlib.ExitStack() as agents:
        rigs = {}
        for number, (name, scenario) in enumerate(nodes.items()):
            rig = rigs[name] = Bench(bench.program, bench.dir / f"top{number}", free_port())
            rig.dir.mkdir()
            places = [f"--runtime-dir={rig.dir}/run", f"--state-dir={rig.dir}/state"]
            agents.enter_context(rig.agent("--simulate", scenario, *places))
        time.sleep(300)  # So that the graphs are full.
        for name, rig in rigs.items():
            with in_tmux(rig, f"--runtime-dir={rig.dir}/run") as pid:
                time.sleep(5)
                start = cpu_seconds(pid)
                share = share_of_a_core(pid)
            measured = f"{share:.2%} of a core, after {start:.2f} s to start"
            report(f"`top` at 200 by 60, {name}", measured, "<= 1%", share <= 0.01)
