"""What the commands print."""

import contextlib
import csv
import json
import os
import pty
import re
import signal
import subprocess
import termios

import pytest
from harness import PATIENCE, ROOT, until

HOSTILE = b'a"b\\\n\x1b[2J\xc2\x9b\xff,=x'
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def on_terminal(node, *arguments, rows=24, columns=80, env=None):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (rows, columns))
    node.spawn([node.program, *arguments], stdout=theirs, env=env)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def test_the_bare_command_shows_gpus_instances_and_processes(node):
    screen = node.run("--simulate", "a100-mig").stdout
    assert re.search(r"^  1  A100-SXM4-80GB +ok +shared +\d+% +54.0/80.0 GiB", screen, re.M)
    assert re.search(r"MIG 2 3g.40gb +shared +- +31.0/39.8 GiB", screen)
    assert re.search(r"^0 MIG 2 +5000001 .* 31.0 GiB  python$", screen, re.M)
    assert "\x1b" not in screen


@pytest.mark.parametrize(("rows", "columns"), [(24, 80), (16, 40), (30, 200)])
def test_it_fits_the_terminal(node, rows, columns):
    instances = ", ".join(["{profile: 1g.10gb}"] * 7)
    processes = ", ".join(["{mig_slot: 0}"] * 9)
    scenario = node.scenario(f"gpus: [{{count: 8, mig: [{instances}], processes: [{processes}]}}]")
    size = {"rows": rows, "columns": columns, "env": {"NO_COLOR": "1"}}
    screen = on_terminal(node, "--simulate", scenario, **size)
    lines = screen.splitlines()
    assert len(lines) < rows
    assert max(map(len, lines)) <= columns
    assert "more processes" in screen
    assert on_terminal(node, "--simulate", scenario, "list", "--all", **size).count("python") == 72


def test_a_terminal_too_short_for_the_gpus_keeps_the_sick_ones_and_counts_the_rest(node):
    scenario = node.scenario("gpus: [{count: 7}, {fault: lost}]")
    lines = on_terminal(node, "--simulate", scenario, rows=8, columns=120).splitlines()
    assert len(lines) < 8
    assert "lost" in lines[-2]
    assert "4 more GPUs" in lines[-1]


def test_a_terminal_gets_colour_unless_no_color_is_set(node):
    assert "\x1b[32mok" in on_terminal(node, "--simulate", "geforce")
    assert "\x1b" not in on_terminal(node, "--simulate", "geforce", env={"NO_COLOR": "1"})


def test_settings_go_before_or_after_the_command(node):
    assert node.json("--simulate=geforce", "list", "--node-name", "after")["node"] == "after"
    assert node.json("--node-name", "before", "list", "--simulate", "geforce")["node"] == "before"
    node.run("--node-name", "early", "agent", "--background", "--simulate", "geforce")
    assert node.json()["node"] == "early"
    node.run("--gpu", "0", "sim", "fault", "lost")
    assert node.json("sim", "status")["gpus"][0]["fault"] == "lost"


def test_bad_usage_exits_2_and_a_gpu_that_is_not_there_exits_1(node):
    node.env["GPUWARD_SIMULATE"] = "h100"
    for arguments in (
        ["lst"],
        ["--runtime-dir=", "list"],
        ["watch", "--csv", "--json"],
        ["--gpu", "x"],
        ["watch", "--format", "xml"],
        ["explain", "nope"],
        ["agent", "--lisen"],
        ["sim", "falt"],
        ["watch", "--count", "0"],
    ):
        done = node.run(*arguments, status=2)
        assert (done.stdout, done.stderr[:9]) == ("", "gpuward: ")
    assert 'no GPU matches "8"' in node.run("--gpu", "8", status=1).stderr


def test_gpu_selects_and_visible_means_the_callers_own(node):
    node.start("h100")
    uuid = node.gpus()[5]["uuid"]

    def indices(selectors, **env):
        return [gpu["index"] for gpu in node.json("--gpu", selectors, "list", env=env)["gpus"]]

    assert indices("00000000:3B:00.0,6-7") == [1, 6, 7]
    assert indices("visible", CUDA_VISIBLE_DEVICES=uuid) == [5]
    assert indices("visible", CUDA_VISIBLE_DEVICES="2") == [2]
    assert indices("visible", CUDA_VISIBLE_DEVICES="") == []
    in_job = {"CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_ID": "1"}
    assert "cannot tell which" in node.run("--gpu", "visible", env=in_job, status=1).stderr


def test_watch_gives_csv_with_empty_cells_for_what_is_missing(node):
    metrics = "memory_total_bytes,fan_speed_ratio"
    text = node.run(
        "--simulate",
        "h100-mig",
        "watch",
        "--csv",
        "--metrics",
        metrics,
        "--count",
        "2",
        "--interval",
        "200ms",
    ).stdout
    rows = list(csv.DictReader(text.splitlines()))
    assert len(rows) == 10
    assert (rows[0]["memory_total_bytes"], rows[0]["fan_speed_ratio"]) == (str(81559 << 20), "")
    assert (rows[1]["name"], rows[1]["partition_uuid"][:4]) == ("3g.40gb", "MIG-")


def test_watch_gives_json_lines_that_move_and_ends_with_its_reader(node):
    node.start("geforce")
    watch = node.spawn(
        [node.program, "watch", "--json", "--interval", "100ms"], stdout=subprocess.PIPE
    )

    def energy():
        return json.loads(watch.stdout.readline())["gpus"][0]["metrics"]["energy_joules"]

    first = energy()
    until(lambda: energy() > first)
    watch.stdout.close()
    assert watch.wait(PATIENCE) == -signal.SIGPIPE


def test_watch_redraws_a_terminal_in_place(node):
    shown = on_terminal(node, "--simulate", "geforce", "watch", "--count", "2", "--interval", "0.1")
    assert shown.count("\x1b[H") == shown.count("blender") == 2


def test_topology_is_a_matrix(node):
    text = node.run("--simulate", "old-driver", "topology").stdout
    assert re.search(r"^GPU 0 +X +NODE +0 +0-47 +0001:3d:00.0$", text, re.M)
    assert re.search(r"^GPU 1 +NV2 +X$", text, re.M)


def test_explain_says_how_a_metric_is_measured_and_why_it_is_missing_here(node):
    node.config.write_text("collect: {disable: [fans]}")

    def explained(topic):
        return " ".join(node.run("--simulate", "a100-mig", "explain", topic).stdout.split())

    utilization = explained("DCGM_FI_DEV_GPU_UTIL")
    assert "nvmlDeviceGetUtilizationRates" in utilization
    assert "is enough for a reading of 1" in utilization
    assert "GPU 0 missing (not_supported): The driver does not report this metric" in utilization
    assert "fans under collect.disable" in explained("fan")
    cores = explained("per-core")
    assert "No vendor exposes the state of single cores" in cores
    assert "gpuward_sm_active_ratio" in cores


@pytest.mark.parametrize(
    ("name", "keys", "note"),
    [
        ("hw_temperature_celsius", ["temperature_celsius", "memory_temperature_celsius"], None),
        ("gpu_used_vram", ["memory_used_bytes"], None),
        ("AMD_GPU_CLOCK", ["core_clock_hertz", "memory_clock_hertz"], None),
        ("hw.gpu.memory.limit", ["memory_total_bytes"], None),
        ("amd_pcie_speed", ["pcie_generation"], "The PCIe link's current speed, in GT/s."),
        ("hw_gpu_info", [], "Always 1. The labels describe the GPU."),
    ],
)
def test_explain_knows_the_names_of_other_systems(node, name, keys, note):
    explained = node.json("--simulate", "radeon", "explain", name)
    assert [metric["key"] for metric in explained["metrics"]] == keys
    assert explained["note"] == note


def test_watch_takes_no_name_that_stands_for_several_metrics(node):
    refused = node.run("--simulate", "max", "watch", "--metrics", "hw_errors_total", status=2)
    assert "there is no metric" in refused.stderr


def test_the_reference_page_is_what_the_catalogue_gives(node):
    assert node.run("explain", "--markdown").stdout == (ROOT / "docs/metrics.md").read_text()


def test_doctor_gives_each_fault_of_the_machine_with_a_cure(node):
    for address, driver in [("01", "nouveau"), ("02", None), ("03", "nvidia"), ("04", "vfio-pci")]:
        device = node.write(
            f"root/sys/bus/pci/devices/0000:{address}:00.0/class", "0x030200\n"
        ).parent
        (device / "vendor").write_text("0x10de\n")
        if driver:
            (device / "driver").symlink_to(f"../../drivers/{driver}")
    checks = node.json("doctor", "--sysroot", node.dir / "root", status=1)["checks"]
    assert [c["code"] for c in checks if c["verdict"] == "fault" and c["cure"]] == [
        "driver_absent",
        "wrong_kernel_driver",
        "no_kernel_driver",
        "no_device_files",
    ]
    assert "passed_through" in [check["code"] for check in checks]


def test_doctor_passes_a_sound_node_and_reports_a_bad_config(node):
    assert "8 of 8 GPUs are ok" in node.run("--simulate", "h100", "doctor").stdout
    node.config.write_text("device: {}")
    assert f'fault  {node.config}:1: unknown key "device"' in node.run("doctor", status=1).stdout


def test_config_check_shows_what_the_file_means_for_this_node(node):
    other = node.write("other.yaml", "interval: 2 s\nnodes: [{name: gpu01, privacy: own}]")
    settings = node.json("config", "check", other)["settings"]
    assert (settings["interval"], settings["privacy"]) == ("2s", "own")
    assert "No such file" in node.run("config", "check", node.dir / "none", status=2).stderr


def test_simulated_output_is_labelled_even_without_the_flag(node):
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.env["GPUWARD_NVML_LIBRARY"] = str(node.dir / "sim/lib/libnvidia-ml.so.1")
    node.config.write_text("metrics: {dialects: [dcgm]}")
    node.sim("start", "geforce")
    node.start(None)
    for command in (["list"], ["watch", "--count", "1"], ["topology"], ["explain"], ["doctor"]):
        assert "SIMULATED: geforce" in node.run(*command).stdout
        assert node.json(*command)["simulated"] is True
    assert ",gpu01,true," in node.run("watch", "--csv", "--count", "1").stdout
    found = node.metrics()
    assert found["gpuward_simulated"] == [({}, 1)]
    assert found["gpuward_gpu_info"][0][0]["simulated"] == "true"
    assert found["DCGM_FI_DEV_GPU_TEMP"][0][0]["simulated"] == "true"


def test_hostile_names_stay_text_everywhere(node):
    node.config.write_text("metrics: {dialects: [dcgm]}")
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.sim("start", "geforce")
    node.sim("set", b"name=" + b"=" + HOSTILE)
    node.sim("add-process", "--name", HOSTILE)
    node.start("geforce", "--node-name", HOSTILE)

    text = HOSTILE.decode(errors="replace")
    seen = node.json()
    gpu = seen["gpus"][0]
    assert (seen["node"], gpu["name"], gpu["processes"][-1]["name"]) == (text, "=" + text, text)
    table = node.run("watch", "--csv", "--count", "1").stdout
    (row,) = csv.DictReader(table.splitlines())
    assert row["name"].startswith("'=a\"b")
    for output in (
        node.run().stdout,
        node.run("--json").stdout,
        node.run("topology").stdout,
        table,
        node.get("/metrics").body.decode(),
    ):
        assert not CONTROLS.search(output)
    assert len(node.metrics()["gpuward_gpu_info"]) == 1
