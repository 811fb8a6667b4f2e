"""The figures of Volcano mode, as a real kubelet measures them."""

import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from typing import Any

from rig import Bench, report, share_of_a_core

from kube import await_true, in_cluster, peak_of, run

NODE = "test-node"
NUMBER, CORES = "volcano.sh/vgpu-number", "volcano.sh/vgpu-cores"
PENDING, ROUNDS, ELSEWHERE = 100, 3, 1000
SETTINGS = """
config: {kube: {volcano: {enforcement: none, hook_path: /run/vgpu}}}
simulate: h100
volcano: true
"""
DEVICES = "device-config.yaml=nvidia: {deviceSplitCount: 20, gpuMemoryFactor: 10}"


def vgpus(bench: Bench) -> None:
    in_cluster(bench, __file__)


def pod(name: str, node: str, uuid: str, **spec: object) -> dict[str, Any]:
    notes = {"vgpu-node": node, "vgpu-ids-new": f"{uuid},NVIDIA,300,5:", "bind-phase": "allocating"}
    limits = {NUMBER: 1, "volcano.sh/vgpu-memory": 300, CORES: 5}
    main: dict[str, object] = {
        "name": "main",
        "image": "localhost/pause:1",
        "resources": {"limits": limits},
    }
    if "volumes" in spec:
        main["volumeMounts"] = [{"name": "late", "mountPath": "/late"}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": {"node": node},
            "annotations": {f"volcano.sh/{key}": value for key, value in notes.items()},
        },
        "spec": {
            "nodeName": node,
            "terminationGracePeriodSeconds": 1,
            "containers": [main],
            **spec,
        },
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


def admit_together(uuids: list[str], **spec: object) -> None:
    """Kubelet is held until all of them are pending."""
    run("kubectl", "delete", "pods", f"-lnode={NODE}")
    kubelet = int(run("pidof", "kubelet"))
    os.kill(kubelet, signal.SIGSTOP)
    create([pod(f"p{i}", NODE, uuids[i % len(uuids)], **spec) for i in range(PENDING)])
    os.kill(kubelet, signal.SIGCONT)
    for _ in range(30):
        time.sleep(10)
        if run("kubectl", "get", "pods", f"-lnode={NODE}", "-o=json").count('"success"') == PENDING:
            return
    raise TimeoutError("not all of them were given their shares")


def allocations(resource: str) -> Counter[str]:
    """Kubelet's histogram: its "sum", its "count", and each bucket under its bound."""
    text = run("kubectl", "get", "--raw", f"/api/v1/nodes/{NODE}/proxy/metrics")
    family = rf'kubelet_device_plugin_alloc_duration_seconds_(\w+)\{{resource_name="{resource}"'
    rows = re.findall(family + r'(?:,le="(.*)")?\} (\S+)', text)
    return Counter({le or kind: int(1e6 * float(value)) for kind, le, value in rows})


def report_allocations(title: str, counts: Counter[str], target: float | None) -> None:
    total, time_taken = counts.pop("count"), counts.pop("sum")
    within = sorted((1000 * float(bound), count / total) for bound, count in counts.items())
    p99 = next(bound for bound, share in within if share >= 0.99)
    spread = ", ".join(f"{share:.1%} in {bound:.0f} ms" for bound, share in within if bound <= p99)
    report(
        title,
        f"mean {1000 * time_taken / total:.1f} ms; {spread}",
        f"p99 at most {target} ms" if target else "",
        not target or p99 <= target,
    )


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
        admit_together(uuids, volumes=[{"name": "late", "configMap": {"name": "absent"}}])
    report_allocations(f"Allocate, {PENDING} pods pending", allocations(NUMBER), 20)
    before = {resource: allocations(resource) for resource in (NUMBER, CORES)}
    admit_together(uuids)
    run("kubectl", "wait", "--for=condition=Ready", "pods", f"-lnode={NODE}", "--timeout=300s")
    report_allocations("The same while they start", allocations(NUMBER) - before[NUMBER], 20)
    report_allocations("One that does nothing, then", allocations(CORES) - before[CORES], None)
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
