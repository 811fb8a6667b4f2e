"""Measures the figures of docs/performance.md on eight simulated H100s. Run it as scripts/bench."""

import argparse
import contextlib
import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

SERVER_CPU, CLIENT_CPU = (str(sorted(os.sched_getaffinity(0))[i]) for i in (0, -1))

NGINX = """
daemon off; worker_processes 1; pid {dir}/nginx.pid; error_log {dir}/nginx.log;
events {{}}
http {{
  access_log off; keepalive_requests 100000000; open_file_cache max=8; tcp_nopush on;
  client_body_temp_path {dir}; proxy_temp_path {dir}; fastcgi_temp_path {dir};
  uwsgi_temp_path {dir}; scgi_temp_path {dir};
  server {{ listen 127.0.0.1:{with_sendfile}; root {dir}; sendfile on; }}
  server {{ listen 127.0.0.1:{without}; root {dir}; sendfile off; output_buffers 1 256k; }}
}}
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def get(port: int, path: str, headers: dict[str, str] | None = None) -> bytes | None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as link:
        try:
            link.request("GET", path, headers=headers or {})
            response = link.getresponse()
            return response.read() if response.status == 200 else None
        except OSError:
            return None


def await_page(port: int, path: str) -> None:
    deadline = time.monotonic() + 30
    while get(port, path) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{path} was never served")
        time.sleep(0.0005)


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[int]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@dataclass
class Bench:
    program: str
    dir: Path
    port: int

    @contextlib.contextmanager
    def agent(self, *arguments: str, cpu: str | None = None) -> Iterator[int]:
        pinned = ["taskset", "-c", cpu] if cpu else []
        listen = f"--listen=127.0.0.1:{self.port}"
        with running([*pinned, self.program, "agent", listen, *arguments]) as pid:
            await_page(self.port, "/readyz")
            yield pid

    def calls(self) -> dict[str, int]:
        status = json.loads(subprocess.check_output([self.program, "sim", "status", "--json"]))
        return dict(status["calls_by_function"])

    def thirty_lists(self) -> None:
        command = [self.program, "list"]
        readers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(30)]
        if any([reader.wait() for reader in readers]):
            raise RuntimeError("gpuward list failed")


def report(figure: str, measured: str, target: str, met: bool) -> None:
    print(f"| {figure} | {measured} | {target} | {'met' if met else 'MISSED'} |", flush=True)


def requests_a_second(port: int, headers: dict[str, str]) -> float:
    command = ["taskset", "-c", CLIENT_CPU, "wrk", "-t1", "-c32", "-d2s"]
    command += [f"-H{name}: {value}" for name, value in headers.items()]
    output = subprocess.check_output([*command, f"http://127.0.0.1:{port}/metrics"], text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(output)
    return float(re.findall(r"Requests/sec:\s+(\S+)", output)[0])


def throughput(bench: Bench) -> None:
    """The servers take turns, and nginx counts with whichever way of sending suits it better."""
    for form, headers in {"plain": {}, "gzip": {"Accept-Encoding": "gzip"}}.items():
        ports = {"with_sendfile": free_port(), "without": free_port()}
        settings = bench.dir / "nginx.conf"
        settings.write_text(NGINX.format(dir=bench.dir, **ports))
        nginx = ["taskset", "-c", SERVER_CPU, "nginx", "-e", "stderr", "-c", str(settings)]
        with bench.agent(cpu=SERVER_CPU), running(nginx):
            time.sleep(0.5)
            size = (bench.dir / "metrics").write_bytes(get(bench.port, "/metrics", headers) or b"")
            await_page(ports["without"], "/metrics")
            order = [bench.port, *ports.values()]
            turns = [[requests_a_second(port, headers) for port in order] for _ in range(5)]
        ours, *theirs = (statistics.median(rates) for rates in zip(*turns, strict=True))
        ratio = ours / max(theirs)
        measured = f"{ratio:.2f} ({ours:,.0f} against {max(theirs):,.0f} a second)"
        report(
            f"/metrics beside nginx, {form}, {size / 1000:.0f} kB", measured, ">= 0.8", ratio >= 0.8
        )


def driver_calls(bench: Bench) -> None:
    """Rounds are an hour apart. Just after the probe's 5 s count of the GPUs, all is quiet."""
    with bench.agent("--interval=1h"):
        time.sleep(5.3)
        before = sum(bench.calls().values())
        for _ in range(1000):
            await_page(bench.port, "/metrics")
        bench.thirty_lists()
        caused = sum(bench.calls().values()) - before
    report("Driver calls for 1,000 scrapes and 30 lists", str(caused), "0", caused == 0)


def initialisations(bench: Bench) -> None:
    subprocess.run([bench.program, "sim", "start", "h100"], check=True)
    bench.thirty_lists()
    count = bench.calls()["nvmlInit_v2"]
    subprocess.run([bench.program, "agent", "--stop"], check=True, capture_output=True)
    report("NVML initialisations for 30 lists with no agent", str(count), "1", count == 1)


def at_rest(bench: Bench) -> None:
    """CPU is taken with no client. Memory is taken afterwards, once every page has been served."""
    with bench.agent() as agent:
        probes = Path(f"/proc/{agent}/task/{agent}/children").read_text().split()
        processes = [Path(f"/proc/{pid}") for pid in (agent, *probes)]

        def cpu_seconds() -> float:
            threads = [stat for path in processes for stat in path.glob("task/*/schedstat")]
            return sum(int(stat.read_text().split()[0]) for stat in threads) / 1e9

        time.sleep(2)
        cpu, start = cpu_seconds(), time.monotonic()
        time.sleep(60)
        percent = 100 * (cpu_seconds() - cpu) / (time.monotonic() - start)
        for _ in range(1000):
            get(bench.port, "/metrics", {"Accept-Encoding": "gzip"})
            get(bench.port, "/v1/gpus")
        rollups = "".join((path / "smaps_rollup").read_text() for path in processes)
    pss = sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.M))) / 1024
    report("Agent and probe, PSS", f"{pss:.1f} MiB", "<= 12 MiB", pss <= 12)
    report("Agent and probe, CPU at rest", f"{percent:.2f}%", "<= 0.3%", percent <= 0.3)


def start_up(bench: Bench) -> None:
    times = []
    for _ in range(21):
        start = time.monotonic()
        with bench.agent():
            times.append(1000 * (time.monotonic() - start))
    median = statistics.median(times)
    report(
        "Start to /readyz", f"{median:.0f} ms (worst {max(times):.0f})", "<= 50 ms", median <= 50
    )


def list_json(bench: Bench) -> None:
    results = bench.dir / "hyperfine.json"
    with bench.agent():
        timing = ["hyperfine", "-N", "--warmup=20", "--runs=500", f"--export-json={results}"]
        subprocess.run([*timing, f"'{bench.program}' list --json"], check=True, capture_output=True)
    median = 1000 * json.loads(results.read_text())["results"][0]["median"]
    report("gpuward list --json", f"{median:.1f} ms", "<= 5 ms", median <= 5)


def hang(bench: Bench) -> None:
    """Each hang begins at another point of the round."""
    delays = []
    for tenths in (1, 3, 5, 7, 9):
        with bench.agent():
            time.sleep(1 + tenths / 10)
            start = time.monotonic()
            subprocess.run([bench.program, "sim", "fault", "hang", "--gpu=3"], check=True)
            while b"unresponsive" not in (get(bench.port, "/v1/gpus") or b""):
                if time.monotonic() > start + 30:
                    raise TimeoutError("the hang was never noticed")
                time.sleep(0.02)
            delays.append(time.monotonic() - start)
    report("Hang to unresponsive, worst", f"{max(delays):.1f} s", "<= 5 s", max(delays) <= 5)


def main() -> None:
    parts: list[Callable[[Bench], None]] = [
        throughput,
        driver_calls,
        initialisations,
        at_rest,
        start_up,
        list_json,
        hang,
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds gpuward")
    parser.add_argument("--only", choices=[part.__name__ for part in parts])
    arguments = parser.parse_args()

    # In memory, as /run is.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        os.chmod(directory, 0o755)
        for name in [name for name in os.environ if name.startswith("GPUWARD_")]:
            del os.environ[name]
        os.environ.update(
            GPUWARD_CONFIG="/dev/null",
            GPUWARD_SIMULATE="h100",
            GPUWARD_RUNTIME_DIR=f"{directory}/run",
            GPUWARD_STATE_DIR=f"{directory}/state",
        )
        bench = Bench(str(arguments.programs.resolve() / "gpuward"), Path(directory), free_port())
        print("| Figure | Measured | Target | |\n|---|---|---|---|")
        for part in parts:
            if arguments.only in (None, part.__name__):
                part(bench)


if __name__ == "__main__":
    main()
