"""The figures of a node of eight simulated H100s."""

import os
import re
import statistics
import subprocess
import time

from rig import (
    Bench,
    await_page,
    free_port,
    get,
    median_milliseconds,
    pss_mebibytes,
    report,
    running,
    share_of_a_core,
)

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
    """Rounds are an hour apart. The calls that the probe makes by its own clock are not counted."""

    def calls() -> int:
        timed = ("Count_v2", "EventSetWait_v2", "MemoryInfo_v2", "UtilizationRates", "Samples")
        return sum(count for name, count in bench.calls().items() if not name.endswith(timed))

    with bench.agent("--interval=1h"):
        time.sleep(1)
        before = calls()
        for _ in range(1000):
            await_page(bench.port, "/metrics")
        bench.thirty_lists()
        caused = calls() - before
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
        subprocess.run([bench.program, "sim", "remove-process"], check=True)
        time.sleep(2)
        percent = 100 * share_of_a_core(agent)
        for _ in range(1000):
            get(bench.port, "/metrics", {"Accept-Encoding": "gzip"})
            get(bench.port, "/v1/gpus")
        pss = pss_mebibytes(agent)
    report("Agent and probe, PSS", f"{pss:.1f} MiB", "<= 16 MiB", pss <= 16)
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
    with bench.agent():
        median = median_milliseconds(bench, "list --json", 500)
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


def repair(bench: Bench) -> None:
    """A fatal Xid strikes a GPU that has a process, and an operator has started a repair."""

    def run(*arguments: str) -> None:
        subprocess.run([bench.program, *arguments], check=True, stdout=subprocess.DEVNULL)

    with bench.agent():
        run("sim", "xid", "48", "--gpu=3")
        run("repair", "--gpu=3", "--no-wait")
        time.sleep(3)
        start = time.monotonic()
        run("sim", "idle", "--gpu=3")
        run("repair", "--gpu=3")
        seconds = time.monotonic() - start
    report("Job's end to a tested GPU in service", f"{seconds:.0f} s", "<= 120 s", seconds <= 120)
