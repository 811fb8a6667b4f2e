"""A sleeping GPU is never woken, and an idle one is allowed to fall asleep."""

import os

import pytest
from harness import until, value_for
from trees import fill

DRIVERS = pytest.mark.parametrize("driver", ["amdgpu", "i915", "xe"])


def laptop(node, driver, delay, load):
    return node.scenario(f"""
gpus:
  - kernel_driver: {driver}
    values: {{autosuspend_seconds: {delay}, load: {load}, level_zero: 1.5, power_limit_watts: 80}}
    processes: [{{name: browser, contexts: graphics}}]
""")


def await_rounds(node, count):
    times = set()
    until(lambda: times.add(node.api()["time"]) or len(times) > count)


@DRIVERS
def test_a_gpu_that_is_asleep_from_the_start_is_never_woken(node, driver):
    node.start(laptop(node, driver, 0, 0))
    await_rounds(node, 5)
    (gpu,) = node.gpus()
    assert (gpu["health"], gpu["suspended"], gpu["metrics"]) == (
        "ok",
        True,
        {"running_processes": 1},
    )
    assert gpu["missing"]["temperature_celsius"] == gpu["missing"]["power_watts"] == "suspended"
    assert gpu["missing"]["sm_active_ratio"] == "not_supported"
    assert (
        value_for(node.metrics(), "gpuward_gpu_up")
        == value_for(node.metrics(), "gpuward_gpu_suspended")
        == 1
    )
    assert "asleep" in node.run("list").stdout
    node.run("doctor")
    node.stop()
    assert node.simulated()["wakes"] == 0


@DRIVERS
def test_an_idle_gpu_falls_asleep_and_is_read_in_full_once_it_wakes(node, driver):
    node.start(laptop(node, driver, 1, 0.5))
    assert not node.simulated()["asleep"]
    node.sim("set", "load=0")
    until(lambda: node.simulated()["asleep"])
    gpu = node.gpu_when(0, lambda gpu: gpu["suspended"])
    assert (gpu["health"], gpu["missing"]["power_limit_watts"]) == ("ok", "suspended")
    await_rounds(node, 5)
    assert node.simulated()["wakes"] == 0

    node.sim("set", "load=0.5")
    gpu = node.gpu_when(0, lambda gpu: gpu["metrics"].get("utilization_ratio", 0) > 0.4)
    assert "suspended" not in gpu["missing"].values()


def test_while_the_kernel_waits_the_last_readings_show_their_true_age(node):
    node.start(laptop(node, "i915", 30, 0))
    held = node.gpu_when(0, lambda gpu: gpu["age_seconds"] > 3)
    assert (held["health"], held["metrics"]["temperature_celsius"]) == ("ok", 30)
    assert node.gpu_when(0, lambda gpu: gpu["suspended"])["health"] == "ok"
    node.sim("set", "load=1")
    node.gpu_when(0, lambda gpu: gpu["metrics"].get("temperature_celsius") == 70)


def test_no_sensor_of_a_sleeping_card_is_even_opened(node, machine):
    """Opening a FIFO would hang the probe."""
    device = machine.add_card(
        0, "amdgpu", {"power/runtime_status": "suspended", "hwmon/hwmon0/name": "amdgpu"}
    )
    for name in (
        "gpu_busy_percent",
        "gpu_metrics",
        "current_link_speed",
        "hwmon/hwmon0/temp1_input",
    ):
        os.mkfifo(device / name)
    (gpu,) = node.json("list")["gpus"]
    assert (gpu["health"], gpu["allocation"]) == ("ok", "unallocated")


def test_a_card_that_drives_a_display_is_not_left_alone(node, machine):
    files = {"power/control": "auto", "power/runtime_status": "active", "gpu_busy_percent": 0}
    files |= {"power/autosuspend_delay_ms": 50000}
    machine.add_card(0, "amdgpu", files)
    lit = machine.add_card(1, "amdgpu", files)
    fill(lit / "drm/card1/card1-DP-1", {"enabled": "enabled", "dpms": "On"})
    node.start(None)
    node.gpu_when(0, lambda gpu: gpu["suspended"])
    assert not node.gpus()[1]["suspended"]


def test_sleep_does_not_cure_a_gpu(node):
    node.start(laptop(node, "i915", 1, 0.5))
    node.sim("set", "memory_health_code=2")
    node.gpus_when_health_is("failed")
    node.sim("set", "load=0")
    assert node.gpu_when(0, lambda gpu: gpu["suspended"])["health"] == "failed"


def test_a_high_clock_keeps_a_gpu_whose_work_is_unseen_from_being_left_alone(node, machine):
    node.config.write_text("collect: {disable: [processes]}")
    for number, megahertz in enumerate([300, 2400]):
        files = {"power/control": "auto", "power/runtime_status": "active"}
        gt = f"drm/card{number}/gt/gt0"
        files |= {f"{gt}/rps_act_freq_mhz": megahertz, f"{gt}/rps_RP0_freq_mhz": 2400}
        machine.add_card(number, "i915", files | {"power/autosuspend_delay_ms": 50000})
    node.start(None)
    node.gpu_when(0, lambda gpu: gpu["suspended"])
    assert not node.gpus()[1]["suspended"]


def test_a_sleeping_xe_gpus_processes_are_listed_without_their_fdinfo(node, machine):
    machine.add_card(0, "xe", {"power/runtime_status": "suspended"})
    machine.open_client(50, 9, "", "card0", "systemd-logind")
    machine.open_client(200, 9, "", "card0", "gnome-shell")
    assert [process["pid"] for process in node.json("list")["gpus"][0]["processes"]] == [200]
