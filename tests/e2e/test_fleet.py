"""A server and three agents, each in its own network namespace, on SQLite and on PostgreSQL."""

import json
import signal
import subprocess

import pytest
from fleet import each
from harness import PATIENCE, needs_root, until

pytestmark = needs_root

SETTER = "nvmlDeviceSetPowerManagementLimit"


@pytest.fixture(params=["sqlite", "postgresql"])
def three(request, fleets):
    fleet = fleets(request.param, apart=True)
    server = fleet.add_server()
    return fleet, server, [fleet.add_node(f"gpu0{n}") for n in (1, 2, 3)]


def refusal(server, *command, status=1, **options):
    (error,) = server.json(*command, status=status, **options)["errors"]
    return error


def begin(server, *command):
    whole = [*server.wrapper, server.program, *command, "--json"]
    return server.spawn(whole, stdout=subprocess.PIPE)


def error_of(caller):
    (error,) = json.loads(caller.communicate(timeout=PATIENCE)[0])["errors"]
    return error


def await_outcome(server, name, error):
    def known():
        (entry,) = server.audit(name, "--id", error["command"]["id"])
        return entry["outcome"] != "unknown" and entry["outcome"]

    return until(known)


def test_a_change_reaches_exactly_the_gpu_named_and_both_logs_say_who_asked(three):
    _, server, nodes = three
    server.run("set", "--node=gpu02", "--gpu=1", "--compute-mode=exclusive_process")
    address = each(nodes[2], "pci_address")[2]
    server.run("clear-ecc", "--node=gpu[01,03]", "--gpu", address, "--volatile")

    seen = server.json("list", "--node=all")["nodes"]
    modes = [[gpu["compute_mode"][0] for gpu in node["gpus"]] for node in seen]
    counts = [[gpu["metrics"]["ecc_corrected_volatile_errors"] for gpu in n["gpus"]] for n in seen]
    assert (modes, counts) == ([[*"ddd"], [*"ded"], [*"ddd"]], [[3, 3, 0], [3, 3, 3], [3, 3, 0]])
    assert "secret-program" not in json.dumps(seen)
    assert each(nodes[0], "ecc_corrected_aggregate_errors") == [7, 7, 7]

    for log in (server.audit("gpu02"), nodes[1].json("audit")["commands"]):
        (change,) = log[-1]["changes"]
        assert (log[-1]["who"], change["before"], change["after"]) == (
            "token:admin",
            "default",
            "exclusive_process",
        )
    nodes[1].run("set", "--gpu=0", "--power-limit=300")
    until(lambda: server.audit("gpu02")[-1]["who"] == "user:root")


def test_every_refusal_comes_in_its_turn(three):
    fleet, server, nodes = three
    viewer = {"GPUWARD_TOKEN": server.token("viewer")}
    fleet.add_node("empty", "gpus: []")
    server.run("nodes", "declare", "empty,absent", "--gpus=2")
    nodes[2].stop()
    server.await_state("gpu03", "down")

    # Each would also meet all of the later ones that it can.
    worst = ["--compute-mode=prohibited", "--persistence=off", "--power-limit=999"]
    for flags, env, status, code, words in [
        (["--node=nowhere", "--gpu=9"], viewer, 1, "not_permitted", "viewer"),
        (["--node=nowhere", "--gpu=9"], {}, 1, "unknown_node", "nowhere"),
        (["--node=gpu03", "--gpu=9"], {}, 1, "node_down", "its agent was stopped"),
        (["--node=absent", "--gpu=9"], {}, 1, "node_state_unknown", "has not joined"),
        (["--node=empty", "--gpu=9"], {}, 1, "gpus_not_reported", "only declared"),
        (["--node=gpu01", "--gpu=9"], {}, 1, "unknown_gpu", "9"),
        (["--node=gpu01", "--gpu=2"], {}, 2, "no_action", "no action"),
        (["--node=gpu01", "--gpu=2", *worst], {}, 2, "out_of_range", "100 to 400"),
        (["--node=gpu01", "--gpu=2", *worst[:2]], {}, 1, "not_supported", "590.48.01"),
        (["--node=gpu01", "--gpu=2", worst[0]], {}, 1, "gpu_in_use", "--force"),
    ]:
        error = refusal(server, "set", *flags, env=env, status=status)
        assert (error["code"], words in error["message"]) == (code, True), error
        assert [e["code"] for e in server.audit("all", "--id", error["command"]["id"])] == [code]


@pytest.mark.parametrize("three", ["sqlite"], indirect=True)
def test_a_link_that_is_cut_in_mid_command_leaves_it_unknown_until_the_node_reports(three):
    fleet, server, (node, *_) = three
    node.sim("fault", "hang", "--gpu=0", "--call", SETTER)
    caller = begin(server, "set", "--node=gpu01", "--gpu=0", "--power-limit=300", "--timeout=60s")
    until(lambda: SETTER in node.calls())
    fleet.set_link(node, "down")
    node.sim("clear")

    error = error_of(caller)
    assert (error["code"], error["command"]["outcome"]) == ("node_unreachable", "unknown")
    assert server.audit("gpu01")[-1]["outcome"] == "unknown"
    assert "has sent nothing" in server.await_state("gpu01", "down")["reason"]
    fleet.set_link(node, "up")
    assert await_outcome(server, "gpu01", error) == "done"
    assert node.calls()[SETTER] == 1


def test_a_node_that_has_joined_anew_still_says_what_became_of_a_command(three):
    fleet, server, (node, *_) = three
    node.sim("fault", "hang", "--gpu=0", "--call", SETTER)
    caller = begin(server, "set", "--node=gpu01", "--gpu=0", "--power-limit=300", "--timeout=60s")
    until(lambda: SETTER in node.calls())
    server.run("nodes", "revoke", "gpu01")
    error = error_of(caller)
    node.sim("clear")
    fleet.join(node)
    assert await_outcome(server, "gpu01", error) == "done"


@pytest.mark.parametrize("three", ["postgresql"], indirect=True)
def test_a_command_that_is_held_up_or_lost_expires_and_one_that_hangs_times_out(three):
    _, server, (held, lost, hung) = three
    hung.sim("fault", "hang-forever", "--gpu=0", "--call", SETTER)
    held.agent.send_signal(signal.SIGSTOP)
    lost.agent.send_signal(signal.SIGSTOP)
    change = ["set", "--node=all", "--gpu=0", "--power-limit=300", "--timeout=2s"]
    errors = {error["node"]: error for error in server.json(*change, status=1)["errors"]}
    held.agent.send_signal(signal.SIGCONT)
    lost.kill()
    server.await_state("gpu02", "down")
    lost.restart()

    codes = [errors[name]["code"] for name in ("gpu01", "gpu02", "gpu03")]
    assert codes == ["node_unreachable", "node_unreachable", "timed_out"]
    assert await_outcome(server, "gpu01", errors["gpu01"]) == "expired"
    assert await_outcome(server, "gpu02", errors["gpu02"]) == "expired"
    assert SETTER not in held.calls() | lost.calls()
    assert [each(node, "power_limit_watts")[0] for node in (held, hung)] == [400, 400]


def test_after_the_server_is_killed_the_nodes_come_back_and_nothing_is_lost(three):
    _, server, nodes = three
    server.run("nodes", "drain", "gpu01", "--reason", "new fan")
    server.run("set", "--node=gpu01", "--gpu=0", "--power-limit=300")
    nodes[2].agent.send_signal(signal.SIGSTOP)
    server.kill()
    server.launch(*server.flags)
    assert server.await_state("gpu01", "drained")["reason"] == "new fan"
    server.await_state("gpu02", "up")
    assert server.await_state("gpu03", "unknown")["expected_gpus"] == 3
    assert [entry["outcome"] for entry in server.audit("gpu01")] == ["done"] * 3
