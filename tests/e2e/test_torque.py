"""TORQUE's commands and its nodes file, on a fleet's server."""

import re
from xml.etree import ElementTree

import pytest
from fleet import each

NODES = "# name\r\ngpu01 np=64 gpus=3 a100 r&d\r\n\r\ncpu01 np=8\r\nv[1-2]:ts\tgpus = 1 \\\r\n old"


@pytest.fixture
def torque(fleet):
    server = fleet.add_server()
    server.run("nodes", "declare", "--file", server.write("nodes", NODES))
    return server, fleet.add_node("gpu01")


def run(server, command, status=0, **options):
    done = server.run("compat", "--", *command.split(), status=status, **options)
    assert (done.stderr if status == 0 else done.stdout) == ""
    return done.stdout + done.stderr


def test_a_nodes_file_is_read_whole_before_anything_is_declared(torque):
    server, _ = torque
    assert {n: v["declared_gpus"] for n, v in server.nodes().items()} == {
        "gpu01": 3,
        "v1": 1,
        "v2": 1,
    }
    bad = server.write("bad", "new gpus=1\nother gpus=two\n")
    assert "bad:2: " in server.run("nodes", "declare", "--file", bad, status=2).stderr
    assert "new" not in server.nodes()


def test_qgpumode_and_qgpureset_reach_the_gpu_with_that_address(torque):
    server, node = torque
    assert run(server, "qgpumode -H gpu01 -g 00000000:13:00.0 -m 3") == ""
    assert "gpu_mode=Exclusive_Process" in run(server, "pbsnodes gpu01")
    server.run("nodes", "drain", "gpu01")
    assert run(server, "qgpureset -H gpu01 -g 0000:13:00.0 -v") == ""
    assert run(server, "qgpureset -H gpu01 -g 0000:16:00.0 -p") == ""
    run(server, "qgpumode -H gpu01 -g 0000:10:00.0 -m 2")
    assert each(node, "compute_mode") == ["prohibited", "exclusive_process", "default"]
    assert each(node, "ecc_corrected_volatile_errors") == [3, 0, 3]
    assert each(node, "ecc_corrected_aggregate_errors") == [7, 7, 0]


def test_their_refusals_are_in_torques_words(fleet, torque):
    server, node = torque
    fleet.add_node("v2", "gpus: []")
    usage = "usage: qgpumode -H host -g gpuid -m mode\n"
    gpu = "-g 0000:10:00.0"
    for command, said in {
        "qgpumode -H gpu01": usage,
        f"qgpumode -H gpu01 {gpu} -m exclusive": "qgpumode: illegal -m value\n" + usage,
        f"qgpumode -H nowhere {gpu} -m 0": "qgpumode: Unknown node  \n",
        f"qgpumode -H v1 {gpu} -m 0": "qgpumode: Unknown request MSG=Node v1 is not available \n",
        f"qgpumode -H v2 {gpu} -m 0": "qgpumode: Unknown request MSG="
        "Not allowed for virtual gpus \n",
        "qgpureset -H gpu01 -g 0 -p": " qgpureset: Unknown request MSG="
        "GPU ID does not exist on node (give its PCI address or UUID)\n",
        f"qgpumode -H gpu01 v2 {gpu} -m 0": 'qgpumode: unexpected argument "v2"\n'
        "usage: qgpumode -H host -g gpuid -m mode\n",
        f"qgpumode -H v2 -H gpu01 {gpu} -m 2": "qgpumode: -H is given twice\n"
        "usage: qgpumode -H host -g gpuid -m mode\n",
        f"qgpureset -H gpu01 {gpu}": "-p or -v is required\n",
        f"qgpureset -H gpu01 {gpu} -p -v": "usage:  qgpureset -H host -g gpuid -p -v\n"
        "       -p and -v are mutually exclusive\n",
    }.items():
        assert run(server, command, 2) == said
    change = f"qgpumode -H gpu01 {gpu} -m"
    assert re.match(
        r"qgpumode: No support .*15031.*exclusive_process", run(server, f"{change} 1", 2)
    )
    viewer = {"GPUWARD_TOKEN": server.token("viewer")}
    assert "Unauthorized Request  MSG=invalid" in run(server, f"{change} 3", 2, env=viewer)
    server.stop()
    assert run(server, f"{change} 3", 2).startswith("qgpumode: could not connect to server")
    assert each(node, "compute_mode") == ["default"] * 3


def test_pbsnodes_lists_the_highest_gpu_first_in_text_and_in_xml(torque):
    server, node = torque
    node.sim("set", "--gpu=2", "name=A;B,<C>")
    node.run("detach")
    node.run("attach")
    server.run("nodes", "drain", "gpu01", "--reason", "<fan>")
    server.run("health", "--node=gpu01")
    lines = run(server, "pbsnodes -a").split("\n\n")[0].splitlines()
    assert lines[:8] == [
        "gpu01",
        "     state = offline",
        "     power_state = Running",
        "     np = 64",
        "     properties = a100,r&d",
        "     ntype = cluster",
        "     note = <fan>",
        "     gpus = 3",
    ]
    status = lines[8].removeprefix("     gpu_status = ").split(",")
    assert [entry.partition("=")[0] for entry in status] == [
        *("gpu[2]", "gpu[1]", "gpu[0]", "driver_ver", "timestamp")
    ]
    assert status[0] == (
        "gpu[2]=gpu_id=00000000:16:00.0;gpu_pci_device_id=548540638;"
        "gpu_pci_location_id=00000000:16:00.0;gpu_product_name=A B <C>;gpu_memory_total=16384 MB;"
        "gpu_memory_used=1024 MB;gpu_mode=Default;gpu_state=Shared;gpu_utilization=0%;"
        "gpu_memory_utilization=0%;gpu_ecc_mode=Enabled;gpu_single_bit_ecc_errors=7;"
        "gpu_double_bit_ecc_errors=0;gpu_temperature=30 C"
    )
    first, virtual, _ = ElementTree.fromstring(run(server, "pbsnodes -x"))
    assert first.findtext("gpu_status").split(",")[:4] == status[:4]
    assert [virtual.findtext(k) for k in ("state", "gpus", "gpu_status")] == [
        "state-unknown,down",
        "1",
        None,
    ]
    assert run(server, "pbsnodes :old").count("ntype") == 2
    assert (
        run(server, "pbsnodes nope", 1)
        == "pbsnodes: Unknown node  MSG=cannot locate specified node\n"
    )
