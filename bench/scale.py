"""What each thing that grows costs at its usual size, and at ten times that."""

import contextlib
import http.client
import json
import resource
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

from fleet import Server
from rig import Bench, cpu_seconds, get, pss_mebibytes, report

SECONDS = 4
SECONDS_A_TURN = 0.25
# Ten times, and a fifth more for the noise.
MOST_GROWTH = 12


@dataclass
class Cost:
    percent_of_core: float
    mebibytes: float
    milliseconds: float


def cost_of(pid: int, action: Callable[[], object]) -> Cost:
    """While the action is repeated. The CPU of the commands that it runs counts too."""

    def cpu() -> float:
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return cpu_seconds(pid) + commands.ru_utime + commands.ru_stime

    time.sleep(1)
    times: list[float] = []
    before, start = cpu(), time.monotonic()
    while (began := time.monotonic()) < start + SECONDS:
        action()
        times.append(1000 * (time.monotonic() - began))
        time.sleep(max(began + SECONDS_A_TURN - time.monotonic(), 0))
    percent = 100 * (cpu() - before) / (time.monotonic() - start)
    return Cost(percent, pss_mebibytes(pid), statistics.median(times))


def page(bench: Bench, path: str) -> bytes:
    body = get(bench.port, path)
    if body is None:
        raise RuntimeError(f"{path} was not served")
    return body


def command(bench: Bench, *arguments: str) -> None:
    subprocess.run([bench.program, *arguments], check=True, capture_output=True)


def written(bench: Bench, name: str, text: str) -> Path:
    (bench.dir / name).write_text(text)
    return bench.dir / name


@contextlib.contextmanager
def node(bench: Bench, *flags: str, count: int = 8, each: int = 1) -> Iterator[int]:
    """An agent on `count` H100s with `each` processes apiece, and with nothing stored."""
    shown = subprocess.check_output([bench.program, "sim", "show", "h100"], text=True)
    entries = json.dumps([{"count": count, "processes": [{"memory": "64MiB"}] * each}])
    text = shown.partition("\ngpus:")[0] + f"\ngpus: {entries}\n"
    scenario = f"--simulate={written(bench, 'scale.yaml', text)}"
    with (
        tempfile.TemporaryDirectory(dir=bench.dir) as state,
        bench.agent(scenario, f"--state-dir={state}", *flags) as agent,
    ):
        time.sleep(0.5)  # Until it has the rates, and takes jobs.
        found = json.loads(page(bench, "/v1/gpus"))["gpus"]
        if [len(gpu["processes"]) for gpu in found] != [each] * count:
            raise RuntimeError("the agent does not show the node that was made")
        yield agent


def gpus(bench: Bench, size: int) -> Cost:
    with node(bench, count=size) as agent:
        return cost_of(agent, lambda: page(bench, "/v1/gpus"))


def processes(bench: Bench, size: int) -> Cost:
    with node(bench, each=size // 8) as agent:
        return cost_of(agent, lambda: page(bench, "/v1/gpus"))


def rounds(bench: Bench, size: int) -> Cost:
    with node(bench, f"--interval={1 / size}s") as agent:
        return cost_of(agent, lambda: page(bench, "/metrics"))


def scrapers(bench: Bench, size: int) -> Cost:
    with node(bench) as agent, contextlib.ExitStack() as stack:
        links = [http.client.HTTPConnection("127.0.0.1", bench.port) for _ in range(size)]
        for link in links:
            stack.callback(link.close)

        def scrape() -> None:
            for link in links:
                link.request("GET", "/metrics")
            if not all(b"gpuward_gpu_up" in link.getresponse().read() for link in links):
                raise RuntimeError("a scrape failed")

        return cost_of(agent, scrape)


def start_jobs(bench: Bench, count: int) -> None:
    """Each start waits for a round, so they go in batches."""
    for first in range(0, count, 250):
        with contextlib.ExitStack() as stack:
            answers = []
            for _ in range(min(250, count - first)):
                client = stack.enter_context(socket.socket(socket.AF_UNIX))
                client.connect(str(bench.dir / "run/agent.sock"))
                client.sendall(b"POST /internal/start-job HTTP/1.0\r\n\r\n")
                answers.append(stack.enter_context(client.makefile("rb")))
            if not all(answer.read().startswith(b"HTTP/1.1 200") for answer in answers):
                raise RuntimeError("a job was refused")


def jobs(bench: Bench, size: int) -> Cost:
    with node(bench) as agent:
        start_jobs(bench, size)
        return cost_of(agent, lambda: page(bench, "/v1/jobs?limit=10"))


def stored_jobs(bench: Bench, size: int) -> Cost:
    """Copies of a real one, on one GPU."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as state:
        with bench.agent(f"--state-dir={state}"):
            for verb in (["list"], ["job", "start", "a", "--gpu=0"], ["job", "stop", "a"]):
                command(bench, *verb)
        with contextlib.closing(sqlite3.connect(f"{state}/simulated-h100.db")) as link, link:
            serial, _, *rest, record = link.execute("SELECT * FROM jobs").fetchone()
            before, after = record.split(serial.to_bytes(8, "little"))
            rows = (
                (n, f"job{n}", *rest, before + n.to_bytes(8, "little") + after)
                for n in range(1, size)
            )
            link.executemany("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        roomy = written(bench, "roomy.yaml", "history: {max_size: 4GiB}")
        with bench.agent(f"--state-dir={state}", f"--config={roomy}") as agent:
            if len(json.loads(page(bench, "/v1/jobs?limit=1000"))["jobs"]) != 1000:
                raise RuntimeError("the copies are not listed")
            return cost_of(agent, lambda: page(bench, "/v1/jobs"))


def xids(bench: Bench, size: int) -> Cost:
    with node(bench) as agent, (bench.dir / "run/sim/kmsg").open("a") as log:
        address = json.loads(page(bench, "/v1/gpus"))["gpus"][0]["pci_address"][:-2]

        def storm() -> None:
            now = time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000
            for number in range(now, now + int(size * SECONDS_A_TURN)):
                log.write(f"4,{number},{now},-;NVRM: Xid (PCI:{address}): 13, Exception\n")
            log.flush()
            page(bench, "/v1/health")

        cost = cost_of(agent, storm)
        if b"xid_13" not in page(bench, "/v1/health"):
            raise RuntimeError("the Xids were not seen")
        return cost


def with_file(bench: Bench, flag: str, text: str) -> Cost:
    """Every command reads it too."""
    given = f"{flag}={written(bench, 'scale.txt', text)}"
    with bench.agent(given) as agent:
        return cost_of(agent, lambda: command(bench, "list", given))


def config_entries(bench: Bench, size: int) -> Cost:
    lines = (f"  - {{name: gpu{n}, devices: {{exclude: [3]}}}}\n" for n in range(size))
    return with_file(bench, "--config", "nodes:\n" + "".join(lines))


def selectors(bench: Bench, size: int) -> Cost:
    """One list of broken cards for a whole site, none of which is in this node."""
    uuids = [f"GPU-{n:08x}-0000-4000-8000-000000000000" for n in range(size)]
    return with_file(bench, "--config", json.dumps({"devices": {"exclude": uuids}}))


def counters(bench: Bench, size: int) -> Cost:
    """All but one of them are fields that gpuward does not serve."""
    names = ["GPU_UTIL", *(f"VENDOR_FIELD_{n}" for n in range(size - 1))]
    return with_file(bench, "--dcgm-counters", "".join(f"DCGM_FI_DEV_{n}, gauge\n" for n in names))


def declared_nodes(bench: Bench, size: int) -> Cost:
    """fleet.py has nodes that are connected."""
    with tempfile.TemporaryDirectory(dir=bench.dir) as state:
        server = Server(bench, Path(state))
        with server.started() as pid:
            command(bench, "nodes", "declare", f"n[1-{size}]", "--gpus=8", *server.flags)
            return cost_of(
                pid, lambda: command(bench, "nodes", f"--node=n[1-{size}]", *server.flags)
            )


def scale(bench: Bench) -> None:
    cases: list[tuple[str, Callable[[Bench, int], Cost], int, str]] = [
        ("GPUs", gpus, 6, "/v1/gpus"),  # The simulator has room for 64.
        ("processes", processes, 160, "/v1/gpus"),
        ("rounds a second", rounds, 1, "/metrics"),
        ("scrapers", scrapers, 30, "all their scrapes"),
        ("running jobs, each on all GPUs", jobs, 100, "/v1/jobs"),
        ("stored jobs", stored_jobs, 10_000, "/v1/jobs"),
        ("Xids a second", xids, 200, "/v1/health"),
        ("entries of `nodes` in the config", config_entries, 100, "`list`"),
        ("selectors in a filter", selectors, 100, "`list`"),
        ("fields in a counters file", counters, 100, "`list`"),
        ("declared nodes", declared_nodes, 1000, "`nodes`"),
    ]
    for what, measure, size, action in cases:
        usual, large = measure(bench, size), measure(bench, 10 * size)
        growth = max(b / a for a, b in zip(astuple(usual), astuple(large), strict=True))
        measured = (
            f"CPU {usual.percent_of_core:.2f}% and {large.percent_of_core:.2f}%; "
            f"PSS {usual.mebibytes:.0f} and {large.mebibytes:.0f} MiB; "
            f"{action} {usual.milliseconds:.1f} and {large.milliseconds:.1f} ms"
        )
        figure = f"{size:,} and {10 * size:,} {what}"
        report(figure, measured, f"<= {MOST_GROWTH} times", growth <= MOST_GROWTH)
