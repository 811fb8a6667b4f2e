"""How `gpuward kube` follows faults, restarts, pods and changes of its config."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import time

from harness import BUILD, GIB, ROOT, until, value_for

GPU = "nvidia.com/gpu"
TWO = "gpus: [{count: 2}]"
SHARE = "kube: {resources: [{gpus: 0, name: nvidia.com/gpu.shared, replicas: 2}]}"
MIG = "gpus: [{mig: [{profile: 1g.10gb}, {profile: 1g.10gb}]}]"
SMALL = "nvidia.com/mig-1g.10gb"
UID = "0b7c9d1e-2f3a-4b5c-8d6e-7f8091a2b3c4"
CONTAINER = "ab" * 32


def start(node, kubelet, scenario=TWO, config=""):
    node.config.write_text(config)
    node.start_lasting(scenario)
    kubelet.run()
    return [gpu["uuid"] for gpu in node.gpus()]


def health(kubelet, resource=GPU):
    return list(kubelet.offered().get(resource, {}).values())


def hold(node, kubelet, pod, resource, *ids):
    kubelet.pods[pod] = (resource, ids)
    until(lambda: f'"{pod}"' in json.dumps([gpu["claims"] for gpu in node.gpus()]))


def await_warning(kubelet, text):
    until(lambda: any(text in warning for warning in kubelet.status()["warnings"]))


def test_a_fault_reaches_every_replica_and_partition_and_so_does_its_end(node, kubelet):
    scenario = (
        "gpus: [{mig: [{profile: 1g.10gb}, {profile: 1g.10gb}]}, {mig: [{profile: 1g.10gb}]}]"
    )
    start(node, kubelet, scenario, "kube: {resources: [{gpus: all, replicas: 2}]}")
    name = "nvidia.com/mig-1g.10gb"
    devices = kubelet.gpus()
    labels = kubelet.status()["labels"]
    node.sim("fault", "lost", "--gpu", "0")
    until(lambda: health(kubelet, name).count(False) == 4)
    assert [kubelet.offered()[name][d] for d in devices[name]] == [False] * 4 + [True] * 2
    assert "is unhealthy (lost" in kubelet.refusal(name, devices[name][0])
    assert kubelet.status()["labels"] == labels
    node.sim("clear")
    until(lambda: health(kubelet, name) == [True] * 6)
    assert {tuple(sorted(listed)) for listed in kubelet.plugins[name].lists} == {
        tuple(sorted(devices[name]))
    }
    assert "is healthy again" in kubelet.log.read_text()


def test_a_card_that_has_gone_stays_listed_as_unhealthy(node, kubelet):
    start(
        node,
        kubelet,
        "gpus: [{kernel_driver: amdgpu, values: {partitions: 2}}, {kernel_driver: xe}]",
    )
    devices = kubelet.gpus()
    node.sim("fault", "vanish")
    until(
        lambda: health(kubelet, "amd.com/gpu") + health(kubelet, "gpu.intel.com/xe") == [False] * 3
    )
    assert kubelet.gpus() == devices
    node.sim("clear")
    until(
        lambda: health(kubelet, "amd.com/gpu") + health(kubelet, "gpu.intel.com/xe") == [True] * 3
    )


def test_a_monitoring_pod_keeps_its_id_when_the_last_gpu_is_lost(node, kubelet):
    (uuid,) = start(node, kubelet, "gpus: [{}]", "kube: {monitoring: [gpuward.io/monitoring]}")
    kubelet.pods["watcher"] = ("gpuward.io/monitoring", ["all"])
    hold(node, kubelet, "train", GPU, uuid)
    node.sim("fault", "lost")
    until(lambda: health(kubelet) == [False])
    assert "gpuward.io/monitoring" in [r["name"] for r in kubelet.status()["resources"]]
    assert kubelet.plugins["gpuward.io/monitoring"].lists == [{"all": True}]


def test_it_registers_again_however_it_was_cut_off(node, kubelet):
    start(node, kubelet)
    devices = kubelet.gpus()
    kubelet.stop()
    kubelet.start()
    kubelet.await_gpus(devices)
    for cut in (
        lambda: kubelet.plugins[GPU].stream.cancel(),
        lambda: next(kubelet.dir.glob("device-plugins/gpuward-gpu-*")).unlink(),
    ):
        before = kubelet.plugins[GPU]
        cut()
        until(lambda before=before: kubelet.plugins[GPU] is not before)
        kubelet.await_gpus(devices)
    assert kubelet.registrations[GPU] == 4


def test_a_restart_of_the_agent_does_not_show_even_if_the_driver_opens_slowly(node, kubelet):
    uuids = start(node, kubelet)
    hold(node, kubelet, "train", GPU, uuids[0])
    node.stop()
    node.restart()
    assert node.gpus()[0]["claims"]
    node.kill()
    node.sim("driver", "hang")
    node.restart()
    assert node.api()["drivers"][0]["state"] == "unresponsive"
    node.sim("driver", "ok")
    node.gpus_when_health_is("ok", "ok")
    node.kill()
    node.sim("fault", "hang")  # Now it is each GPU that is slow to say what it is.
    node.restart()
    node.gpus_when_health_is("unresponsive", "unresponsive")
    time.sleep(1)  # For the plugin to see that.
    node.sim("clear")
    node.gpus_when_health_is("ok", "ok")
    node.sim("fault", "lost", "--gpu", "1")
    until(lambda: False in health(kubelet))
    assert [list(listed.values()) for listed in kubelet.plugins[GPU].lists] == [
        [True, True],
        [True, False],
    ]
    assert kubelet.registrations[GPU] == 1


def test_an_agent_that_stays_away_makes_the_gpus_unhealthy(node, kubelet):
    start(node, kubelet, config="kube: {agent_grace: 1s}")
    node.agent.send_signal(signal.SIGSTOP)
    until(lambda: health(kubelet) == [False, False])
    await_warning(kubelet, "the agent has stopped reporting")
    node.agent.send_signal(signal.SIGCONT)
    until(lambda: health(kubelet) == [True, True])


def test_an_agent_that_can_write_no_snapshot_is_asked(node, kubelet):
    start(node, kubelet)
    until(lambda: subprocess.run(["mkdir", node.runtime / "snapshot.new"]).returncode == 0)
    until(lambda: "error: cannot" in node.log.read_text())
    node.sim("fault", "lost", "--gpu", "1")
    until(lambda: health(kubelet) == [True, False])
    kubelet.end()
    assert health(kubelet.run()) == [True, False]


def test_it_waits_for_a_real_agent_and_only_one_runs(node, kubelet):
    assert "is not running" in node.run("kube", "--status", status=1).stderr
    node.run("--simulate", "geforce")
    kubelet.process = node.spawn([node.program, "kube"])
    until(lambda: "no agent runs" in node.run("kube", "--status", status=None).stdout)
    assert "another `gpuward kube`" in node.run("kube", status=1).stderr
    assert kubelet.offered() == {}
    node.start_ready("geforce")
    until(lambda: health(kubelet) == [True])


def test_repartitioning_changes_the_resources_and_leaves_other_gpus_alone(node, kubelet):
    scenario = "gpus: [{count: 2, values: {partitioning_enabled: 0, memory_total_bytes: 80GiB}}]"
    _, other = start(node, kubelet, scenario)
    node.run("set", "--gpu", "0", "--mig", "on")
    node.run("mig", "create", "--gpu", "0", "3g.40gb")
    (instance,) = node.gpu_when(0, lambda gpu: gpu["partitions"])["partitions"]
    kubelet.await_gpus({GPU: [other], "nvidia.com/mig-3g.40gb": [instance["uuid"]]})
    assert health(kubelet, "nvidia.com/mig-3g.40gb") == [True]
    assert all(listed[other] for listed in kubelet.plugins[GPU].lists)


def test_after_a_change_a_gpu_is_withheld_until_its_old_holder_has_ended(node, kubelet):
    first, second = start(node, kubelet)
    hold(node, kubelet, "train", GPU, first)
    node.config.write_text(SHARE)
    await_warning(kubelet, f"pod ml/train still holds {first} as nvidia.com/gpu")
    kubelet.await_gpus({GPU: [second]})
    until(lambda: kubelet.registrations[f"{GPU}.shared"] == 1)

    # A kubelet that has just started knows few of its pods, and one with no API server none.
    held = kubelet.pods
    for age, known in [(0, {"other": ("example.com/nic", ["eth1"])}), (60, {})]:
        kubelet.stop()
        kubelet.pods = known
        kubelet.start(age)
        kubelet.await_gpus({GPU: [second]})
        node.await_rounds(12)
        assert kubelet.gpus() == {GPU: [second]}
        assert node.gpus()[0]["claims"]

    kubelet.stop()
    kubelet.pods = held
    kubelet.start()
    kubelet.await_gpus({GPU: [second]})
    kubelet.pods = {}
    kubelet.await_gpus({GPU: [second], f"{GPU}.shared": [f"{first}::0", f"{first}::1"]})
    assert kubelet.registrations[f"{GPU}.shared"] == 4


def test_terms_outlast_a_restart_where_the_ids_cannot_tell_them_apart(node, kubelet):
    start(node, kubelet, "gpus: [{kernel_driver: i915, minor: 0}]")
    hold(node, kubelet, "train", "gpu.intel.com/i915", "card0-0")
    kubelet.end()
    node.config.write_text("kube: {resources: [{gpus: 0, replicas: 3}]}")
    assert kubelet.run().gpus() == {}
    kubelet.pods = {}
    kubelet.await_gpus({"gpu.intel.com/i915": ["card0-0", "card0-1", "card0-2"]})


def test_stored_terms_of_version_1_are_obeyed_and_damaged_ones_withhold_all(node, kubelet):
    uuid = "GPU-11111111-2222-3333-4444-555555555555"
    terms = node.write("state/kube-terms-simulated.json", "{")
    node.start_ready(node.scenario(f"gpus: [{{uuid: {uuid}}}]"))
    node.config.write_text("kube: {resources: [{gpus: 0, replicas: 4}]}")
    kubelet.pods["train"] = (GPU, [f"{uuid}::0"])
    kubelet.process = node.spawn([node.program, "kube"])
    until(lambda: "GPUs were last offered" in node.run("kube", "--status", status=None).stdout)
    assert kubelet.offered() == {}
    shutil.copy(ROOT / "tests/samples/kube-terms-v1.json", terms)
    await_warning(kubelet, "from when replicas was 2")
    node.config.write_text("kube: {resources: [{gpus: 0, replicas: 2}]}")
    kubelet.await_gpus({GPU: [f"{uuid}::0", f"{uuid}::1"]})


def test_pods_of_another_plugin_keep_their_gpus(node, kubelet):
    node.start_ready(node.scenario(TWO))
    first, second = (gpu["uuid"] for gpu in node.gpus())
    kubelet.pods = {"shared": (GPU, [f"{first}::3"]), "whole": (GPU, [second])}
    assert kubelet.run().gpus() == {GPU: [second]}


def test_an_excluded_gpu_stays_in_cdi_while_a_pod_could_restart_on_it(node, kubelet):
    first, second = start(node, kubelet)
    hold(node, kubelet, "train", GPU, first)
    node.config.write_text("kube: {exclude: [0]}")
    kubelet.await_gpus({GPU: [second]})
    assert len(kubelet.cdi_devices()) == 2
    kubelet.pods = {}
    until(lambda: kubelet.cdi_devices() == {f"k8s.device-plugin.nvidia.com/gpu={second}"})


def test_a_broken_or_emptied_config_leaves_the_old_one_in_force(node, kubelet):
    _, second = start(node, kubelet, config="kube: {exclude: [0]}")
    for text, cause in [("kube: {exlude: [0]}", 'unknown key "exlude"'), ("", "is empty or gone")]:
        node.config.write_text(text)
        await_warning(kubelet, cause)
    assert kubelet.plugins[GPU].lists == [{second: True}]
    node.config.write_text("kube: {exclude: [0, 7]}")
    await_warning(kubelet, '"7" matches no GPU')
    assert len(kubelet.status()["warnings"]) == 1


def test_a_vendors_running_plugin_keeps_its_gpus(node, kubelet):
    with contextlib.closing(socket.socket(socket.AF_UNIX)) as theirs:
        theirs.bind(str(kubelet.dir / "device-plugins/nvidia-gpu.sock"))
        theirs.listen(1000)
        uuids = start(node, kubelet, "gpus: [{}, {kernel_driver: xe, minor: 0}]")
        assert kubelet.gpus() == {"gpu.intel.com/xe": ["card0-0"]}
        assert not any("nvidia" in name for name in [*kubelet.specs(), *kubelet.status()["labels"]])
        await_warning(kubelet, "another plugin, at nvidia-gpu.sock")
    node.await_rounds(15)  # It may only be restarting.
    assert GPU not in kubelet.offered()
    kubelet.await_gpus({"gpu.intel.com/xe": ["card0-0"], GPU: uuids[:1]})


def test_a_vendors_plugin_that_comes_later_keeps_its_spec_and_no_gpu_has_two_names(node, kubelet):
    _, second = start(node, kubelet, config=SHARE)
    hold(node, kubelet, "train", GPU, second)
    with contextlib.closing(socket.socket(socket.AF_UNIX)) as theirs:
        theirs.bind(str(kubelet.dir / "device-plugins/nvidia-gpu.sock"))
        theirs.listen(1000)
        kubelet.await_gpus({GPU: [second]})
        node.config.write_text("kube: {exclude: ['nvidia:*']}")
        kubelet.await_gpus({})
        spec = node.write("cdi/k8s.device-plugin.nvidia.com-gpu.json", "theirs")
        node.await_rounds(10)
        kubelet.pods = {}
        node.gpu_when(1, lambda gpu: not gpu["claims"])
        assert spec.read_text() == "theirs"


def test_the_holder_of_a_destroyed_instance_keeps_new_ones_and_the_whole_gpu_waiting(node, kubelet):
    start(node, kubelet, MIG)
    gone, beside = kubelet.gpus()[SMALL]
    hold(node, kubelet, "idle", SMALL, gone)
    node.sim("remove-mig", "0")
    node.sim("add-mig", "2g.20gb")
    await_warning(kubelet, "is withheld from nvidia.com/mig-2g.20gb: pod ml/idle")
    await_warning(kubelet, f"holds {gone}, which no longer exists")
    kubelet.await_gpus({SMALL: [beside]})
    assert [claim["partition_uuid"] for claim in node.gpus()[0]["claims"]] == [gone]
    kubelet.pods = {}
    until(lambda: "nvidia.com/mig-2g.20gb" in kubelet.gpus())


def test_a_partitioned_gpu_that_is_down_at_the_start_is_not_taken_for_a_whole_one(node, kubelet):
    start(node, kubelet, MIG)
    devices = kubelet.gpus()
    hold(node, kubelet, "train", SMALL, devices[SMALL][0])
    kubelet.end()
    node.stop()
    node.sim("driver", "not-loaded")
    node.restart()
    assert kubelet.run().why_not() == ["the GPU is down, so its partitions are not known"]
    assert (kubelet.specs(), kubelet.status()["labels"]) == ({}, {})
    node.sim("driver", "ok")
    kubelet.await_gpus(devices)


def test_nvidias_count_of_devices_means_the_same_ones_when_one_is_lost(node, kubelet):
    entry = "{name: gpu, rename: shared, devices: 1, replicas: 2}"
    node.write("nvidia.yaml", f"sharing: {{timeSlicing: {{resources: [{entry}]}}}}")
    _, second = start(node, kubelet, config="kube: {nvidia_config: nvidia.yaml}")
    node.sim("fault", "vanish", "--gpu", "0")
    node.gpu_when(1, lambda gpu: gpu["index"] is None)
    node.await_rounds(5)
    until(lambda: health(kubelet, "nvidia.com/shared") == [False, False])
    assert kubelet.plugins[GPU].lists == [{second: True}]


def test_nothing_new_is_offered_while_kubelet_will_not_say_who_holds_what(node, kubelet):
    kubelet.pods = None
    uuids = start(node, kubelet)
    assert kubelet.why_not() == ["kubelet has not yet reported which pods hold the device"] * 2
    kubelet.pods = {}
    kubelet.await_gpus({GPU: uuids})


def test_every_pod_has_its_own_series_in_every_family(node, kubelet):
    config = "metrics: {dialects: [dcgm, xpum]}\nkube: {offer: false}"
    scenario = "gpus: [{minor: 3}, {minor: 4}, {kernel_driver: i915, minor: 0}]"
    (node.root / f"var/log/pods/ml_a_{UID}").mkdir(parents=True)
    (node.root / "var/log/containers").mkdir()
    log = node.root / f"var/log/containers/a_ml_main-{CONTAINER}.log"
    log.symlink_to(f"/var/log/pods/ml_a_{UID}/main/0.log")
    shared, free, arc = start(node, kubelet, scenario, config)
    assert (kubelet.gpus(), kubelet.specs(), kubelet.status()["labels"]) == ({}, {}, {})
    crowd = {f"p{n}": (GPU, [f"{shared}::{n}"]) for n in range(40)}
    kubelet.pods = crowd | {
        "a": (GPU, [f"{shared}::40", f"{shared}::41"]),
        "gke": (GPU, ["nvidia3/vgpu1"]),
        "x": ("gpu.intel.com/i915", ["card0-0"]),
        "watcher": ("gpu.intel.com/monitoring", ["all"]),
    }
    hold(node, kubelet, "y", "gpu.intel.com/i915", "card0-1")
    node.sim("add-process", "--gpu", "0", "--cgroup", f"/k8s.io/{CONTAINER}")
    node.gpu_when(0, lambda gpu: gpu["processes"])

    found = node.metrics()
    claimed = [labels["pod"] for labels, _ in found["gpuward_owner_claimed"]]
    assert sorted(claimed) == sorted({*kubelet.pods} - {"watcher"})
    owner = {"namespace": "ml", "pod": "a", "container": "main"}
    assert value_for(found, "gpuward_owner_memory_used_bytes", **owner, owner_id=UID) == GIB
    assert value_for(found, "gpuward_owner_memory_used_bytes", pod="p39") == 0
    assert value_for(found, "DCGM_FI_DEV_FB_USED", **owner, UUID=shared) >= 1024
    series = [(labels["UUID"], labels.get("pod")) for labels, _ in found["DCGM_FI_DEV_FB_USED"]]
    assert series == [*((shared, pod) for pod in [*crowd, "a", "gke"]), (free, None)]
    for pod in "xy":
        assert value_for(
            found,
            "xpum_power_watts",
            uuid=arc,
            kube_namespace="ml",
            kube_pod=pod,
            kube_container="main",
        )
    assert b"watcher" not in (node.runtime / "snapshot").read_bytes()
    assert b"p39" not in (node.runtime / "public/snapshot").read_bytes()


def test_a_pods_gpu_is_not_changed_under_it(node, kubelet):
    uuids = start(node, kubelet)
    hold(node, kubelet, "train", GPU, uuids[0])
    assert [gpu["allocation"] for gpu in node.gpus()] == ["shared", "unallocated"]
    assert "pod ml/train holds it" in node.run("reset", "--gpu", "0", status=1).stderr
    kubelet.pods = {}
    node.gpu_when(0, lambda gpu: gpu["allocation"] == "unallocated")


def test_both_programs_start_again_on_the_last_good_config(node, kubelet):
    theirs = node.write("nvidia.yaml", "resources: {gpus: [{pattern: '*', name: mine}]}")
    node.config.write_text("devices: {exclude: [0]}\nkube: {nvidia_config: nvidia.yaml}")
    node.start(node.scenario(TWO), "--follow-config")
    (gpu,) = node.gpus()
    kubelet.run().end()
    node.stop()
    node.config.write_text("devices: {exclud: [0]}")
    theirs.unlink()
    node.run("agent", status=2)
    node.start(node.scenario(TWO), "--follow-config")
    assert value_for(node.metrics(), "gpuward_config_loaded") == 0
    assert kubelet.run().gpus() == {"nvidia.com/mine": [gpu["uuid"]]}
    await_warning(kubelet, 'unknown key "exclud"')
    node.config.write_text("version: 1")
    until(lambda: len(kubelet.gpus().get(GPU, [])) == 2)


def test_the_agent_follows_its_config_if_asked(node):
    node.start(node.scenario(TWO), "--follow-config")
    node.config.write_text("devices: {exclude: [0]}")
    until(lambda: [gpu["index"] for gpu in node.gpus()] == [1])


def test_the_agent_finds_a_driver_that_comes_later_among_the_hosts_files(node):
    del node.env["GPUWARD_NVML_LIBRARY"]
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.sim("start", "geforce")
    # So that a machine's own library is never found.
    node.env["LD_LIBRARY_PATH"] = str(node.write("lib/libnvidia-ml.so.1", "").parent)
    node.start(None)
    assert node.gpus() == []
    folder = node.root / "run/nvidia/driver/usr/lib64"
    folder.mkdir(parents=True)
    shutil.copy(BUILD / "lib/gpuward/sim/current/libnvidia-ml.so.1", folder / "libnvidia-ml.so.570")
    (folder / "libnvidia-ml.so.1").symlink_to("/usr/lib64/libnvidia-ml.so.570")
    node.gpus_when_health_is("ok")
