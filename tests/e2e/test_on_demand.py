"""Readers never reach the driver, with an agent or without one."""

import json
import subprocess

import pytest
from harness import PATIENCE, needs_root, until


def thirty_at_once(node, *arguments):
    command = [node.program, "list", "--json", *arguments]
    readers = [node.spawn(command, stdout=subprocess.PIPE) for _ in range(30)]
    return [json.loads(reader.communicate(timeout=PATIENCE)[0]) for reader in readers]


def test_thirty_callers_with_no_agent_initialise_nvml_once(node):
    answers = thirty_at_once(node, "--simulate", "h100")
    assert {(answer["source"], len(answer["gpus"])) for answer in answers} == {("on_demand", 8)}
    assert node.calls()["nvmlInit_v2"] == 1


def test_scrapes_and_lists_cause_no_driver_call(node):
    node.start(node.scenario("gpus: [{count: 8, values: {sm_active_ratio: 0}}]"), interval="1h")
    until(lambda: "sm_active_ratio" in node.gpus()[7]["metrics"])

    def calls():
        # The probe counts the GPUs and looks for Xids, whether or not anybody asks.
        return node.calls() | {"nvmlDeviceGetCount_v2": None, "nvmlEventSetWait_v2": None}

    before = until(lambda: (first := calls()) == calls() and first)
    assert {node.get("/metrics").status for _ in range(1000)} == {200}
    assert {answer["source"] for answer in thirty_at_once(node)} == {"agent"}
    assert calls() == before


def test_it_has_no_port_stores_nothing_and_leaves_by_itself(node):
    node.config.write_text("devices: {exclude: [0]}")
    assert len(node.json("--simulate", "h100")["gpus"]) == 7
    assert "serving" not in (node.runtime / "agent.log").read_text()
    until(lambda: node.calls().get("nvmlShutdown"))
    assert not (node.runtime / "agent.sock").exists()
    assert not (node.dir / "state").exists()


def test_a_slow_watch_keeps_it_alive(node):
    node.run("--simulate", "geforce", "watch", "--interval", "7s", "--count", "2")
    assert node.calls()["nvmlInit_v2"] == 1


def test_it_yields_to_a_real_agent_under_a_running_watch(node):
    command = [node.program, "--simulate", "geforce", "watch", "--json", "--interval", "100ms"]
    watch = node.spawn(command, stdout=subprocess.PIPE)
    assert json.loads(watch.stdout.readline())["source"] == "on_demand"
    node.start("geforce")
    until(lambda: json.loads(watch.stdout.readline())["source"] == "agent")


def test_it_never_answers_for_other_settings(node):
    assert len(node.json("--simulate", "h100")["gpus"]) == 8
    node.config.write_text("devices: {include: [0-2]}")
    assert len(node.json("--simulate", "h100")["gpus"]) == 3
    assert len(node.json("--simulate", "geforce")["gpus"]) == 1
    assert node.json()["simulated"] is False


def test_a_real_agent_is_not_passed_off_as_another_simulation(node):
    node.start("geforce")
    assert "is not simulating h100" in node.run("--simulate", "h100", status=1).stderr


def test_an_injected_fault_outlasts_it(node):
    node.run("--simulate", "old-driver")
    node.sim("fault", "lost", "--gpu", "0")
    node.run("agent", "--stop")
    assert [gpu["health"] for gpu in node.json("--simulate", "old-driver")["gpus"]] == [
        "lost",
        "ok",
    ]


def test_it_waits_for_gpus_that_take_seconds_to_start_up(node):
    scenario = node.scenario("latency: {nvmlDeviceGetHandleByIndex: 4s}\ngpus: [{count: 2}]")
    assert [gpu["health"] for gpu in node.json("--simulate", scenario)["gpus"]] == ["ok", "ok"]


def test_a_flag_that_the_running_agent_overrules_is_warned_about(node):
    node.start("geforce")
    other = node.write("other.yaml", "devices: {exclude: [0]}")
    assert (
        f"config is {node.config}, so {other} has no effect" in node.run("--config", other).stderr
    )
    assert "a program is using the simulation" in node.run("sim", "start", "h100", status=1).stderr


@needs_root
def test_a_simulation_in_use_is_left_alone_on_a_containers_overlayfs(node):
    layers = node.dir / "layers"
    layers.mkdir()
    script = """cd "$0" && mount -t tmpfs tmpfs . && cd "$0" && mkdir lower upper work top
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay top || exit 77
        export GPUWARD_SIM_DIR=$0/top
        "$1" agent --background --simulate geforce && "$1" list && "$1" sim start h100"""
    node.wrapper = ["unshare", "--mount", "sh", "-c", script, layers]
    done = node.run(status=None)
    if done.returncode == 77:
        pytest.skip("there is no overlayfs")
    assert "a program is using the simulation" in done.stderr


def test_the_same_config_under_another_name_is_not_warned_about(node):
    node.run("--simulate", "geforce")
    assert node.run("--simulate", "geforce", "--config", node.write("copy.yaml", "")).stderr == ""
