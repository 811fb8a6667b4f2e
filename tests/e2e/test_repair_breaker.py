"""Repairs in a fleet, whose server has to permit each of them."""

import json

import pytest
from fleet import Server
from harness import ROOT, holds, until
from test_repair import config, fail, occupy, repair_at, repairs, sent
from webhook import Webhook, add_target

NODE = """
every_gpu: {values: {ecc_enabled: 1, ecc_corrected_volatile_errors: 0}}
gpus: [{uuid: GPU-0000000%d-2222-3333-4444-555555555555}]
"""
DELAY = "--repair-delay=1s"


def add_nodes(fleet, count, *settings):
    """The nodes are shared out among the servers."""
    nodes = []
    for number in range(count):
        server = fleet.servers[number % len(fleet.servers)]
        node = fleet.add_node(f"gpu{number}", NODE % number, [server], listen="127.0.0.1:0")
        node.reload(config(*settings))
        nodes.append(node)
    return nodes


def breaker(server, *flags):
    return server.json("repair", "breaker", *flags)


def test_a_repair_is_started_followed_listed_and_cancelled_through_the_server(fleet):
    server = fleet.add_server(DELAY)
    (node,) = add_nodes(fleet, 1)
    end_job = occupy(node)
    fail(node)
    selection = ("--node=gpu0", "--gpu=0")
    server.run("repair", *selection, "--no-wait")
    until(lambda: "awaiting_jobs" in server.run("repair", "list", "--node=all").stdout)
    assert breaker(server)["in_repair"] == ["gpu0"]
    server.run("repair", "cancel", *selection)
    until(lambda: breaker(server)["in_repair"] == [])
    assert sent(node, "reset") == []

    end_job()
    done = server.json("repair", *selection)
    assert holds(done, {"repairs": [{"node": "gpu0", "step": "repaired", "automatic": False}]})
    assert (node.codes(), sent(node, "reset")) == ([], ["done"])
    assert "no node" in server.run("repair", "list", "--node=gpu9", status=1).stderr


@pytest.mark.parametrize(("kind", "replicas"), [("sqlite", 1), ("postgresql", 2)])
def test_nodes_take_turns_and_all_stop_when_many_fail_together(fleets, kind, replicas):
    fleet = fleets(kind)
    servers = [fleet.add_server(DELAY) for _ in range(replicas)]
    hook = fleet.keep(Webhook())
    add_target(servers[0], "ops", hook.url, "--on=repair")
    first, second, third = nodes = add_nodes(fleet, 3, "automatic: on")
    end_job = occupy(first)
    fail(first)
    repair_at(first, "awaiting_jobs")
    if fleet.database:
        fleet.database.control("stop")
        repair_at(first, "awaiting_jobs", "cannot use its database")
        fleet.database.control("start")
    fail(second)
    waiting = repair_at(second, "awaiting_permit", "as many nodes are in repair")
    second.kill()
    second.restart()
    assert repair_at(second, "awaiting_permit", "as many nodes")["id"] == waiting["id"]
    state = {"stopped": False, "max_in_repair": 1, "in_repair": ["gpu0"], "waiting": ["gpu1"]}
    until(lambda: all(holds(breaker(server), state) for server in servers))

    fail(third)
    for node in (second, third):
        repair_at(node, "awaiting_permit", "has stopped all repair")
    repair_at(first, "awaiting_jobs", "has stopped all repair")
    end_job()
    first.gpu_when(0, lambda gpu: not gpu["processes"])
    first.await_rounds(5)
    assert [sent(node, "reset") for node in nodes] == [[]] * 3
    assert "failed together: 3 (gpu[0-2])" in servers[-1].run("repair", "breaker").stdout
    assert "gpuward_fleet_breaker_stopped 1\n" in servers[-1].request("GET", "/metrics").text
    until(lambda: all(s.log.read_text().count("all repair has stopped") == 1 for s in servers))

    viewer = servers[0].token("viewer")
    assert servers[0].request("POST", "/v1/breaker/reset", viewer).status == 403
    assert not breaker(servers[-1], "--reset")["stopped"]
    for node in nodes:
        repair_at(node, "repaired")
    until(lambda: {node for _, node, _ in hook.told()} >= {"gpu0", "gpu1", "gpu2"})
    (stop,) = [each for each in hook.incidents() if "all repair has stopped" in each["message"]]
    assert "gpuward repair breaker --reset" in stop["action"]
    entries = servers[0].request("GET", "/v1/audit").json["commands"]
    resets = [entry for entry in entries if entry["orders"][0]["action"] == "breaker_reset"]
    assert [entry["who"] for entry in resets] == ["token:admin"]
    # No node was drained before the repair of the node before it had come to its last step.
    steps = [
        (command["time"], change["after"])
        for node in nodes
        for command in node.json("audit", "--limit=1000")["commands"]
        for change in command["changes"]
        if change["action"] == "repair_step" and change["after"] in ("draining", "testing")
    ]
    assert [step for _, step in sorted(steps)] == ["draining", "testing"] * 3


def test_a_stop_survives_a_restart_and_is_in_the_backup(fleet):
    server = fleet.add_server("--repair-delay=5m")
    nodes = add_nodes(fleet, 3, "automatic: on")
    for node in nodes:
        fail(node)
    stopped = until(lambda: (state := breaker(server))["stopped"] and state)
    kept = {key: stopped[key] for key in ("stopped", "stopped_since", "stopped_by")}
    server.run("server", "backup", server.dir / "fleet.backup")
    server.kill()
    for node in nodes:
        repair_at(node, "awaiting_permit", "cannot reach its server")
    server.launch(DELAY)
    assert holds(breaker(server), kept)
    for node in nodes:
        repair_at(node, "awaiting_permit", "has stopped all repair")

    other = fleet.keep(Server())
    other.run("server", "restore", server.dir / "fleet.backup", "--yes")
    assert holds(breaker(other.launch()), kept)


def test_a_database_of_version_3_keeps_its_stop_and_its_permit(fleet):
    server = fleet.keep(Server())
    server.write("state/server/fleet.db", (ROOT / "tests/samples/fleet-v3.db").read_bytes())
    server.run("server", "--new-admin-token")
    then = json.loads((ROOT / "tests/samples/fleet-v3.json").read_text())
    assert holds(breaker(server.launch()), then)


def test_a_node_without_its_server_repairs_nothing_unless_it_skips_the_breaker(fleet):
    server = fleet.add_server(DELAY)
    permitted, later = add_nodes(fleet, 2, "automatic: on")
    end_job = occupy(permitted)
    fail(permitted)
    repair_at(permitted, "awaiting_jobs")
    server.kill()
    repair_at(permitted, "awaiting_jobs", "cannot reach its server")
    end_job()
    fail(later)
    repair_at(later, "awaiting_permit", "cannot reach its server")
    later.run("repair", "--gpu=0", "--skip-breaker")
    assert (repairs(permitted)[0]["step"], sent(permitted, "reset")) == ("awaiting_jobs", [])

    server.launch(DELAY)
    repair_at(permitted, "repaired")


@pytest.mark.parametrize("flag", ["--max-repairs=0", "--stop-repairs-at=150%", "--repair-delay=0s"])
def test_a_bad_setting_is_refused(fleet, flag):
    said = fleet.keep(Server()).run("server", "--listen=127.0.0.1:0", flag, status=2).stderr
    assert flag.split("=")[0] in said
