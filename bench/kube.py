"""The figures of the shipped image and manifests, on a real kubelet."""

import contextlib
import functools
import os
import random
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import grpc  # type: ignore[import-untyped]
from rig import Bench, report, share_of_a_core

PLUGINS = Path("/var/lib/kubelet/device-plugins")
STATE = Path("/var/lib/gpuward")
CONFIG = "kube: {dev_root: /run/gpuward/sim/nodes, resources: [{gpus: 4-7, replicas: 10}]}"


def kubernetes(bench: Bench) -> None:
    size = in_cluster(bench, __file__).stat().st_size / 1e6
    report("The image, compressed", f"{size:.1f} MB", "at most 20 MB", size <= 20)


def in_cluster(bench: Bench, script: str) -> Path:
    """Runs a script in a new cluster that has the image, which it gives."""
    build = Path(bench.program).parents[1]
    image = build / "gpuward-image.tar"
    subprocess.run(["scripts/image", "--built", build, "--output", image], check=True)
    rig = ["tests/e2e/rigs/kube-up.sh", "run", os.environ["BENCH_KUBERNETES"], "--"]
    prepare = f'mount -t tmpfs tmpfs {STATE}; ctr images import "$0" >/dev/null; exec "$@"'
    with contextlib.ExitStack() as stack:
        if not STATE.exists():
            STATE.mkdir()
            stack.callback(STATE.rmdir)
        command = [str(image), sys.executable, "-B", script, bench.program]
        subprocess.run([*rig, "sh", "-ec", prepare, *command], check=True)
    return image


def peak_of(pid: int) -> float:
    """Its largest RSS, in MiB."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def run(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def await_true(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(0.002)


def is_registered() -> bool:
    with socket.socket(socket.AF_UNIX) as link:
        link.connect("/run/gpuward/kube.sock")
        link.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        return b" 200 " in link.recv(100)


def field(number: int, data: bytes) -> bytes:
    """Of a protobuf message, for under 16 kB."""
    return bytes([number << 3 | 2, len(data) & 127 | 128, len(data) >> 7]) + data


def calls(channel: grpc.Channel, ids: list[bytes]) -> None:
    def p99(method: str, request: Callable[[], bytes]) -> float:
        call = channel.unary_unary(f"/v1beta1.DevicePlugin/{method}")
        times = []
        for _ in range(5000):
            message = request()
            time.sleep(0.002)
            start = time.perf_counter()
            call(message)
            times.append(time.perf_counter() - start)
        return 1000 * sorted(times)[len(times) * 99 // 100]

    def listed(some: list[bytes]) -> bytes:
        return b"".join(field(1, device) for device in some)

    allocate = p99("Allocate", lambda: field(1, listed(random.sample(ids, random.randint(1, 8)))))
    report("Allocate, p99", f"{allocate:.2f} ms", "at most 2 ms", allocate <= 2)
    prefer = p99("GetPreferredAllocation", lambda: field(1, listed(ids) + b"\x18\x04"))
    report("GetPreferredAllocation, p99", f"{prefer:.2f} ms", "", True)


def faults(channel: grpc.Channel, program: str) -> None:
    lists = channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b"")
    sim = ["env", "GPUWARD_SIM_DIR=/run/gpuward/sim", program, "sim"]
    worst = 0.0
    for _ in range(10):
        time.sleep(random.random())
        start = time.monotonic()
        run(*sim, "fault", "lost", "--gpu=7")
        next(devices for devices in lists if devices.count(b"Unhealthy") == 10)
        worst = max(worst, time.monotonic() - start)
        run(*sim, "clear")
        next(devices for devices in lists if b"Unhealthy" not in devices)
    report(
        "From a lost GPU to all its replicas, worst", f"{worst:.2f} s", "at most 2 s", worst <= 2
    )


def restarts() -> None:
    def is_back(since: float) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return (PLUGINS / "kubelet.sock").stat().st_mtime > since
        return False

    worst = 0.0
    for _ in range(10):
        run("kubelet-ctl", "stop")
        stopped = time.time()
        with subprocess.Popen(["kubelet-ctl", "start"]):
            await_true(functools.partial(is_back, stopped))
            await_true(is_registered)
            worst = max(worst, time.time() - (PLUGINS / "kubelet.sock").stat().st_mtime)
    report("Registered again after kubelet, worst", f"{worst:.2f} s", "at most 1 s", worst <= 1)


def measure(program: str) -> None:
    run("kubectl", "apply", "-k", "deploy/kubernetes/overlays/simulated")
    kubectl = functools.partial(run, "kubectl", "-n", "gpuward")
    kubectl("patch", "configmap/gpuward", f"--patch=data: {{config.yaml: '{CONFIG}'}}")
    kubectl("set", "env", "ds/gpuward", "--containers=agent", "GPUWARD_SIMULATE=h100")
    kubectl("rollout", "status", "ds/gpuward")

    plugin = int(run("pidof", "gpuward-kube"))
    report("gpuward-kube, CPU at rest", f"{share_of_a_core(plugin, 30):.2%} of a core", "", True)
    (path,) = PLUGINS.glob("gpuward-gpu-*.sock")
    with grpc.insecure_channel(f"unix://{path}") as channel:
        devices = next(channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b""))
        calls(channel, re.findall(rb"GPU-[-0-9a-f]{36}(?:::\d)?", devices))
        faults(channel, program)
    restarts()
    peak = peak_of(plugin)
    report("gpuward-kube, peak RSS", f"{peak:.1f} MiB", "at most 16 MiB", peak <= 16)


if __name__ == "__main__":
    measure(sys.argv[1])
