"""libgpuward and the fronts."""

import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path

from rig import Bench, report, with_probes


def at_once(command: list[str], count: int) -> float:
    """Milliseconds until all have ended."""
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    pids = [
        os.posix_spawn(command[0], command, os.environb, file_actions=silence) for _ in range(count)
    ]
    if any([os.waitpid(pid, 0)[1] for pid in pids]):
        raise RuntimeError(f"{command[0]} failed")
    return 1000 * (time.perf_counter() - start)


def side_by_side(commands: list[list[str]], count: int, runs: int) -> list[float]:
    rounds = [[at_once(command, count) for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def empty_program(bench: Bench, name: str, *flags: str) -> list[str]:
    compiler = ["clang++-19", "-O2", *flags, "-xc++", "-", "-o", str(bench.dir / name)]
    subprocess.run(compiler, input=b"int main() {}", check=True)
    return [str(bench.dir / name)]


def reads(bench: Bench, reader: str) -> None:
    count = "50000000"
    each = float(subprocess.check_output([reader, "read", count]))
    report("Acquire, read and release", f"{each:.0f} ns", "100 ns", each <= 100)
    trace = bench.dir / "trace"
    subprocess.run(["strace", "-o", trace, reader, "read", count], check=True, capture_output=True)
    calls = len(re.findall(r"^\w+\(", trace.read_text(), re.M))
    report("System calls in 50 million reads", str(calls), "none on most", calls < int(count) / 2)
    runs = [subprocess.check_output([reader, "open"]).split() for _ in range(21)]
    first, later = (statistics.median(float(run[i]) for run in runs) / 1000 for i in (0, 1))
    measured = f"{first:.0f} µs in a new process, then {later:.0f} µs"
    report("Opening, up to the first value", measured, "100 µs", first <= 100)


def clients(bench: Bench) -> None:
    build = Path(bench.program).parents[1]
    front = [str(build / "lib/gpuward/compat/nvidia-smi")]
    empty, bare = empty_program(bench, "empty"), empty_program(bench, "bare", "-Wl,--as-needed")
    with bench.agent() as agent:
        subprocess.run([bench.program, "list"], check=True, capture_output=True)
        reads(bench, str(build / "bench/reader"))
        ours, usual, least = side_by_side([front, empty, bare], 30, 101)
        measured = (
            f"{ours:.1f} ms: {ours / usual:.2f} times, or {ours / least:.2f} without libstdc++"
        )
        report(
            "30 nvidia-smi fronts at once, against empty programs",
            measured,
            "1.5 times",
            ours <= 1.5 * usual,
        )

        xml = [*front, "-q", "-x"]
        gpus = subprocess.check_output(xml).count(b"<gpu id=")
        (took,) = side_by_side([xml], 1, 201)
        report(f"nvidia-smi -q -x for {gpus} GPUs", f"{took:.1f} ms", "5 ms", took <= 5)

        own = [int(path.name) for path in with_probes(agent)]
        for pid in own:  # So that they cause no call themselves.
            os.kill(pid, signal.SIGSTOP)
        time.sleep(0.5)
        before = sum(bench.calls().values())
        at_once(front, 300)
        made = sum(bench.calls().values()) - before
        at_once(xml, 30)
        made_for_xml = sum(bench.calls().values()) - before - made
        for pid in own:
            os.kill(pid, signal.SIGCONT)
        report("Driver calls by nvidia-smi -q -x", str(made_for_xml), "0", made_for_xml == 0)
        report("Driver calls by 300 fronts at once", str(made), "0", made == 0)

        time.sleep(5)
        well, well_bare = side_by_side([front, bare], 300, 21)
        subprocess.run([bench.program, "sim", "fault", "hang"], check=True, capture_output=True)
        hung, hung_bare = side_by_side([front, bare], 300, 21)
        ratio = (hung / hung_bare) / (well / well_bare)
        measured = (
            f"{hung:.0f} ms against {well:.0f} ms: {ratio:.2f} times, allowing for the machine"
        )
        report("300 fronts at once while the driver hangs", measured, "no slower", ratio <= 1.05)
