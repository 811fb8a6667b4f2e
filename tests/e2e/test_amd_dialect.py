"""The dialect of AMD's device-metrics-exporter."""

import math

import pytest
from harness import GIB, MIB, until, value_for

MI300 = """
every_gpu:
  kernel_driver: amdgpu
  pci_id: 1002:74a1
  values:
    load: 0.29
    partitions: 4
    memory_total_bytes: 192GiB
    host_memory_used_bytes: 20MiB
    temperature_celsius: not_supported
    hotspot_temperature_celsius: 78
    memory_temperature_celsius: 60
    core_clock_hertz: 1800MHz
    max_core_clock_hertz: 2100MHz
    memory_clock_hertz: 900MHz
    pcie_generation: 5
    pcie_replays: 9
    pcie_replay_rollovers: 2
    ecc_enabled: 1
    ecc_corrected_volatile_errors: 5
    compute_corrected_errors: 2
gpus: [{}, {processes: [{name: python, memory: 6GiB, partition: 3}]}, {}]
"""


def amd(node, prefix=""):
    names = (prefix + "gpu_", prefix + "pcie_")
    return {n.removeprefix(prefix): all for n, all in node.metrics().items() if n.startswith(names)}


def of_one_round(node):
    """The dialect's series, and the GPUs of /v1/gpus from the same round."""

    def look():
        before, found, after = node.gpus(), amd(node), node.gpus()
        same = [gpu["metrics"] for gpu in before] == [gpu["metrics"] for gpu in after]
        return same and (found, after)

    return until(look)


def test_a_partitioned_gpu_has_the_values_of_the_api_in_amds_units(node):
    node.config.write_text("metrics: {dialects: [amd]}")
    node.start(node.scenario(MI300), interval="1h")
    node.gpu_when(1, lambda gpu: gpu["metrics"].get("compute_corrected_errors") == 2)
    found, gpus = of_one_round(node)

    assert found["gpu_nodes_total"] == [({"hostname": "gpu01", "simulated": "true"}, 12)]
    assert [labels["gpu_id"] for labels, _ in found["gpu_health"]] == [str(n) for n in range(12)]
    gpu = gpus[1]
    for name, key, scale, labels in [
        ("gpu_gfx_activity", "utilization_ratio", 100, {}),
        ("gpu_umc_activity", "memory_busy_ratio", 100, {}),
        ("gpu_package_power", "power_watts", 1, {}),
        ("gpu_power_usage", "power_watts", 1, {}),
        ("gpu_energy_consumed", "energy_joules", 1e6, {}),
        ("gpu_junction_temperature", "hotspot_temperature_celsius", 1, {}),
        ("gpu_memory_temperature", "memory_temperature_celsius", 1, {}),
        ("gpu_used_gtt", "host_memory_used_bytes", 1 / MIB, {}),
        ("gpu_clock", "core_clock_hertz", 1e-6, {"clock_type": "system", "clock_index": "0"}),
        ("gpu_clock", "memory_clock_hertz", 1e-6, {"clock_type": "memory", "clock_index": "8"}),
        ("gpu_max_clock", "max_core_clock_hertz", 1e-6, {"clock_type": "system"}),
        ("gpu_ecc_correct_umc", "ecc_corrected_volatile_errors", 1, {}),
        ("gpu_ecc_uncorrect_umc", "ecc_uncorrected_volatile_errors", 1, {}),
        ("pcie_replay_count", "pcie_replays", 1, {}),
        ("pcie_replay_rollover_count", "pcie_replay_rollovers", 1, {}),
    ]:
        expected = math.floor(round(gpu["metrics"][key] * scale, 6))
        assert value_for(found, name, gpu_id="4", **labels) == expected, name
        assert {have["gpu_partition_id"] for have, _ in found[name]} == {"0"}, name
    assert value_for(found, "gpu_ecc_correct_total", gpu_id="4") == 7
    assert value_for(found, "pcie_speed", gpu_id="4") == 32
    assert not {"gpu_average_package_power", "gpu_edge_temperature"} & found.keys()

    partition = gpu["partitions"][3]
    own = {"gpu_id": "7", "gpu_partition_id": "3", "gpu_uuid": partition["uuid"]}
    total = partition["metrics"]["memory_total_bytes"] // MIB
    assert value_for(found, "gpu_used_vram", **own) == 6 * GIB / MIB
    assert value_for(found, "gpu_total_vram", **own) == total
    assert value_for(found, "gpu_free_vram", **own) == total - 6 * GIB / MIB
    assert value_for(found, "gpu_gfx_busy_instantaneous", xcc_index="0", **own) == round(
        partition["metrics"]["utilization_ratio"] * 100
    )
    labels, _ = found["gpu_health"][7]
    assert (labels["gpu_compute_partition_type"], labels["gpu_memory_partition_type"]) == (
        "qpx",
        "nps1",
    )
    assert labels["card_model"] == gpu["attributes"]["board_part_number"]
    assert labels["serial_number"] == gpu["attributes"]["serial"]


def test_it_is_served_only_if_asked_for_only_for_amd_and_under_the_prefix(node):
    node.start("mixed")
    assert amd(node) == {}
    node.reload("metrics: {dialects: [amd], amd_prefix: amd_}")
    found = until(lambda: amd(node, "amd_"))
    assert amd(node) == {}
    owners = {
        device["uuid"]
        for gpu in node.gpus()
        if gpu["vendor"] == "amd"
        for device in gpu["partitions"] or [gpu]
    }
    assert {labels["gpu_uuid"] for labels, _ in found["gpu_health"]} == owners


def test_a_radeon_has_the_average_power(node):
    node.config.write_text("metrics: {dialects: [amd]}")
    node.start("radeon", interval="1h")
    found, (gpu,) = of_one_round(node)
    whole = {"gpu_partition_id": "NA", "gpu_compute_partition_type": "none", "gpu_id": "0"}
    assert value_for(found, "gpu_average_package_power", **whole) == int(
        gpu["metrics"]["power_watts"]
    )
    assert value_for(found, "gpu_edge_temperature") == int(gpu["metrics"]["temperature_celsius"])
    assert value_for(found, "gpu_total_vram") == 16368
    assert value_for(found, "pcie_max_speed") == 16
    assert not {"gpu_package_power", "gpu_energy_consumed", "gpu_ecc_correct_total"} & found.keys()
    assert "pcie_replay_rollover_count" not in found


def test_a_gpu_that_is_asleep_is_healthy_and_has_no_sensor_values(node):
    node.config.write_text("metrics: {dialects: [amd]}")
    node.start("radeon")
    node.sim("set", "load=0", "autosuspend_seconds=0.2")
    found = until(lambda: "gpu_edge_temperature" not in (found := amd(node)) and found)
    assert value_for(found, "gpu_health") == 1


def test_owners_a_filter_and_a_fault(node):
    node.config.write_text("metrics: {dialects: [amd]}\ndevices: {exclude: [1]}\nprivacy: own")
    node.start(node.scenario(MI300))
    for job in ("42", "43"):
        cgroup = f"/slurm/uid_65534/job_{job}/step_0"
        node.sim("add-process", "--gpu=2", "--partition=1", "--cgroup", cgroup, "--uid=65534")
    until(lambda: len(node.metrics().get("gpuward_owner_processes", [])) == 2)

    found = amd(node)
    jobs = {int(labels["gpu_id"]): labels.get("job_id") for labels, _ in found["gpu_used_vram"]}
    assert jobs == dict.fromkeys([0, 1, 2, 3, 8, 10, 11]) | {9: "42"}
    assert len(found["gpu_used_vram"]) == 8
    assert value_for(found, "gpu_gfx_activity", gpu_id="0") == 29
    assert b"nobody" not in node.get("/metrics").body

    node.sim("fault", "lost", "--gpu=2")
    until(lambda: [value for _, value in amd(node)["gpu_health"]] == [1] * 4 + [0] * 4)


@pytest.mark.parametrize(
    ("prefix", "cause"),
    [("amd-", "cannot start with"), ("1_", "no digit first"), ("gpuward_", "gpuward's own")],
)
def test_a_prefix_that_would_break_the_page_is_refused(node, prefix, cause):
    node.config.write_text(f"metrics: {{amd_prefix: '{prefix}'}}")
    assert cause in node.run("config", "check", status=2).stderr


def test_a_node_can_go_without_the_shared_prefix(node):
    node.config.write_text("metrics: {amd_prefix: amd_}")
    assert node.json("config", "check")["settings"]["amd_prefix"] == "amd_"
    node.config.write_text(
        "metrics: {amd_prefix: amd_}\nnodes: [{name: '*', metrics: {amd_prefix: ''}}]"
    )
    assert node.json("config", "check")["settings"]["amd_prefix"] is None
