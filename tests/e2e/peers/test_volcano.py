"""Volcano mode on a real kubelet and API server. The tests do the part of Volcano's scheduler."""

import json
import random

import volcano
from builds import needs_release_build
from harness import MIB, needs_root, until, value_for
from peers.cluster import NODE, nvidia_files
from volcano import CORES, HANDSHAKE, MEMORY, NUMBER, PHASE, config_map, node_config, registered

pytestmark = [needs_root, needs_release_build]

TELEMETRY = {"gpuward.io/telemetry": 512}
SCENARIO = "/run/gpuward/scenario.yaml"
LIMITS = "echo $NVIDIA_VISIBLE_DEVICES $CUDA_DEVICE_MEMORY_LIMIT_0 $CUDA_DEVICE_SM_LIMIT"


def container(name, uuids=(), memory=0, cores=0, then="exec sleep 1000000"):
    run = {"image": "localhost/busybox:1", "command": ["sh", "-c", f"{LIMITS}; {then}"]}
    return volcano.container(name, uuids, memory, cores, **run)


def simulate(cluster, count, memory):
    text = f"gpus: [{{count: {count}, values: {{memory_total_bytes: {memory}}}}}]"
    cluster.run("sh", "-c", f"mkdir -p /run/gpuward; cat >{SCENARIO}", input=text)


def annotations(cluster):
    return cluster.node()["metadata"]["annotations"]


def test_a_filter_of_index_0_leaves_exactly_1_and_2(cluster):
    simulate(cluster, 3, "16GiB")
    cluster.run("mount", "-t", "tmpfs", "tmpfs", "/usr/local")
    cluster.run("sh", "-c", "mkdir /usr/local/vgpu; echo stand-in >/usr/local/vgpu/libvgpu.so")
    cluster.apply(
        config_map("device", "nvidia: {deviceSplitCount: 30}"),
        config_map("node", node_config(NODE, filterdevices={"uuid": [], "index": [0]})),
    )
    cluster.install("volcano", scenario=SCENARIO)
    cluster.await_allocatable({NUMBER: 60, MEMORY: 2 * 16384, CORES: 200} | TELEMETRY)
    until(lambda: registered(annotations(cluster)))
    assert set(registered(annotations(cluster))) == {gpu["uuid"] for gpu in cluster.gpus()[1:]}
    assert annotations(cluster)[HANDSHAKE].startswith("Reported ")


def test_twenty_pods_of_differing_shapes_start_together_each_with_its_own_share(cluster):
    gpus = cluster.gpus()[1:]
    chance = random.Random(7)
    pods, wanted = [], {}
    for i in range(20):
        name = f"p{chance.randrange(1000):03}-{i}"

        def asking(called, count=1, memory=100 + i, cores=i % 4, name=name):
            its = chance.sample(gpus, count)
            wanted[name, called] = (sorted(its, key=gpus.index), memory, cores)
            return container(called, [gpu["uuid"] for gpu in its], memory, cores)

        apps = [container("proxy")] if i % 3 == 0 else []
        apps.append(asking("main", 2 if i % 7 == 0 else 1))
        if i % 4 == 0:
            apps.append(asking("second", memory=300 + i))
        init = [container("init", ["any"], then="true")] if i % 5 == 0 else []
        if init:
            wanted[name, "init"] = wanted[name, "main"]
        pods.append(volcano.bound(name, NODE, apps, init))
    cluster.kubectl("annotate", "node", NODE, "hamivgpu=2026-01-02T03:04:05Z")
    cluster.start(*pods)

    for (pod, name), (its, memory, cores) in wanted.items():
        uuids = ",".join(gpu["uuid"] for gpu in its)
        assert cluster.kubectl("logs", pod, "-c", name) == f"{uuids} {memory}m {cores}\n"
        if name != "init":
            assert cluster.opened_by(pod, container=name) == nvidia_files(*its)
    first = pods[0]["metadata"]["name"]
    assert cluster.shell(first, "ls /dev | grep nvidia; " + LIMITS, container="proxy") == ""
    hooked = "touch /tmp/vgpu/x /tmp/vgpulock/lock && cat $(cat /etc/ld.so.preload)"
    assert cluster.shell(first, hooked) == "stand-in"
    phases = [pod["metadata"]["annotations"][PHASE] for pod in cluster.get("pods")["items"]]
    assert phases == ["success"] * 20
    assert "hamivgpu" not in annotations(cluster)
    cluster.kubectl("delete", "pods", "--all")


def test_use_is_exported_beside_the_share_and_going_over_is_an_event(cluster):
    uuid = cluster.gpus()[2]["uuid"]
    cluster.start(volcano.bound("greedy", NODE, [container("main", [uuid], 3072, 33)]))
    cluster.use("greedy", 2, "4GiB")
    (event,) = until(lambda: cluster.events("GPUShareExceeded"))
    assert "default/greedy/main has used 4096 MiB, and its share is 3072 MiB" in event
    found = cluster.metrics()
    assert [
        value_for(found, f"gpuward_owner_{key}", uuid=uuid, pod="greedy", container="main")
        for key in ("memory_used_bytes", "memory_share_bytes", "utilization_share_ratio")
    ] == [4096 * MIB, 3072 * MIB, 0.33]
    assert "over_share:default/greedy/main" in cluster.gpuward("events", "--json")
    assert cluster.gpus()[2]["health"] == "ok"
    assert cluster.attempt("grep", "greedy", "/run/gpuward/public/snapshot").returncode == 1


def test_a_container_keeps_its_share_and_its_files_through_all_restarts(cluster):
    before = cluster.shell("greedy", f"echo kept >/tmp/vgpu/x; {LIMITS}")
    cluster.run("kubelet-ctl", "restart")
    cluster.kubectl("-n", "gpuward", "rollout", "restart", "daemonset")
    cluster.roll_out()
    cluster.crash("greedy")
    assert cluster.shell("greedy", f"{LIMITS}; cat /tmp/vgpu/x") == f"{before}\nkept"


def test_a_lost_gpu_costs_the_pods_of_the_healthy_one_nothing(cluster):
    sick, sound = (gpu["uuid"] for gpu in cluster.gpus()[1:])
    # Kubelet takes its IDs from all over the lists, so "greedy" holds some from their upper halves.
    cluster.start(volcano.bound("doomed", NODE, [container("main", [sick], 16384, 100)]))
    everything = cluster.allocatable()
    cluster.gpuward("sim", "fault", "lost", "--gpu", "1")
    until(lambda: set(registered(annotations(cluster))) == {sound})

    # Kubelet checks the IDs of a container that has restarted, if it then restarts itself.
    cluster.crash("greedy")
    updates = cluster.list_updates()
    cluster.run("kubelet-ctl", "restart")
    until(lambda: cluster.list_updates() >= updates + len(everything))
    cluster.await_allocatable(everything)
    cluster.start(volcano.bound("new", NODE, [container("main", [sound], 16384 - 3072, 67)]))
    assert cluster.shell("new", LIMITS) == f"{sound} 13312m 67"
    assert cluster.get("pod", "greedy")["status"]["phase"] == "Running"
    assert cluster.shell("greedy", LIMITS) == f"{sound} 3072m 33"
    cluster.gpuward("sim", "clear")
    cluster.kubectl("delete", "pods", "doomed", "new")


def test_a_pod_that_volcano_has_not_scheduled_gets_no_gpu(cluster):
    cluster.kubectl("annotate", "node", NODE, "hamivgpu=2026-01-02T03:04:05Z")
    cluster.apply(cluster.manifest("stranger", {NUMBER: 1}))
    until(lambda: cluster.get("pod", "stranger")["status"]["phase"] == "Failed")
    assert "needs schedulerName: volcano" in cluster.get("pod", "stranger")["status"]["message"]
    until(lambda: "hamivgpu" not in annotations(cluster))


def test_its_account_can_change_only_the_bind_phase_and_only_on_its_own_node(cluster):
    def patch(pod, metadata):
        path = f"/api/v1/namespaces/default/pods/{pod}"
        return cluster.as_gpuward("PATCH", path, {"metadata": metadata})

    cluster.apply(cluster.manifest("unbound", {"example.com/none": 1}))
    phase = {"annotations": {PHASE: "success"}}
    assert "200 OK" in patch("stranger", phase)
    assert "only the pods of the node" in patch("unbound", phase)
    for metadata in [
        {"annotations": {"volcano.sh/vgpu-ids-new": ""}},
        {"annotations": {"volcano.sh/vgpu-node": None}},
        {"labels": {"a": "b"}},
    ]:
        assert "only a pod's annotations that record" in patch("greedy", metadata)
    assert "403 Forbidden" in cluster.as_gpuward("GET", "/api/v1/configmaps", {})
    cluster.kubectl("delete", "pods", "--all")


def test_eight_gpus_of_140_gib_register_with_the_factor_that_is_named(cluster):
    cluster.kubectl("-n", "kube-system", "delete", "configmap", "volcano-vgpu-node-config")
    cluster.kubectl("-n", "gpuward", "delete", "daemonset", "gpuward", "--cascade=foreground")
    cluster.run("sh", "-c", "rm -r /run/gpuward/sim /var/lib/gpuward/*")
    simulate(cluster, 8, "140GiB")
    # As if Volcano's plugin had been run with --gpu-memory-factor=20.
    theirs = "".join(
        f"{uuid},10,7168,NVIDIA-H200,true,hami-core:" for uuid in registered(annotations(cluster))
    )
    cluster.kubectl("annotate", "--overwrite", "node", NODE, f"{volcano.REGISTER}={theirs}")
    cluster.install("volcano", scenario=SCENARIO)
    until(lambda: "set gpuMemoryFactor: 20 in" in str(cluster.events("GPUPluginWarning")))
    cluster.apply(config_map("device", "nvidia: {gpuMemoryFactor: 20}"))
    cluster.await_allocatable({NUMBER: 80, MEMORY: 8 * 7168, CORES: 800} | TELEMETRY)

    cluster.apply(config_map("device", "nvidia: {gpuMemoryFactor: 1}"))
    until(lambda: "the smallest factor that fits is 5" in str(cluster.events("GPUPluginWarning")))
    until(lambda: not registered(annotations(cluster)))
    cluster.apply(config_map("device", "nvidia: {gpuMemoryFactor: 5}"))
    cluster.await_allocatable({NUMBER: 80, MEMORY: 8 * 28672, CORES: 800} | TELEMETRY)
    until(lambda: len(registered(annotations(cluster))) == 8)

    uuid = cluster.gpus()[7]["uuid"]
    cluster.start(volcano.bound("large", NODE, [container("main", [uuid], 28672, 100)]))
    assert cluster.shell("large", LIMITS) == f"{uuid} 143360m 100"
    assert not json.loads(cluster.gpuward("kube", "--status", "--json"))["warnings"]
    assert cluster.plugin_pod()["status"]["containerStatuses"][1]["restartCount"] == 0


def test_without_hami_core_a_pod_over_its_share_is_evicted_and_its_neighbour_is_not(cluster):
    cluster.run("rm", "/usr/local/vgpu/libvgpu.so")
    until(lambda: len(registered(annotations(cluster))) < 8)
    cluster.grant("eviction")
    cluster.configure("kube: {volcano: {enforcement: evict}}")
    until(lambda: len(registered(annotations(cluster))) == 8)
    cluster.await_allocatable({NUMBER: 80, MEMORY: 8 * 28672, CORES: 800} | TELEMETRY)

    share = [container("main", [cluster.gpus()[0]["uuid"]], 600, 10)]  # Each unit is 5 MiB.
    cluster.start(volcano.bound("greedy", NODE, share), volcano.bound("modest", NODE, share))
    assert cluster.shell("greedy", "ls /etc/ld.so.preload /usr/local/vgpu 2>/dev/null; true") == ""
    cluster.use("modest", 0, "3000MiB")
    cluster.use("greedy", 0, "3001MiB")
    (event,) = until(lambda: cluster.events("GPUShareEvicted"))
    assert "uses 3001 MiB of GPU 0, and has been over its share of 3000 MiB" in event
    cluster.kubectl("wait", "--for=delete", "pod/greedy", "--timeout=90s")
    assert "deletionTimestamp" not in cluster.get("pod", "modest")["metadata"]
