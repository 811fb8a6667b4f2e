"""The figures of Volcano mode, as a real kubelet measures them."""

import json
import os
import re
import signal
import subprocess
import time
from typing import Any

from rig import Bench, report, share_of_a_core

from kube import await_true, in_cluster, peak_of, run

NODE = "test-node"
NUMBER = "volcano.sh/vgpu-number"
PENDING, ROUNDS, ELSEWHERE = 100, 3, 1000
SETTINGS = """
config: {kube: {volcano: {enforcement: none, hook_path: /run/vgpu}}}
simulate: h100
volcano: true
"""
DEVICES = "device-config.yaml=nvidia: {deviceSplitCount: 20, gpuMemoryFactor: 10}"


def vgpus(bench: Bench) -> None:
    in_cluster(bench, __file__)


def pod(name: str, node: str, uuid: str) -> dict[str, Any]:
    notes = {"vgpu-node": node, "vgpu-ids-new": f"{uuid},NVIDIA,300,5:", "bind-phase": "allocating"}
    limits = {NUMBER: 1, "volcano.sh/vgpu-memory": 300, "volcano.sh/vgpu-cores": 5}
    main = {"name": "main", "image": "localhost/pause:1", "resources": {"limits": limits}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": {"node": node},
            "annotations": {f"volcano.sh/{key}": value for key, value in notes.items()},
        },
        "spec": {"nodeName": node, "terminationGracePeriodSeconds": 1, "containers": [main]},
    }


def create(objects: list[dict[str, Any]]) -> None:
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    subprocess.check_output(
        ["kubectl", "create", "--validate=false", "-f", "-"], input=text.encode()
    )


def registered() -> list[str]:
    node = json.loads(run("kubectl", "get", "node", NODE, "-o", "json"))
    if node["status"]["allocatable"].get(NUMBER) != "160":
        return []
    return re.findall(r"GPU-[^,]+", str(node["metadata"]["annotations"]))


def start_together(uuids: list[str]) -> None:
    """Kubelet is held until all of them are pending."""
    kubelet = int(run("pidof", "kubelet"))
    os.kill(kubelet, signal.SIGSTOP)
    create([pod(f"p{i}", NODE, uuids[i % len(uuids)]) for i in range(PENDING)])
    os.kill(kubelet, signal.SIGCONT)
    time.sleep(20)
    run("kubectl", "wait", "--for=condition=Ready", "pods", f"-lnode={NODE}", "--timeout=300s")


def report_allocations() -> None:
    text = run("kubectl", "get", "--raw", f"/api/v1/nodes/{NODE}/proxy/metrics")
    family = rf'kubelet_device_plugin_alloc_duration_seconds_(\w+)\{{resource_name="{NUMBER}"'
    rows = re.findall(family + r'(?:,le="(.*)")?\} (\S+)', text)
    totals = {kind: float(value) for kind, _, value in rows}
    within = [(1000 * float(le), float(n) / totals["count"]) for _, le, n in rows if le]
    p99 = next(bound for bound, share in within if share >= 0.99)
    spread = ", ".join(f"{share:.1%} in {bound:.0f} ms" for bound, share in within if bound <= p99)
    mean = 1000 * totals["sum"] / totals["count"]
    report(f"Allocate, {PENDING} pods pending, p99", spread, "at most 20 ms", p99 <= 20)
    report("The same, mean", f"{mean:.1f} ms", "", True)


def measure() -> None:
    name = "volcano-vgpu-device-config"
    run("kubectl", "-n", "kube-system", "create", "configmap", name, f"--from-literal={DEVICES}")
    chart = ["gpuward", "deploy/helm/gpuward", "-n", "gpuward", "--create-namespace", "-f", "-"]
    subprocess.check_output([os.environ["BENCH_HELM"], "install", *chart], input=SETTINGS.encode())
    await_true(lambda: bool(registered()))
    uuids = registered()
    create([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"}}])
    create([pod(f"other-{i}", "other", uuids[0]) for i in range(ELSEWHERE)])

    plugin = int(run("pidof", "gpuward-kube"))
    for _ in range(ROUNDS):
        run("kubectl", "delete", "pods", f"-lnode={NODE}")
        start_together(uuids)
    report_allocations()
    busy = share_of_a_core(plugin, 30)
    report("gpuward-kube with those running, CPU", f"{busy:.2%} of a core", "", True)
    report(
        "gpuward-kube, peak RSS",
        f"{peak_of(plugin):.1f} MiB",
        "at most 16 MiB",
        peak_of(plugin) <= 16,
    )


if __name__ == "__main__":
    measure()
