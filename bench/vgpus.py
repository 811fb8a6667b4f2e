"""The figures of Volcano mode, as a real kubelet measures them."""

import itertools
import json
import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from rig import Bench, p99, report, share_of_a_core

from kube import await_true, in_cluster, peak_of, run

NODE = "test-node"
NUMBER, CORES = "volcano.sh/vgpu-number", "volcano.sh/vgpu-cores"
PENDING, ROUNDS, ELSEWHERE = 100, 5, 1000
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


def allocations(resource: str, log: str) -> list[float]:
    """Milliseconds from kubelet's line before a call to its line about the pod's next resource.

    It takes the three resources in varying order, and the last is not timed. Its histogram has
    every call, but no step between 10 and 25 ms.
    """
    steps = r'^I\d+ (\d+):(\d+):(\S+) .*"(Making allocation request|Looking for needed)'
    lines = re.findall(steps + r'.* resourceName="(.*?)" pod="(.*?)"', log, re.M)
    marks = [(3600 * int(h) + 60 * int(m) + float(s), *rest) for h, m, s, *rest in lines]
    return [
        1000 * ((end - start) % 86400)
        for (start, step, name, pod), (end, _, _, next_pod) in itertools.pairwise(marks)
        if step.startswith("Making") and name == resource and pod == next_pod
    ]


def report_allocations(title: str, times: list[float], target: float | None) -> None:
    report(
        title,
        f"{len(times)} calls: median {statistics.median(times):.1f} ms, p99 {p99(times):.1f} ms",
        f"p99 at most {target} ms" if target else "",
        not target or p99(times) <= target,
    )


def measure() -> None:
    run("env", "KUBE_VMODULE=manager=4", "kubelet-ctl", "restart")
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
    with Path(os.environ["KUBE_LOGS"], "kubelet.log").open() as log:
        report_allocations(f"Allocate, {PENDING} pods pending", allocations(NUMBER, log.read()), 20)
        admit_together(uuids)
        run("kubectl", "wait", "--for=condition=Ready", "pods", f"-lnode={NODE}", "--timeout=300s")
        starting = log.read()
    report_allocations("The same while they start", allocations(NUMBER, starting), 20)
    report_allocations("One that does nothing, then", allocations(CORES, starting), None)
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
