"""What the server shows of its nodes: how they differ, which GPUs are free, and who holds them."""

import json
import os
import pwd

import pytest
from harness import until
from test_openapi import Description, request_on_socket

ME = pwd.getpwuid(os.geteuid()).pw_name
POD_UID = "11111111-2222-3333-4444-555555555555"
SOUND = {
    "power_limit_watts": 700,
    "ecc_enabled": 1,
    "active_links": 18,
    "pcie_generation": 1,
    "pcie_max_generation": 5,
    "pcie_lanes": 16,
    "pcie_max_lanes": 16,
}


def h100s(name, *changes, driver="590.48.01"):
    """A scenario with two idle GPUs that have UUIDs of their own. `changes` has values for each."""
    values = [*changes, {}, {}][:2]
    gpus = [{"uuid": f"GPU-{name}-{i}", "values": SOUND | own} for i, own in enumerate(values)]
    every = {"name": "NVIDIA H100 80GB HBM3"}
    return json.dumps({"driver_version": driver, "every_gpu": every, "gpus": gpus})


@pytest.fixture
def server(fleet):
    return fleet.add_server()


def differences(document):
    return [
        (one["hosts"], one["gpus"], one["property"], one["value"], one["usual"])
        for group in document["groups"]
        for one in group["differences"]
    ]


def not_compared(document):
    return [
        (one["hosts"], one["gpus"], one["reason"])
        for group in document["groups"]
        for one in group["not_compared"]
    ]


def holders(document):
    """Leaves out the labels, which the pages' tests compare with the commands."""
    return [
        gpu["holders"]
        and [{key: each[key] for key in each.keys() - {"label"}} for each in gpu["holders"]]
        for gpu in document["gpus"]
    ]


def holder(kind, **fields):
    empty = {"id": None, "account": None, "namespace": None, "user": None, "claimed": False}
    return {"kind": kind} | empty | fields


def test_diff_shows_the_odd_nodes_and_gpus_and_says_what_it_could_not_compare(fleet, server):
    fleet.add_node("gpu01", h100s("a"))
    second = fleet.add_node("gpu02", h100s("b", {"pcie_lanes": 1}))
    sound = server.run("nodes", "diff").stdout
    assert "2 nodes with 2 x H100 80GB HBM3: gpu[01-02]" in sound
    assert "gpu02, GPU 0: PCIe width not compared" in sound
    assert "found no differences" in sound

    odd = {"vbios_revision": 2, "active_links": 17, "pcie_max_generation": 4}
    third = fleet.add_node("gpu03", h100s("c", {"ecc_enabled": 0}, odd, driver="570.86.15"))
    server.run("set", "--node=gpu01", "--gpu=1", "--power-limit=500W")
    until(lambda: server.nodes()["gpu01"]["gpus"][1]["metrics"]["power_limit_watts"] == 500)
    usual, own = (gpu["attributes"]["vbios_version"] for gpu in third.json()["gpus"])
    document = server.json("nodes", "diff", status=3)
    assert differences(document) == [
        ("gpu03", None, "driver_version", "570.86.15", "590.48.01"),
        ("gpu03", [1], "vbios_version", own, usual),
        ("gpu03", [0], "ecc_mode", "off", "on"),
        ("gpu01", [1], "power_limit", "500 W", "700 W"),
        ("gpu03", [1], "links_up", "17", "18"),
        ("gpu03", [1], "pcie_max_generation", "Gen4", "Gen5"),
    ]
    assert not_compared(document) == [("gpu02", [0], "idle_link")]
    assert server.request("GET", "/v1/differences", server.token("viewer")).json == document
    Description(server.request("GET", "/openapi.json").json).validate("Differences", document)
    text = server.run("nodes", "diff", status=3).stdout
    assert "gpu01, GPU 1: power limit 500 W, usually 700 W" in text

    gpu = server.nodes()["gpu03"]["gpus"][1]
    assert (gpu["driver_version"], gpu["vbios_version"], gpu["links_up"]) == ("570.86.15", own, 17)
    assert gpu["serial"] == third.json()["gpus"][1]["attributes"]["serial"]
    assert (gpu["metrics"]["pcie_max_generation"], gpu["metrics"]["pcie_lanes"]) == (4, 16)

    second.sim("set", "--gpu=0", "load=1")
    narrow = ("gpu02", [0], "pcie_lanes", "x1", "x16")
    until(lambda: narrow in differences(server.json("nodes", "diff", status=3)))

    third.stop()
    server.await_state("gpu03", "down")
    document = server.json("nodes", "diff", "--node=gpu[02-03]")
    assert not_compared(document) == [("gpu03", None, "not_connected"), ("gpu02", None, "no_peer")]


def test_diff_refuses_nodes_that_the_fleet_lacks(server):
    assert "No nodes could be compared" in server.run("nodes", "diff").stdout
    server.run("nodes", "declare", "gpu[01-02]", "--gpus=8")
    assert not_compared(server.json("nodes", "diff")) == [("gpu[01-02]", None, "not_connected")]
    assert '"gpu03"' in server.run("nodes", "diff", "--node=gpu[01-03]", status=1).stderr
    assert "no node matches" in server.run("nodes", "diff", "--node=cpu*", status=1).stderr
    assert "not closed" in server.run("nodes", "diff", "--node=gpu[1", status=2).stderr


def test_only_free_gpus_of_the_model_count(fleet, server):
    busy = "{name: NVIDIA H100, processes: [{name: train}]}"
    radeons = "{count: 2, kernel_driver: amdgpu, name: Radeon RX 7800 XT}"
    fleet.add_node("gpu01", f"gpus: [{busy}, {{name: NVIDIA H100}}, {radeons}]")
    until(lambda: server.nodes()["gpu01"]["free_gpus"] == 3)
    assert not server.nodes("--model=h100", "--free=2")
    assert server.nodes("--model=h100", "--free=1")["gpu01"]["free_gpus"] == 1
    assert server.nodes("--model=radeon", "--free=2")
    server.run("nodes", "drain", "gpu01")
    assert not server.nodes("--model=radeon", "--free=1")


def test_a_uuid_on_two_nodes_is_flagged_unless_the_card_has_moved(fleet, server):
    # The UUID of an Intel card is made from its slot, and so is the same on both nodes.
    scenario = "gpus: [{uuid: GPU-twice}, {kernel_driver: i915}]"
    first, second = (fleet.add_node(name, scenario) for name in ("gpu01", "gpu02"))
    assert first.json()["gpus"][1]["uuid"] == second.json()["gpus"][1]["uuid"]
    flag = [{"uuid": "GPU-twice", "other_node": "gpu02"}]
    assert server.nodes("--node=gpu01")["gpu01"]["duplicate_uuids"] == flag
    assert server.request("GET", "/v1/nodes/gpu01").json["nodes"][0]["duplicate_uuids"] == flag
    assert "UUID with gpu01" in server.run("nodes").stdout
    assert (
        "gpu[01-02] report the same GPU UUID: GPU-twice\n"
        in server.run("nodes", "diff", "--node=gpu01", status=3).stdout
    )

    def flagged():
        return [name for name, node in server.nodes().items() if node["duplicate_uuids"]]

    second.stop()
    server.await_state("gpu02", "down")
    assert not flagged()
    second.restart()
    until(lambda: flagged() == ["gpu01", "gpu02"])
    first.sim("fault", "lost", "--gpu=0")
    until(lambda: server.nodes()["gpu01"]["health"] == "lost")
    assert not flagged()
    assert not server.json("nodes", "diff")["duplicate_uuids"]


def test_a_viewer_sees_the_holders_and_only_an_operator_sees_their_users(fleet, server):
    node = fleet.add_node("gpu01", "gpus: [{count: 4}]")
    job = "/internal/start-job?kind=slurm&id=42&gpu=0&uid=4321&user=lovelace"
    assert request_on_socket(node, "POST", job)[0].status == 200
    node.sim("add-process", "--gpu=1", "--cgroup", f"/kubepods/pod{POD_UID}/{'a' * 64}")
    node.sim("add-process", "--gpu=2", "--name=secret-program")
    node.run("job", "start", "only-measures", "--gpu=3")
    named = [
        [holder("slurm", id="42", user="lovelace", claimed=True)],
        [holder("pod", id=POD_UID)],
        [holder("user", user=ME)],
        [],
    ]
    until(lambda: holders(server.nodes()["gpu01"]) == named)
    nameless = [[one | {"user": None} for one in gpu] for gpu in named]
    description = Description(server.request("GET", "/openapi.json").json)

    for role, expected in (("operator", named), ("viewer", nameless)):
        token = server.token(role)
        env = {"GPUWARD_TOKEN": token}
        live = server.request("GET", "/v1/nodes/gpu01/gpus", token).json
        description.validate("Gpus", live)
        for document in (
            live,
            server.json("nodes", env=env)["nodes"][0],
            server.json("list", "--node=gpu01", env=env)["nodes"][0],
            server.request("GET", "/v1/nodes", token, gpus="true").json["nodes"][0],
            server.request("GET", "/v1/nodes/gpu01", token).json["nodes"][0],
        ):
            assert holders(document) == expected
        text = server.run("list", "--node=gpu01", env=env).stdout
        assert "slurm 42" in text
        assert ("lovelace" in text) == (role == "operator")

        records = everything_in_binary(server, token)
        assert (b"lovelace" in records) == (role == "operator")
        assert b"secret-program" not in records

    node.stop()
    assert holders(server.await_state("gpu01", "down")) == [None] * 4


def everything_in_binary(server, token):
    """The bodies of all routes that describe nodes, as gpuward's own programs ask for them."""
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.gpuward.records"}
    of_node = [f"nodes/gpu01{part}" for part in ("", "/gpus", "/health", "/topology", "/events")]
    link, bodies = server.connect(), b""
    for route in ("nodes?gpus=true", "map", "differences", *of_node):
        link.request("GET", f"/v1/{route}", headers=headers)
        response = link.getresponse()
        assert response.status == 200, route
        bodies += response.read()
    link.close()
    return bodies


def test_a_private_node_sends_user_names_only_if_its_config_allows_it(fleet):
    """Reports are rare here, so this also shows that `list` does not wait for the next one."""
    server = fleet.add_server(interval="10m")
    node = fleet.add_node("gpu01")

    def users():
        (document,) = server.json("list", "--node=gpu01", "--gpu=2")["nodes"]
        return [one["user"] for one in holders(document)[0]]

    until(lambda: users() == [ME])
    node.reload("privacy: own")
    assert users() == [None]
    node.reload("privacy: own\nfleet: {send_user_names: true}")
    assert users() == [ME]
    node.reload("fleet: {send_user_names: false}")
    assert users() == [None]
