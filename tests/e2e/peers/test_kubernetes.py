"""The shipped image and manifests on a real kubelet, API server, scheduler and containerd."""

import contextlib
import json
import shlex
import subprocess
import time

import pytest
from builds import needs_release_build
from cuda_image import COMPAT, write_image, write_libcuda, write_nvidia_smi
from fleet import Server
from harness import BUILD, GIB, PATIENCE, ROOT, holds, needs_root, until, value_for
from peers.cluster import DEPLOY, NODE, NODE_ADDRESS, drm_files, nvidia_files
from peers.overview import browser_beside, idle_row, open_overview, seconds_in
from peers.slurm import Slurm

pytestmark = [needs_root, needs_release_build]

GPU, AMD, I915, XE = "nvidia.com/gpu", "amd.com/gpu", "gpu.intel.com/i915", "gpu.intel.com/xe"
SHARED = "nvidia.com/gpu.shared"
TELEMETRY = {"gpuward.io/telemetry": 512}
MONITORING = "gpuward.io/monitoring"
CORDON, REPAIR = "gpuward.io/cordon", "gpuward.io/repair"

CONFIG = """
metrics: {dialects: [dcgm, xpum]}
kube:
  dev_root: /run/gpuward/sim/nodes
  exclude: ["name:*Radeon*"]
  monitoring: [gpuward.io/monitoring]
  resources:
    - {gpus: 1, name: nvidia.com/gpu.shared, replicas: 10}
    - {gpus: "name:*A770*", replicas: 2}
"""
OFFERED = {GPU: 1, SHARED: 10, AMD: 2, I915: 2, XE: 1, MONITORING: 1} | TELEMETRY


def restarts(cluster):
    pods = cluster.get("pods", "--all-namespaces")["items"]
    assert {pod["status"]["phase"] for pod in pods} == {"Running"}
    return {
        f"{pod['metadata']['name']}/{status['name']}": status["restartCount"]
        for pod in pods
        for status in pod["status"]["containerStatuses"]
    }


def test_it_rolls_out_on_a_mixed_node_and_labels_it(cluster):
    cluster.kubectl("apply", "-k", DEPLOY / "overlays/simulated")
    cluster.roll_out()
    cluster.await_allocatable({GPU: 2, AMD: 3, I915: 1, XE: 1} | TELEMETRY)
    labels = json.loads(cluster.gpuward("kube", "--status", "--json"))["labels"]
    assert labels["nvidia.com/gpu.product"] == "NVIDIA-H100-PCIe"
    until(lambda: labels.items() <= cluster.node()["metadata"]["labels"].items())
    assert cluster.condition()["status"] == "False"
    assert cluster.events("GPUPluginWarning") == []


def test_a_new_config_needs_no_restart_and_an_excluded_gpu_is_not_offered(cluster):
    radeon = "amd.com/gpu.product-name.Radeon_RX_7800_XT"
    assert radeon in cluster.node()["metadata"]["labels"]
    cluster.configure(CONFIG)
    cluster.await_allocatable(OFFERED)
    until(lambda: radeon not in cluster.node()["metadata"]["labels"])
    assert set(restarts(cluster).values()) == {0}
    assert cluster.gpus()[3]["metrics"]["power_watts"] > 0


def test_pods_of_each_vendor_can_open_their_own_device_files_and_no_others(cluster):
    wanted = {"whole": {GPU: 1}, "amd": {AMD: 2}, "max": {XE: 1}}
    wanted |= {name: {SHARED: 1, I915: 1} for name in ("a", "b")}
    cluster.start(*(cluster.manifest(name, limits) for name, limits in wanted.items()))
    gpus = cluster.gpus()
    nvidia = [nvidia_files(gpu) for gpu in gpus[:2]]
    partition = {"/dev/kfd", "/dev/dri/card1131", "/dev/dri/renderD131"}
    assert cluster.opened_by("whole") == nvidia[0]
    assert cluster.opened_by("a") == nvidia[1] | drm_files(gpus[4])
    assert cluster.opened_by("amd") == drm_files(gpus[2]) | partition
    assert cluster.opened_by("max") == drm_files(gpus[5])
    assert cluster.shell("whole", "echo $NVIDIA_VISIBLE_DEVICES") == gpus[0]["uuid"]
    assert cluster.shell("max", "ls /dev/dri/by-path").count(gpus[5]["pci_address"]) == 2

    number = cluster.shell("a", f"stat -c '0x%t 0x%T' /dev/nvidia{gpus[1]['minor']}").split()
    forged = f"mknod /dev/x c {int(number[0], 16)} {int(number[1], 16)}; cat /dev/x 2>&1; true"
    assert "not permitted" in cluster.shell("whole", forged)
    assert "No such device" in cluster.shell("b", forged)


def test_a_monitoring_pod_sees_all_gpus_while_others_hold_them_but_only_where_allowed(cluster):
    watcher = cluster.manifest("watcher", {MONITORING: 1, "gpuward.io/telemetry": 1})
    refused = cluster.attempt("kubectl", "create", "-f", "-", input=json.dumps(watcher))
    assert "namespaces labelled gpuward.io/monitoring=allowed" in refused.stderr
    cluster.kubectl("create", "namespace", "ops")
    cluster.kubectl("label", "namespace", "ops", "gpuward.io/monitoring=allowed")
    until(lambda: cluster.get("serviceaccounts", "-n", "ops")["items"])
    cluster.start(watcher, namespace="ops")
    held = set().union(*(cluster.opened_by(pod) for pod in ("whole", "amd", "max", "a")))
    assert cluster.opened_by("watcher", "ops") == held
    assert not held & drm_files(cluster.gpus()[3])
    listed = cluster.shell("watcher", "ls /run/gpuward /run/gpuward/public | grep -v new", "ops")
    assert listed.split() == [
        "/run/gpuward:",
        "public",
        "/run/gpuward/public:",
        "generation",
        "snapshot",
    ]
    assert "Read-only" in cluster.shell("watcher", "touch /run/gpuward/public/x 2>&1; true", "ops")


def assert_own_series(cluster):
    gpus = cluster.gpus()
    memory = "gpuward_owner_memory_used_bytes"
    found = cluster.metrics()
    for pod, size in [("a", 1), ("b", 2)]:
        names = {"namespace": "default", "pod": pod, "container": "main"}
        assert value_for(found, memory, uuid=gpus[1]["uuid"], **names) == size * GIB
        assert value_for(found, "gpuward_owner_claimed", uuid=gpus[1]["uuid"], **names) == 1
        assert value_for(found, "DCGM_FI_DEV_POWER_USAGE", UUID=gpus[1]["uuid"], **names)
        kube = {f"kube_{key}": value for key, value in names.items()}
        assert value_for(found, "xpum_power_watts", uuid=gpus[4]["uuid"], **kube)
    parts = [labels for labels, _ in found["gpuward_owner_claimed"] if labels.get("pod") == "amd"]
    assert {labels["partition_uuid"] for labels in parts} == {
        p["uuid"] for p in gpus[2]["partitions"]
    }


def test_two_pods_on_one_gpu_each_have_their_own_series(cluster):
    cluster.use("a", 1, "1GiB")
    cluster.use("b", 1, "2GiB")
    until(lambda: len(cluster.gpus()[1]["processes"]) == 3)
    assert_own_series(cluster)
    owner = cluster.gpus()[1]["claims"][0]["owner"]
    assert owner["id"] == cluster.get("pod", owner["name"])["metadata"]["uid"]


def fail_and_recover(cluster):
    recoveries = len(cluster.events("GPURecovered"))
    cluster.gpuward("sim", "fault", "error", "--gpu", "1-2")
    cluster.await_allocatable({name: n for name, n in OFFERED.items() if name not in (SHARED, AMD)})
    until(lambda: cluster.condition()["message"].count(" is failed") == 2)
    assert cluster.condition()["status"] == "True"
    assert until(lambda: cluster.events("GPUUnhealthy"))[0].startswith(("GPU 1 (", "GPU 2 ("))
    cluster.gpuward("sim", "clear")
    cluster.await_allocatable(OFFERED)
    until(lambda: cluster.condition()["status"] == "False")
    until(lambda: len(cluster.events("GPURecovered")) == recoveries + 2)


def test_a_fault_lowers_allocatable_and_its_recovery_restores_it(cluster):
    fail_and_recover(cluster)
    assert "GPUUnhealthy" in cluster.kubectl("describe", "node", NODE).split("Events:")[1]


def test_all_of_it_survives_restarts_of_kubelet_and_of_the_agent(cluster):
    before = restarts(cluster)
    files = cluster.opened_by("a")
    updates = cluster.list_updates()
    cluster.run("kubelet-ctl", "restart")
    until(lambda: cluster.list_updates() >= updates + len(OFFERED))
    cluster.await_allocatable(OFFERED)

    agent = f"{cluster.plugin_pod()['metadata']['name']}/agent"
    updates = cluster.list_updates()
    cluster.run(
        "kill", "-KILL", cluster.pid_of(cluster.plugin_pod()["status"]["containerStatuses"][0])
    )
    until(lambda: restarts(cluster)[agent] == 1)
    cluster.roll_out()
    assert_own_series(cluster)
    assert cluster.list_updates() == updates

    fail_and_recover(cluster)
    cluster.start(cluster.manifest("c", {SHARED: 1}))
    assert cluster.opened_by("a") == files > cluster.opened_by("c")
    assert restarts(cluster) == before | {agent: 1, "c/main": 0}


def test_a_gpu_on_new_terms_waits_for_its_pod_which_is_not_disturbed(cluster):
    cluster.configure(CONFIG.replace("gpus: 1,", "gpus: 0-1,"))
    without = {name: count for name, count in OFFERED.items() if name != GPU}
    cluster.await_allocatable(without)
    until(lambda: "default/whole still holds" in str(cluster.events("GPUPluginWarning")))

    # Neither a restart of kubelet, nor one of the plugin, nor one of its own container ends it.
    files = cluster.opened_by("whole")
    cluster.run("kubelet-ctl", "restart")
    cluster.kubectl("-n", "gpuward", "rollout", "restart", "daemonset")
    cluster.roll_out()
    cluster.crash("whole")
    assert cluster.opened_by("whole") == files
    cluster.await_allocatable(without)

    cluster.kubectl("delete", "pod", "whole")
    cluster.await_allocatable(without | {SHARED: 20})


def repair(cluster):
    """Returns the latest repair, or an empty one while the agent restarts."""
    command = ["-n", "gpuward", "exec", "ds/gpuward", "--", "gpuward", "repair", "list", "--json"]
    answer = cluster.attempt("kubectl", *command)
    listed = json.loads(answer.stdout)["repairs"] if answer.returncode == 0 else []
    return max(listed, key=lambda each: each["start"], default={"step": None, "message": None})


def await_repair(cluster, text):
    until(lambda: text in str(repair(cluster)["message"]))


def taints(cluster):
    return {taint["key"] for taint in cluster.node()["spec"].get("taints", [])}


def start_job(cluster, name, limits):
    """The pod succeeds once it has the file /tmp/end."""
    script = "mkdir -p /tmp; until [ -e /tmp/end ]; do sleep 0.2; done"
    pod = cluster.manifest(name, limits, command=["sh", "-c", script])
    pod["spec"]["restartPolicy"] = "Never"
    cluster.start(pod)


def test_a_fatal_xid_under_a_pod_leads_to_a_drain_a_reset_a_test_and_a_new_pod(cluster):
    cluster.configure(CONFIG + "repair: {automatic: on, test: quick}")
    cluster.await_allocatable(OFFERED)
    cluster.gpuward("sim", "idle", "--gpu=0")
    start_job(cluster, "struck", {GPU: 1})
    until(lambda: cluster.gpus()[0]["claims"])
    cluster.kubectl("taint", "node", NODE, "theirs=1:PreferNoSchedule")

    cluster.gpuward("sim", "xid", "48", "--gpu=0")
    await_repair(cluster, "pod default/struck holds it")
    assert taints(cluster) == {"theirs", REPAIR}
    assert "GPU 0 is being repaired" in cluster.node()["metadata"]["annotations"][REPAIR]
    cluster.apply(cluster.manifest("next", {GPU: 1}))
    until(lambda: "untolerated taint" in str(cluster.get("pod", "next")["status"]))
    cluster.shell("struck", "touch /tmp/end")
    until(lambda: cluster.get("pod", "next")["status"]["phase"] == "Running")
    assert cluster.get("pod", "struck")["status"]["phase"] == "Succeeded"
    assert holds(repair(cluster), {"step": "repaired", "remedy": "reset"})
    assert taints(cluster) == {"theirs"}
    assert cluster.opened_by("next") == nvidia_files(cluster.gpus()[0])
    cluster.kubectl("taint", "node", NODE, "theirs-")


def test_bad_memory_stays_out_across_a_kill_and_a_cordon_made_during_the_repair_stays(cluster):
    # With this variable, the simulation goes on as it is when the agent is started again.
    cluster.kubectl("-n", "gpuward", "set", "env", "ds/gpuward", "GPUWARD_SIM_DIR=/run/gpuward/sim")
    cluster.roll_out()
    cluster.gpuward("sim", "fault", "bad-memory", "--gpu=0")
    cluster.gpuward("sim", "latency", "50s", "--call", "cuModuleLoadData")
    cluster.gpuward("sim", "xid", "48", "--gpu=0")
    await_repair(cluster, "pod default/next holds it")
    assert "already" not in cluster.kubectl("cordon", NODE)
    cluster.kubectl("delete", "pods", "struck", "next")
    await_repair(cluster, "is testing")
    interrupted = repair(cluster)
    containers = cluster.plugin_pod()["status"]["containerStatuses"]
    pids = [cluster.pid_of(container) for container in containers]
    cluster.gpuward("sim", "latency", "0s", "--call", "cuModuleLoadData")
    cluster.run("kill", "-KILL", *pids)

    await_repair(cluster, "memory")
    assert holds(repair(cluster), {"id": interrupted["id"], "step": "failed"})
    commands = json.loads(cluster.gpuward("audit", "--json"))["commands"]
    own = [each for each in commands if each["who"] == f"repair:{interrupted['id']}"]
    assert [each["orders"][0]["action"] for each in own].count("reset") == 1
    until(lambda: REPAIR not in taints(cluster))
    assert cluster.node()["spec"]["unschedulable"]
    cluster.kubectl("uncordon", NODE)
    cluster.await_allocatable({name: count for name, count in OFFERED.items() if name != GPU})


def test_a_reboot_waits_for_a_pod_without_a_gpu_but_not_for_a_daemon_set(cluster):
    cluster.kubectl("delete", "pods", "--all")
    cluster.kubectl("delete", "pods", "--all", "-n", "ops")
    cluster.gpuward("sim", "clear")
    cluster.gpuward("sim", "idle")
    start_job(cluster, "plain", {})
    # The command ends at once and reboots nothing.
    cluster.configure(CONFIG + "repair: {reboot_command: [/usr/local/bin/gpuward, --version]}")
    plan = ["repair", "--gpu=1", "--dry-run"]
    until(lambda: "reboot the node" in " ".join(cluster.gpuward(*plan).split()))
    cluster.gpuward("sim", "xid", "79", "--gpu=1")
    until(lambda: "reboot it" in " ".join(cluster.gpuward(*plan).split()))
    cluster.gpuward("repair", "--gpu=1", "--no-wait")
    await_repair(cluster, "still has a pod")
    cluster.shell("plain", "touch /tmp/end")
    until(lambda: repair(cluster)["step"] == "rebooting")
    cluster.gpuward("repair", "cancel", "--gpu=1")
    cluster.gpuward("health", "clear")
    until(lambda: not taints(cluster))


def test_its_account_can_change_only_gpu_labels_and_only_on_its_own_node(cluster):
    other = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"}}
    cluster.kubectl("create", "-f", "-", input=json.dumps(other))

    def patch(node, body):
        return cluster.as_gpuward("PATCH", f"/api/v1/nodes/{node}", body)

    label = {"metadata": {"labels": {"gpuward.io/x": "1"}}}
    assert "200 OK" in patch(NODE, label)
    assert "only the node that its pod runs on" in patch("other", label)
    for body in [
        {"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}},
        {"spec": {"taints": [{"key": REPAIR, "effect": "NoExecute"}]}},
        {"metadata": {"annotations": {"a": "b"}}},
        {"metadata": {"labels": {"trusted": "yes"}}},
        {"metadata": {"labels": {"kubernetes.io/os": None}}},
    ]:
        assert "only the labels of GPUs" in patch(NODE, body)
    assert "must mark its cordon" in patch(NODE, {"spec": {"unschedulable": True}})
    assert "403 Forbidden" in cluster.as_gpuward("GET", "/api/v1/pods", {})
    cluster.kubectl("delete", "node", "other")


def test_kube_prometheus_may_find_the_targets(cluster):
    applied = cluster.attempt("kubectl", "apply", "-k", DEPLOY / "service-monitor")
    assert 'no matches for kind "ServiceMonitor"' in applied.stderr
    account = "--as=system:serviceaccount:monitoring:prometheus-k8s"
    for kind in ("endpointslices", "services", "pods"):
        assert cluster.kubectl("auth", "can-i", "watch", kind, "-n", "gpuward", account) == "yes\n"
    (endpoints,) = cluster.get("endpointslices", "-n", "gpuward")["items"]
    assert [port["name"] for port in endpoints["ports"]] == ["metrics"]


def test_monitoring_only_beside_another_plugin_which_here_is_a_host_service(cluster):
    cluster.kubectl("delete", "pods", "--all")
    cluster.kubectl("delete", "pods", "--all", "-n", "ops")
    cluster.configure("metrics: {dialects: [dcgm]}\nkube: {offer: false, labels: false}")
    cluster.await_allocatable(TELEMETRY)
    until(lambda: not any("nvidia" in name for name in cluster.node()["metadata"]["labels"]))
    # When a plugin stops, kubelet withdraws its resource even if another plugin has registered it.
    until(lambda: "gpuward-gpu-" not in cluster.run("ls", "/var/lib/kubelet/device-plugins"))

    (cluster.dir / "host.yaml").write_text(
        "kube: {telemetry: false, exclude: ['amd:*', 'intel:*']}"
    )
    settings = [
        f"--config={cluster.dir}/host.yaml",
        "--runtime-dir=/run/host",
        "--state-dir=/run/host",
    ]
    program = shlex.join([str(BUILD / "bin/gpuward"), *settings])
    cluster.run("sh", "-c", f"{program} agent --background --simulate mixed --listen off")
    cluster.run("sh", "-c", f"{program} kube >/dev/null 2>&1 &")
    cluster.await_allocatable({GPU: 2} | TELEMETRY)
    until(lambda: "nvidia.com/gpu.count" in cluster.node()["metadata"]["labels"])
    cluster.start(cluster.manifest("theirs", {GPU: 1}))
    until(lambda: "theirs" in str(cluster.metrics()["DCGM_FI_DEV_POWER_USAGE"]))
    cluster.kubectl("delete", "pod", "theirs")
    cluster.run("pkill", "-f", "runtime-dir=/run/host")


def test_with_helm_the_pod_finds_the_hosts_driver_and_workloads_get_it(cluster):
    cluster.kubectl("-n", "gpuward", "delete", "daemonset", "gpuward", "--cascade=foreground")
    cluster.kubectl(
        "delete",
        "-k",
        DEPLOY,
        "--ignore-not-found",
        "--wait=false",
        "--selector=!pod-security.kubernetes.io/enforce",
    )
    # The host has a driver and NVIDIA's runtime as the GPU Operator installs them. Pods run under
    # plain runc, and /run is noexec, as it is on Debian and Ubuntu.
    write_libcuda(cluster.dir / "driver", "570.86.15")
    write_nvidia_smi(cluster.dir / "nvidia-smi")
    simulation = "/run/gpuward/driver-sim"
    library = "/run/nvidia/driver/usr/lib64/libnvidia-ml.so"
    script = f"""
        rm -r /var/lib/gpuward/*
        GPUWARD_SIM_DIR={simulation} {BUILD}/bin/gpuward-sim start a100-mig
        install -D {BUILD}/lib/gpuward/sim/current/libnvidia-ml.so.1 {library}.570.86.15
        ln -s libnvidia-ml.so.570.86.15 {library}.1
        cp -a {simulation}/nodes/dev/. /dev
        cp -a {cluster.dir}/driver/. /run/nvidia/driver/usr/lib64
        install -D {cluster.dir}/nvidia-smi /run/nvidia/driver/usr/bin/nvidia-smi
        mount -t tmpfs tmpfs /usr/local
        install -D /dev/null /usr/local/nvidia/toolkit/nvidia-container-runtime
        mount --bind /run/gpuward /run/gpuward
        mount -o remount,bind,noexec /run/gpuward
    """
    cluster.run("sh", "-ec", script)
    theirs = cluster.dir / "nvidia.yaml"
    theirs.write_text(
        "version: v1\nsharing:\n  timeSlicing:\n    resources: [{name: gpu, replicas: 3}]\n"
    )
    chart = [
        ROOT / "deploy/helm/gpuward",
        "--namespace=gpuward",
        f"--set-file=nvidiaConfig={theirs}",
    ]
    cluster.run("helm", "install", "gpuward", *chart)
    cluster.kubectl("-n", "gpuward", "set", "env", "ds/gpuward", f"GPUWARD_SIM_DIR={simulation}")
    cluster.roll_out()
    cluster.await_allocatable({GPU: 6} | TELEMETRY)

    cluster.gpuward("sim", "idle")
    until(lambda: not cluster.gpus()[1]["processes"])
    assert json.loads(cluster.gpuward("reset", "--gpu=1", "--json"))["outcome"] == "done"

    # Its own image has no NVML, so a gpuward in a workload's pod can only find the one from CDI.
    pod = cluster.manifest(
        "user",
        {GPU: 1},
        image="localhost/gpuward:0.1.0",
        command=["gpuward", "agent"],
        env=[{"name": "GPUWARD_SIM_DIR", "value": simulation}],
        volumeMounts=[{"name": "sim", "mountPath": simulation}],
    )
    pod["spec"]["volumes"] = [{"name": "sim", "hostPath": {"path": simulation}}]
    cluster.start(pod)
    assert "A100" in cluster.kubectl("exec", "user", "--", "gpuward", "list")


def test_the_hook_gives_an_image_the_hosts_driver_or_its_own_newer_one(cluster):
    wanted = {
        "older": ("535.54.03", "570.86.15", "/usr/lib64"),
        "newer": ("580.65.06", "580.65.06", f"/{COMPAT}"),
    }
    pods = []
    for name, (compat, _, _) in wanted.items():
        root = cluster.dir / name
        write_image(root, compat, [535, 570])
        cluster.run("cp", "-a", "/run/kube-up/busybox/bin", root)
        cluster.run("chroot", root, "/sbin/ldconfig")
        cluster.run("kube-image", f"localhost/{name}:1", root, "/bin/sh")
        confined = {"readOnlyRootFilesystem": True, "runAsUser": 1000}
        pods.append(
            cluster.manifest(name, {GPU: 1}, image=f"localhost/{name}:1", securityContext=confined)
        )
    cluster.start(*pods)
    for name, (_, version, folder) in wanted.items():
        assert cluster.shell(name, "/cuda-version") == version
        assert f"=> {folder}/libcuda.so.1\n" in cluster.shell(name, "/sbin/ldconfig -p")
        # This keeps NVIDIA's runtime, where pods do run under it, from adding the driver again.
        assert cluster.shell(name, "echo $NVIDIA_VISIBLE_DEVICES") == "void"


@pytest.fixture
def server(cluster):
    """A fleet's server in the cluster's network, which the cluster's node has joined."""
    with contextlib.closing(Server()) as made:
        made.wrapper, made.host = ["nsenter", cluster.network], "0.0.0.0"
        made.launch("--report-interval=1s")
        made.join = ["join", f"--server={NODE_ADDRESS}:{made.port}", "--token-file=-"]
        cluster.gpuward(*made.join, stdin=made.token("join"))
        yield made


@pytest.fixture
def slurm(cluster, server, node):
    """A real Slurm, whose node has joined the same server."""
    node.env["GPUWARD_SIMULATE"] = str(node.scenario("gpus: [{minor: 0}, {minor: 1}, {minor: 2}]"))
    gres = "Name=gpu File=/dev/nvidia[0-2]\n"
    with contextlib.closing(Slurm(node, gres, network=[cluster.network])) as made:
        node.wrapper = server.wrapper
        node.run(*server.join, input=server.token("join"))
        yield made


def start_workloads(cluster):
    """Starts a Deployment in one namespace, and a Job that soon succeeds in another."""
    labels = {"app": "web"}
    web = {"metadata": {"labels": labels}, "spec": cluster.manifest("", {GPU: 1})["spec"]}
    train = cluster.manifest("", {GPU: 1}, command=["sleep", "5"])["spec"]
    cluster.apply(
        *(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            for name in ("vision", "speech")
        )
    )
    for name in ("vision", "speech"):
        until(lambda name=name: cluster.get("serviceaccounts", "-n", name)["items"])
    cluster.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "web", "namespace": "vision"},
            "spec": {"selector": {"matchLabels": labels}, "template": web},
        },
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": "train", "namespace": "speech"},
            "spec": {"template": {"spec": train | {"restartPolicy": "Never"}}},
        },
    )


def test_its_pods_and_the_jobs_of_a_real_slurm_are_in_one_report(cluster, server, slurm):
    gpus = {"physics": 1, "biology": 2}
    before = time.monotonic()
    jobs = {name: slurm.submit(f"gpu:{count}", f"--account={name}") for name, count in gpus.items()}
    for job in jobs.values():
        slurm.began(job)
    time_to_start = time.monotonic() - before

    def pods():
        listed = json.loads(cluster.gpuward("job", "list", "--json"))["jobs"]
        return {job["workload"]: job for job in listed if job["kind"] == "pod"}

    # The report would divide a GPU's time between the new pods and those of the earlier tests.
    cluster.kubectl("delete", "pods", "--all")
    until(lambda: not any(gpu["claims"] for gpu in cluster.gpus()))
    start_workloads(cluster)
    until(lambda: pods().get("Job/train", {}).get("state") == "stopped")
    (finished,) = cluster.get("pods", "-n", "speech")["items"]
    assert pods()["Job/train"]["id"] == f"speech/{finished['metadata']['name']}"
    web = until(lambda: pods().get("Deployment/web"))
    assert (web["namespace"], web["state"]) == ("vision", "running")
    cluster.kubectl("-n", "vision", "delete", "deployment", "web")

    before = time.monotonic()
    for job in jobs.values():
        slurm.finish(job)
    # Slurm records whole seconds, and runs each hook somewhat later than the time that it records.
    tolerance = 1 + max(time_to_start, time.monotonic() - before)

    def report():
        flags = ["--node=all", "--since=yesterday", "--by=account,namespace"]
        rows = server.json("usage", *flags)["rows"]
        return {(row["account"], row["namespace"]): 3600 * row["gpu_hours"] for row in rows}

    until(lambda: pods()["Deployment/web"]["state"] == "stopped")
    on_nodes = {(None, job["namespace"]): job["seconds"] for name, job in pods().items() if name}
    for account, job in jobs.items():
        on_nodes[account, None] = gpus[account] * slurm.node.json("job", "show", job)["seconds"]
    assert len(on_nodes) == 4
    wanted = pytest.approx(on_nodes, abs=0.5)
    with contextlib.suppress(AssertionError):
        until(lambda: {key: report().get(key, 0) for key in on_nodes} == wanted)
    reported = report()
    assert {key: reported.get(key) for key in on_nodes} == wanted
    for account, job in jobs.items():
        seconds = reported[account, None] / gpus[account]
        assert seconds == pytest.approx(slurm.recorded_seconds(job), abs=tolerance)


def test_the_fleets_page_names_the_pod_that_holds_gpus_idle(cluster, server):
    cluster.kubectl("delete", "pods", "--all")
    until(lambda: not any(gpu["claims"] for gpu in cluster.gpus()))
    cluster.gpuward("sim", "idle")
    # The pod takes all the GPUs, because one that is in MIG mode has no utilization.
    cluster.start(cluster.manifest("notebook", {GPU: cluster.allocatable()[GPU]}))
    with browser_beside(server) as browser:
        open_overview(browser, server, server.token("viewer"))
        until(lambda: seconds_in(idle_row(browser, "pod default/notebook")["Idle for"]))


def test_nodes_drain_cordons_and_never_lifts_an_administrators_cordon(cluster, server):
    def cordon():
        node = cluster.node()
        return node["spec"].get("unschedulable"), node["metadata"]["annotations"].get(CORDON)

    def await_outcome(verb, text):
        until(lambda: text in server.run("nodes", verb, NODE).stdout)

    cluster.kubectl("delete", "pods", "--all")
    cluster.start(cluster.manifest("running", {GPU: 1}))
    until(lambda: (server.nodes().get(NODE, {}).get("scheduler") or {}).get("has_jobs"))
    drain = [server.program, "nodes", "drain", NODE, "--reason=new fan", "--wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    waiter = server.spawn([*server.wrapper, *drain], **pipes)
    assert any(line.startswith(f"{NODE}: waiting for pods to end") for line in waiter.stderr)
    assert cordon() == (True, "gpuward: drained by an operator: new fan")
    cluster.apply(cluster.manifest("queued", {GPU: 1}))
    until(lambda: "were unschedulable" in str(cluster.get("pod", "queued")["status"]))
    assert waiter.poll() is None
    cluster.kubectl("delete", "pod", "running")
    assert "drained in Kubernetes" in waiter.communicate(timeout=PATIENCE)[0]
    await_outcome("resume", "in service in Kubernetes")
    assert cordon() == (None, None)
    cluster.kubectl("wait", "--for=condition=Ready", f"--timeout={PATIENCE}s", "pod/queued")

    cluster.kubectl("cordon", NODE)
    assert server.await_state(NODE, "drained")["free_gpus"] == 0
    for verb in ("drain", "resume"):
        await_outcome(verb, "somebody else has drained it")
    assert cordon() == (True, None)
    for body in [{"spec": {"unschedulable": False}}, {"metadata": {"annotations": {CORDON: "x"}}}]:
        assert "anybody else's" in cluster.as_gpuward("PATCH", f"/api/v1/nodes/{NODE}", body)
    cluster.kubectl("uncordon", NODE)

    # An administrator replaces gpuward's cordon while gpuward does not see it happen.
    await_outcome("drain", "drained in Kubernetes")
    until(lambda: cordon()[1])
    (kube,) = (
        s for s in cluster.plugin_pod()["status"]["containerStatuses"] if s["name"] == "kube"
    )
    pid = cluster.pid_of(kube)
    cluster.run("kill", "-STOP", pid)
    cluster.kubectl("uncordon", NODE)
    cluster.kubectl("cordon", NODE)
    cluster.run("kill", "-CONT", pid)
    await_outcome("resume", "somebody else has drained it")
    assert cordon() == (True, None)
    cluster.kubectl("uncordon", NODE)
