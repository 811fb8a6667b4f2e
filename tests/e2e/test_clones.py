"""Two hosts with one enrolment, as when a node's disk image is copied."""

import shutil

import pytest
from fleet import NODE, await_each, each
from harness import needs_root, until

OTHER_GPUS = NODE.replace(
    NODE.splitlines()[-1],
    f"gpus: [{', '.join(f'{{uuid: GPU-c10e0000-0000-0000-0000-00000000000{n}}}' for n in (1, 2))}]",
)
SETTER = "nvmlDeviceSetPowerManagementLimit"
CHANGE = ["set", "--node=gpu01", "--gpu=0", "--power-limit=300"]


def copy_of(fleet, node, name, scenario=OTHER_GPUS, product_uuid=None):
    clone = fleet.new_node(name)
    (clone.dir / "state").mkdir()
    shutil.copy(node.dir / "state/enrolment", clone.dir / "state")
    if product_uuid:
        clone.write("root/sys/class/dmi/id/product_uuid", product_uuid)
    clone.start_lasting(scenario, wait=False, wrapper=clone.wrapper)
    return clone


def connections(node):
    return node.log.read_text().count("connected to the fleet")


def await_refusal(server, clone):
    """Gives the node as the server lists it."""
    until(lambda: connections(clone) or "has the enrolment of gpu01" in clone.log.read_text())
    assert connections(clone) == 0
    return until(lambda: (listed := server.nodes()["gpu01"])["refused_hosts"] and listed)


@pytest.mark.parametrize(
    ("name", "scenario"),
    [("copy", OTHER_GPUS), ("gpu01", OTHER_GPUS), ("gpu01", NODE)],
    ids=["renamed", "same name", "alike in everything"],
)
def test_the_second_host_is_refused_and_named_and_gets_no_command(fleet, name, scenario):
    server = fleet.add_server()
    node = fleet.add_node("gpu01")
    clone = copy_of(fleet, node, name, scenario)
    listed = await_refusal(server, clone)
    (refused,) = listed["refused_hosts"]
    assert (listed["state"], listed["host"], listed["address"]) == ("up", "gpu01", "127.0.0.1")
    assert (refused["host"], refused["address"]) == (name, "127.0.0.1")
    assert refused["gpus"] == each(clone, "uuid")
    text = " ".join(server.run("nodes").stdout.split())
    assert f"gpu01 is gpu01 at 127.0.0.1. Refused: {name} at 127.0.0.1" in text
    server.run(*CHANGE)
    await_each(node, "power_limit_watts", [300, 400, 400])
    assert connections(node) == 1

    # It stays out while the node is away, also for a server that has started afresh.
    node.stop()
    server.await_state("gpu01", "down")
    server.stop()
    server.launch(*server.flags)
    until(lambda: "has the enrolment of gpu01" in server.log.read_text() or connections(clone))
    assert server.json(*CHANGE, status=1)["errors"][0]["code"] == "node_down"
    node.restart()
    listed = server.await_state("gpu01", "up")
    assert (listed["expected_gpus"], listed["health"]) == (3, "ok")
    assert each(node, "health") == ["ok"] * 3
    assert set(each(clone, "health")) == {"ok"}
    assert (SETTER in clone.calls(), connections(clone)) == (False, 0)


def test_a_copy_that_starts_while_the_node_is_away_is_refused_until_it_joins(fleet):
    server = fleet.add_server()
    node = fleet.new_node("gpu01")
    node.write("root/sys/class/dmi/id/product_uuid", "first")
    node.start_lasting(NODE)
    fleet.join(node)
    server.await_state("gpu01", "up")
    node.stop()
    clone = copy_of(fleet, node, "gpu01", product_uuid="second")
    assert await_refusal(server, clone)["state"] == "down"
    fleet.join(clone, server.token("join", "--hosts=gpu01"))
    assert server.await_state("gpu01", "up")["refused_hosts"] == []


def test_the_node_takes_its_place_back_from_a_copy_that_passed_for_it(fleet):
    server = fleet.add_server()
    node = fleet.add_node("gpu01")
    node.stop()
    server.await_state("gpu01", "down")
    clone = copy_of(fleet, node, "gpu01")  # It could be the node, with all its GPUs replaced.
    assert server.await_state("gpu01", "up")["missing_gpus"] == 3
    node.restart()
    until(lambda: "has the enrolment of gpu01" in clone.log.read_text() or connections(clone) > 1)
    listed = until(lambda: (n := server.nodes()["gpu01"])["health"] == "ok" and n)
    assert [gpu["uuid"] for gpu in listed["gpus"]] == each(node, "uuid")
    assert (each(node, "health"), connections(clone)) == (["ok"] * 3, 1)


@needs_root
def test_a_node_that_reboots_with_a_new_address_replaces_its_own_dead_link(fleets):
    fleet = fleets("postgresql", apart=True)
    for _ in range(2):
        # Its old link would not be given up for half an hour.
        fleet.add_server(interval="10m")
    node = fleet.add_node("gpu01", servers=fleet.servers[:1])
    before = fleet.servers[0].nodes()["gpu01"]["address"]
    fleet.set_link(node, "down")
    node.kill()
    node.reboot()
    moved = fleet.new_node("unused")
    route = ["ip", "route", "add", "default", "via", moved.gateway]
    assert moved.spawn([*moved.wrapper, *route]).wait() == 0
    use_server(node, fleet.servers[0], fleet.servers[-1])
    node.start(node.dir / "scenario.yaml", wait=False, wrapper=moved.wrapper)
    until(lambda: fleet.servers[0].nodes()["gpu01"]["address"] != before)
    assert fleet.servers[0].await_state("gpu01", "up")["refused_hosts"] == []
    fleet.servers[0].run(*CHANGE)


def use_server(node, old, new):
    """Both ports have five digits, so the file keeps its shape."""
    enrolment = node.dir / "state/enrolment"
    enrolment.write_bytes(enrolment.read_bytes().replace(b":%d" % old.port, b":%d" % new.port))


def test_a_copy_at_another_replica_is_refused_and_every_replica_names_it(fleets):
    fleet = fleets("postgresql")
    first, second = fleet.add_server(), fleet.add_server()
    node = fleet.add_node("gpu01", servers=[first])
    second.await_state("gpu01", "up")
    use_server(node, first, second)  # The running agent keeps the server that it has.
    clone = copy_of(fleet, node, "gpu01")
    for server in (second, first):
        assert await_refusal(server, clone)["refused_hosts"][0]["gpus"] == each(clone, "uuid")
        server.run(*CHANGE)
    assert "has the enrolment of gpu01" in second.log.read_text()
    assert (SETTER in clone.calls(), connections(node)) == (False, 1)
