"""One server, and a swarm of simulated nodes that each have a TLS connection of their own."""

import contextlib
import http.client
import json
import os
import random
import re
import signal
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig import Bench, cpu_seconds, free_port, median_milliseconds, p99, report, running

NODES_FOR_A_JOB_A_SECOND = 200


class Server:
    def __init__(self, bench: Bench, state: Path, *flags: str) -> None:
        self.port = free_port()
        self.files = state / "server"
        self.flags = [f"--state-dir={state}"]
        self.command = [bench.program, "server", *self.flags, f"--listen=127.0.0.1:{self.port}"]
        self.command += flags

    @contextlib.contextmanager
    def started(self) -> Iterator[int]:
        (self.files / "url").unlink(missing_ok=True)
        with running(self.command) as pid:
            deadline = time.monotonic() + 30
            while not (self.files / "url").exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            context = ssl.create_default_context(cafile=self.files / "ca.pem")
            self.link = http.client.HTTPSConnection("localhost", self.port, context=context)
            self.token = (self.files / "admin.token").read_text().strip()
            self.ask("GET", "/v1/summary")
            yield pid

    def ask(self, method: str, path: str) -> tuple[int, Any, float]:
        """Gives the status, the document and the milliseconds."""
        start = time.monotonic()
        self.link.request(method, path, headers={"Authorization": f"Bearer {self.token}"})
        response = self.link.getresponse()
        body = response.read()
        return response.status, json.loads(body), 1000 * (time.monotonic() - start)

    def up(self) -> int:
        return int(self.ask("GET", "/v1/summary")[1]["nodes"]["up"])

    def change(self, node: str, turn: int) -> float | None:
        """None if the node is not connected."""
        query = f"gpu=0&power_limit={300 + turn % 2}"
        status, answer, took = self.ask("POST", f"/v1/nodes/{node}/commands?{query}")
        if status != 200 and answer["code"] != "node_state_unknown":
            raise RuntimeError(answer["detail"])
        return took if status == 200 else None


def peak_mebibytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def any_node(count: int) -> str:
    return f"n{random.randrange(count):05}"


def steady(bench: Bench, server: Server, pid: int, count: int) -> None:
    """A minute with nothing but reports, then one with 20 commands and a summary each second."""
    cpu, start = cpu_seconds(pid), time.monotonic()
    time.sleep(60)
    quiet = (cpu_seconds(pid) - cpu) / (time.monotonic() - start)
    cpu, start = cpu_seconds(pid), time.monotonic()
    commands, summaries = [], []
    for turn in range(1200):
        commands.append(server.change(any_node(count), turn) or float("inf"))
        if turn % 20 == 0:
            summaries.append(server.ask("GET", "/v1/summary")[2])
        time.sleep(max(start + turn / 20 - time.monotonic(), 0))
    busy = (cpu_seconds(pid) - cpu) / (time.monotonic() - start)
    listing = median_milliseconds(bench, f"nodes {server.flags[0]}", 20)
    peak = peak_mebibytes(pid)

    of = f"{count:,} nodes"
    measured = f"{100 * quiet:.1f}%, and {100 * busy:.1f}% with the requests"
    report(f"{of}, CPU", measured, "<= 50%", busy <= 0.5)
    report(f"{of}, peak RSS", f"{peak:.0f} MiB", "<= 1536 MiB", peak <= 1536)
    report(f"{of}, a command, p99", f"{p99(commands):.1f} ms", "<= 20 ms", p99(commands) <= 20)
    measured = f"{max(summaries):.1f} ms (`gpuward nodes`: {listing:.0f} ms)"
    report(f"{of}, a summary, worst", measured, "<= 100 ms", max(summaries) <= 100)


def real_agent(bench: Bench, server: Server, count: int) -> None:
    """With its journal on the disk, and a probe started for each command."""
    state = f"--state-dir={server.files.parent}/agent"
    token = server.ask("POST", "/v1/tokens?role=join")[1]["tokens"][0]["token"]
    join = [bench.program, "join", state, f"--server=127.0.0.1:{server.port}", "--node-name=real"]
    subprocess.run(join, env=os.environ | {"GPUWARD_TOKEN": token}, check=True, capture_output=True)
    with bench.agent(state):
        time.sleep(2)
        times = []
        for turn in range(400):
            times.append(server.change("real", turn) or float("inf"))
            time.sleep(0.05)
    server.ask("DELETE", "/v1/nodes/real")
    figure = f"{count:,} nodes, a command to a real agent, p99"
    report(figure, f"{p99(times):.1f} ms", "<= 20 ms", p99(times) <= 20)


def come_back(server: Server, count: int, since: float) -> None:
    times = []
    while server.up() < count and time.monotonic() < since + 600:
        for turn in range(20):
            times.append(server.change(any_node(count), turn))
            time.sleep(0.05)
    took = time.monotonic() - since
    served = [one for one in times if one is not None]
    measured = f"{took:.0f} s; meanwhile {len(served)} commands, p99 {p99(served):.1f} ms"
    report(f"{count:,} nodes, all back after kill -9", measured, "<= 120 s", took <= 120)


@contextlib.contextmanager
def swarming(bench: Bench, server: Server, count: int) -> Iterator[int]:
    made = server.ask("POST", "/v1/tokens?role=join&hosts=n*&reusable=true")[1]
    swarm = str(Path(bench.program).parents[1] / "bench/swarm")
    environment = os.environ | {"GPUWARD_TOKEN": made["tokens"][0]["token"]}
    with subprocess.Popen(
        [swarm, f"127.0.0.1:{server.port}", str(count), str(count / NODES_FOR_A_JOB_A_SECOND)],
        env=environment,
    ) as nodes:
        try:
            deadline = time.monotonic() + 600
            while server.up() < count:
                if nodes.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("the nodes did not all connect")
                time.sleep(1)
            time.sleep(10)
            yield nodes.pid
        finally:
            nodes.kill()


def fleet_of(bench: Bench, count: int) -> None:
    # On a disk, since each command waits for it twice.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as state, contextlib.ExitStack() as stack:
        server = Server(bench, Path(state))
        with server.started() as pid:
            stack.enter_context(swarming(bench, server, count))
            steady(bench, server, pid, count)
            real_agent(bench, server, count)
            os.kill(pid, signal.SIGKILL)
        since = time.monotonic()
        with server.started():
            come_back(server, count, since)


def thousand_nodes(bench: Bench) -> None:
    fleet_of(bench, 1000)


def ten_thousand_nodes(bench: Bench) -> None:
    fleet_of(bench, 10_000)
