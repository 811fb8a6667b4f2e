"""`nodes drain` where the scheduler is missing, or fails. The suites in peers/ have real ones."""

import csv
import subprocess

import pytest
from fleet import NODE
from harness import PATIENCE, ROOT, until

SINFO = '#!/bin/sh\ncd "${0%/*}"; echo >>asked; exec cat state\n'
SCONTROL = """#!/bin/sh
cd "${0%/*}"
[ "$1" = update ] || exec echo node7
[ -e refuses ] && echo "slurm_update error: Invalid user id" >&2 && exit 1
printf '%s\\n' "$@" >>updates
echo 'idle|none' >new
[ "$3" = State=DRAIN ] && printf 'drained|%s\\n' "${4#Reason=}" >new
mv new state
"""


@pytest.fixture
def server(fleet):
    return fleet.add_server()


@pytest.fixture
def member(fleet, server):
    """A node that has Slurm's commands on its PATH."""
    node = fleet.new_node("gpu01")
    node.slurm = node.write("slurm/state", "idle|none\n").parent
    node.write("slurm/sinfo", SINFO).chmod(0o755)
    node.write("slurm/scontrol", SCONTROL).chmod(0o755)
    node.env["PATH"] = f"{node.slurm}:{node.env['PATH']}"
    node.start_lasting(NODE)
    fleet.join(node)
    server.await_state("gpu01", "up")
    return node


def await_outcome(server, verb, text, *flags):
    """The command gives up on a slow node, and may be repeated."""
    until(lambda: text in " ".join(server.run("nodes", verb, "gpu01", *flags).stdout.split()))


def test_without_a_scheduler_it_says_so_and_waits_for_the_gpus_holders(server, member):
    await_outcome(server, "drain", "gpu01: no scheduler was told")
    assert server.nodes()["gpu01"]["scheduler"] is None
    assert not (member.slurm / "asked").exists()
    shown = until(lambda: (listed := member.json())["drain"] and listed["gpus"])
    assert (shown[0]["state"], shown[0]["allocation"]) == ("drained", "unallocated")
    rows = csv.DictReader(member.run("watch", "--csv", "--count=1").stdout.splitlines())
    assert next(rows)["allocation"] == "unallocated"

    command = [server.program, "nodes", "drain", "gpu01", "--wait"]
    waiter = server.spawn(command, stderr=subprocess.PIPE, text=True)
    assert waiter.stderr.readline() == "gpu01: waiting for jobs to end\n"
    server.stop()
    assert any(line.startswith("waiting for the server: ") for line in waiter.stderr)
    server.launch()
    server.run("nodes", "resume", "gpu01")
    assert "gpu01 has been resumed" in waiter.communicate(timeout=PATIENCE)[1]
    assert waiter.returncode == 1

    (process,) = member.json()["gpus"][2]["processes"]
    member.sim("remove-process", "--pid", str(process["pid"]))
    server.run("nodes", "drain", "gpu01", "--wait")

    member.stop()
    server.await_state("gpu01", "down")
    await_outcome(server, "drain", "no scheduler is told until the node connects")


def test_slurms_errors_are_shown_and_the_drain_is_tried_again(server, member):
    refuses = member.write("slurm/refuses", "")
    member.reload("scheduler: slurm")
    until(lambda: server.nodes()["gpu01"]["scheduler"])
    await_outcome(server, "drain", "Slurm was not told: scontrol failed: slurm_update error")

    refuses.unlink()
    await_outcome(server, "drain", "gpu01: drained in Slurm", "--reason=$(id) State=IDLE")
    wanted = [
        "update",
        "NodeName=node7",
        "State=DRAIN",
        "Reason=gpuward: drained by an operator: $(id) State=IDLE",
    ]
    until(lambda: (member.slurm / "updates").read_text().splitlines()[-4:] == wanted)

    (member.slurm / "state").unlink()
    await_outcome(server, "resume", "Slurm was not told: sinfo failed: ")


def test_a_restart_without_the_server_does_not_lift_the_drain(server, member):
    member.reload("scheduler: slurm")
    await_outcome(server, "drain", "gpu01: drained in Slurm")
    until(
        lambda: (
            (file := member.dir / "state/drain-simulated.json").exists()
            and "true" in file.read_text()
        )
    )
    server.stop()
    member.kill()
    member.write("slurm/state", "idle|none\n")
    member.restart()
    until(lambda: "drained by an operator" in (member.slurm / "state").read_text())
    assert "UNDRAIN" not in (member.slurm / "updates").read_text()


def test_the_stored_drain_and_scheduler_of_version_1_are_read(server, member):
    server.stop()
    member.stop()
    member.write("state/drain-simulated.json", (ROOT / "tests/samples/drain-v1.json").read_text())
    member.restart()
    until(lambda: "drained by an operator: new fan" in (member.slurm / "state").read_text())


def test_a_cordon_that_kubernetes_refuses_is_reported(fleet, server, node, kubelet, api):
    api.kubeconfig("{token: secret}")
    api.put("nodes", {"metadata": {"name": "gpu01"}})
    api.refusals["gpuward-cordon"] = 403
    node.gateway = "127.0.0.1"
    node.start_lasting(NODE)
    kubelet.run()
    fleet.join(node)
    until(lambda: server.nodes().get("gpu01", {}).get("scheduler"))
    await_outcome(server, "drain", "Kubernetes was not told: cannot cordon the node: not today")

    api.refusals.clear()
    cordon = until(lambda: api.accepted("gpuward-cordon"))[0]
    assert cordon["spec"] == {"unschedulable": True}
    assert cordon["metadata"]["resourceVersion"] == "1"


def test_an_unknown_scheduler_is_refused(node):
    node.config.write_text("scheduler: lsf")
    assert "slurm" in node.run("config", "check", status=2).stderr
