"""What a command has set is not undone by a restart of the agent."""

import shutil

import pytest
from fleet import NODE, each
from harness import ROOT, children_of, until

SAMPLE_BOOT = "00000000-1111-2222-3333-444444444444"


@pytest.fixture
def agent(node):
    node.start_lasting(NODE)
    return node


def restart(node):
    node.kill()
    node.restart()


def assert_detached(node, uuids):
    assert [(g["index"], g["uuid"]) for g in node.gpus()] == list(enumerate(uuids))
    assert [node.codes(position) for position in range(len(uuids))] == [["detached"]] * len(uuids)
    assert children_of(node.agent.pid) == []


def test_detach_outlasts_kills_and_a_lost_runtime_directory_until_attach(agent):
    uuids = each(agent, "uuid")
    agent.run("detach")
    calls = agent.calls()
    restart(agent)
    assert_detached(agent, uuids)
    agent.stop()
    shutil.rmtree(agent.runtime)
    agent.restart()
    agent.reload("interval: 300ms")
    assert_detached(agent, uuids)
    assert agent.calls() == calls
    assert {event["code"] for event in agent.events()} == {"detached"}

    assert agent.json("attach")["outcome"] == "done"
    agent.gpus_when_health_is("ok", "ok", "ok")
    restart(agent)
    assert each(agent, "health") == ["ok"] * 3


def test_a_reboot_ends_a_detach(agent):
    agent.run("detach")
    agent.stop()
    agent.reboot()
    agent.restart()
    assert each(agent, "health") == ["ok"] * 3


def test_every_vendor_stays_detached_and_a_filter_keeps_its_cards(node):
    node.config.write_text("devices: {exclude: [0]}")
    node.start_lasting(node.sim("show", "mixed"))
    before = [(gpu["index"], gpu["uuid"]) for gpu in node.gpus()]
    assert set(each(node, "vendor")) >= {"amd", "intel"}
    node.run("detach")
    restart(node)
    assert [(gpu["index"], gpu["uuid"]) for gpu in node.gpus()] == before
    assert all("detached" in node.codes(position) for position in range(len(before)))
    assert children_of(node.agent.pid) == []


def test_a_detach_of_one_built_in_scenario_leaves_another_alone(node):
    node.start_ready("mixed")
    node.run("detach")
    node.stop()
    node.start_ready("geforce")
    assert [gpu["health"] for gpu in node.gpus()] == ["ok"]


def test_a_command_that_finds_no_agent_does_not_open_a_detached_driver(agent):
    agent.run("detach")
    agent.stop()
    calls = agent.calls()
    listed = agent.json("--simulate", agent.dir / "scenario.yaml")
    assert [gpu["reasons"][0]["code"] for gpu in listed["gpus"]] == ["detached"] * 3
    assert agent.calls() == calls


def test_a_detach_that_cannot_be_stored_is_not_made(agent):
    (agent.dir / "state/detached-simulated.new").mkdir(parents=True)
    assert "a restart of the agent would undo it" in agent.json("detach", status=1)["message"]
    assert each(agent, "health") == ["ok"] * 3


def test_a_damaged_record_keeps_the_drivers_closed_until_attach(node):
    node.write("state/detached-simulated", "damaged")
    node.start_lasting(NODE)
    assert "detached-simulated is damaged" in node.log.read_text()
    assert node.calls() == {}
    node.run("attach")
    node.gpus_when_health_is("ok", "ok", "ok")


def test_detach_refuses_while_a_job_runs_unless_forced(fleet):
    server = fleet.add_server()
    node = fleet.add_node("gpu01")
    node.run("job", "start", "secret-name", "--gpu=0")
    refused = node.json("detach", status=1)
    assert (refused["code"], "--force" in refused["hint"]) == ("gpu_in_use", True)
    assert "secret-name" not in str(refused)
    route = "/v1/nodes/gpu01/commands"
    assert server.request("POST", route, detach="true").json["code"] == "gpu_in_use"
    assert node.json("sim", "status")["nvml_held"]

    for force in (
        lambda: node.run("detach", "--force"),
        lambda: server.run("detach", "--node=gpu01", "--force"),
        lambda: server.request("POST", route, detach="true", force="true"),
    ):
        force()
        assert not node.json("sim", "status")["nvml_held"]
        assert node.json("detach")["outcome"] == "unchanged"
        node.run("attach")
    node.run("job", "stop", "secret-name")
    assert node.json("detach")["outcome"] == "done"


def config_commands(node):
    return [entry["who"] for entry in node.json("audit")["commands"]].count("config")


def test_a_setting_made_over_the_config_outlasts_a_restart_but_no_reset(node):
    node.config.write_text("control: {settings: [{gpus: all, power_limit: 300W}]}")
    node.start_lasting(NODE)
    until(lambda: each(node, "power_limit_watts") == [300] * 3)
    node.run("set", "--gpu=0-1", "--power-limit=200")
    node.stop()
    node.sim("reset", "--gpu=1")
    node.restart()
    until(lambda: each(node, "power_limit_watts")[1] == 300)
    node.await_rounds(3)
    assert (each(node, "power_limit_watts"), config_commands(node)) == ([200, 300, 300], 4)
    assert node.codes(0) == ["settings_drift"]


def test_a_loss_that_was_accepted_while_the_server_was_away_stays_accepted(fleet):
    server = fleet.add_server()
    node = fleet.add_node("gpu01")
    server.stop()
    node.sim("fault", "vanish", "--gpu=1")
    until(lambda: each(node, "index") == [0, 1, None])
    node.run("health", "accept")
    restart(node)
    server.launch(*server.flags)
    assert server.await_state("gpu01", "up")["expected_gpus"] == 2
    assert each(node, "index") == [0, 1]


def start_with_sample(node, name, stored_as):
    node.start_lasting(NODE)
    # With a lower count than a sample's, the GPU would have been reset since.
    node.gpu_when(0, lambda gpu: gpu["metrics"]["energy_joules"] > 20)
    node.stop()
    node.write("sim/proc/sys/kernel/random/boot_id", SAMPLE_BOOT)
    shutil.copy(ROOT / "tests/samples" / name, node.dir / "state" / stored_as)


def test_a_detach_record_of_version_1_is_read_whole(node):
    start_with_sample(node, "detached-v1.bin", "detached-simulated")
    node.restart()
    assert each(node, "name") == ["NVIDIA A100-SXM4-80GB"] * 3
    assert_detached(node, [node.simulated(position)["uuid"] for position in range(3)])
    assert node.json()["drivers"][0]["version"] == "590.48.01"


def test_overrides_of_version_1_are_read_whole(node):
    """GPU 0 was set to 400 W over the config's 300 W."""
    start_with_sample(node, "overrides-v1.bin", "overrides-simulated")
    node.config.write_text("control: {settings: [{gpus: all, power_limit: 300W}]}")
    node.restart()
    until(lambda: each(node, "power_limit_watts")[1:] == [300, 300] and node.codes(0))
    assert (each(node, "power_limit_watts")[0], config_commands(node)) == (400, 2)
