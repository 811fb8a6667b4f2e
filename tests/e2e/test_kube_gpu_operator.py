"""The agent closes NVIDIA's driver while the GPU Operator's labels pause its own components."""

import pytest
from fleet import NODE
from harness import until

COMPONENTS = ["device-plugin", "gpu-feature-discovery", "dcgm-exporter", "dcgm"]
UPGRADE, MIG = "paused-for-driver-upgrade", "paused-for-mig-change"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"


def deploy(value, components=COMPONENTS):
    return {f"nvidia.com/gpu.deploy.{name}": value for name in components}


def label(api, labels, name="gpu01"):
    api.put("nodes", {"metadata": {"name": name, "labels": deploy("true") | labels}})


def held(node):
    return node.json("sim", "status")["nvml_held"]


def operators_commands(node):
    commands = [c for c in node.json("audit")["commands"] if c["who"] == "gpu-operator"]
    return [(c["orders"][0]["action"], c["orders"][0]["value"], c["outcome"]) for c in commands]


def await_commands(node, count):
    def closed():
        commands = operators_commands(node)
        return len(commands) >= count and commands[-1][2] != "unknown" and commands

    return until(closed)


@pytest.fixture
def running(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    label(api, {})
    node.start_lasting(NODE)
    kubelet.run()


def test_each_way_of_pausing_closes_the_driver_until_it_ends(running, node, api):
    node.run("job", "start", "train", "--gpu=0")  # The Operator would not wait for it either.
    plugin = "nvidia.com/gpu.deploy.device-plugin"
    cases = [
        (deploy(UPGRADE), f"{plugin}={UPGRADE}"),
        (deploy(MIG), f"{plugin}={MIG}"),
        (deploy(f"mine_{UPGRADE}"), f"{plugin}=mine_{UPGRADE}"),
        (deploy("false") | deploy(MIG, ["client"]), f"nvidia.com/gpu.deploy.client={MIG}"),
        ({UPGRADE_STATE: "pod-restart-required"}, f"{UPGRADE_STATE}=pod-restart-required"),
    ]
    for turn, (labels, cause) in enumerate(cases):
        label(api, labels)
        assert await_commands(node, 2 * turn + 1)[-1] == ("detach", cause, "done")
        assert not held(node)
        # None of these is a pause of this node.
        label(api, deploy(UPGRADE), "gpu02")
        stale = deploy(MIG, ["nvsm"]) | deploy("false", ["dcgm"])
        label(api, stale | {UPGRADE_STATE: "validation-required"})
        assert await_commands(node, 2 * turn + 2)[-1] == ("attach", None, "done")
        node.gpus_when_health_is("ok", "ok", "ok")


def test_a_pause_outlasts_restarts_and_its_end_is_not_missed(running, node, kubelet, api):
    label(api, deploy(UPGRADE))
    await_commands(node, 1)
    calls = node.calls()
    kubelet.end()
    node.kill()
    node.restart()
    assert (node.codes(), node.calls()) == (["detached"], calls)
    label(api, {})
    kubelet.run()
    node.gpus_when_health_is("ok", "ok", "ok")
    until(lambda: list(kubelet.offered()["nvidia.com/gpu"].values()) == [True] * 3)


def test_neither_a_person_nor_the_operator_lifts_the_others_detach(running, node, api):
    for count, steps in [(2, ["detach", "pause"]), (4, ["pause", "detach"])]:
        for step in steps:
            if step == "detach":
                node.run("detach")
            else:
                label(api, deploy(MIG))
                await_commands(node, count - 1)
        label(api, {})
        assert await_commands(node, count)[-1] == ("attach", None, "unchanged")
        assert (held(node), node.codes()) == (False, ["detached"])
        node.run("attach")
        assert held(node)

    label(api, deploy(MIG))
    await_commands(node, 5)
    assert f"device-plugin={MIG}" in node.run("attach").stdout
    assert not held(node)


def test_other_vendors_gpus_go_on_and_a_pause_from_before_the_start_counts(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    label(api, deploy(UPGRADE))
    kubelet.spawn()
    node.start_lasting(node.sim("show", "mixed"))
    await_commands(node, 1)
    detached = {g["vendor"] for i, g in enumerate(node.gpus()) if "detached" in node.codes(i)}
    assert (detached, held(node)) == ({"nvidia"}, False)


def test_the_end_of_a_pause_leaves_another_vendors_setting_alone(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    label(api, {})
    node.config.write_text("control: {settings: [{gpus: all, power_limit: 300W}]}")
    node.start_lasting(
        "every_gpu: {values: {power_limit_watts: 400}}\ngpus: [{}, {kernel_driver: amdgpu}]"
    )
    kubelet.run()

    def limits():
        return [gpu["metrics"].get("power_limit_watts") for gpu in node.gpus()]

    until(lambda: limits() == [300, 300])
    node.run("set", "--gpu=all", "--power-limit=350")
    until(lambda: limits() == [350, 350])
    label(api, deploy(UPGRADE))
    await_commands(node, 1)
    label(api, {})
    await_commands(node, 2)
    until(lambda: limits()[0] == 300)
    node.await_rounds(3)
    assert limits() == [300, 350]


def test_a_node_that_cannot_be_watched_is_a_warning(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    api.refusals = {"nodes?fieldSelector": 403}
    node.start_lasting(NODE)
    kubelet.run()
    until(lambda: "GPU Operator's pauses: not today" in str(kubelet.status()["warnings"]))
    assert held(node)
