"""A card's life across nodes: `gpuward card`, its bundle, and the faults that follow the card."""

import contextlib
import json
import os
import pwd
import shutil
import sqlite3

import pytest
from harness import ROOT, until
from test_openapi import Description, request_on_socket

ME = pwd.getpwuid(os.geteuid()).pw_name
UUID = "GPU-8f6b2c1d-1111-2222-3333-444444444444"
SERIAL = "0000000000001"
DATABASE = "state/simulated.db"
WEAR = {"ecc_enabled": 1, "ecc_corrected_aggregate_errors": 7, "remapped_uncorrected_rows": 2}


def scenario(*gpus):
    """The simulator numbers the serials by position, so the first GPU has `SERIAL`."""
    return json.dumps({"driver_version": "590.48.01", "gpus": gpus})


def card_in(slot="0000:19:00.0", uuid=UUID):
    return scenario({"name": "NVIDIA H100", "uuid": uuid, "pci_address": slot, "values": WEAR})


@pytest.fixture
def server(fleet):
    return fleet.add_server()


def life_when(server, condition, *words):
    def fetch():
        done = server.run("card", *(words or [UUID]), "--json", status=None)
        return done.returncode == 0 and condition(life := json.loads(done.stdout)) and life

    return until(fetch)


def places(life):
    return [(place["node"], place["current"]) for place in life["places"]]


def codes(node):
    return [reason["code"] for reason in node.json()["gpus"][0]["reasons"]]


def fail(node, times=1):
    """Gives the first GPU fatal faults, and clears all but the last."""
    for fault in range(times):
        if fault:
            node.run("health", "clear")
        node.sim("xid", "79", "--gpu=0")
        until(lambda: "xid_79" in codes(node))


def await_faults(server, count, *words):
    return life_when(server, lambda life: len(life["fatal_faults"]) == count, *words)


def switch_off(server, node):
    node.stop()
    server.await_state(node.env["NODE_NAME"], "down")


def switch_on(server, node):
    node.reboot()
    node.restart()
    server.await_state(node.env["NODE_NAME"], "up")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_cards_life_outlasts_its_nodes(fleets, database):
    fleet = fleets(database)
    server = fleet.add_server()
    first = fleet.add_node("gpu01", card_in())
    run = first.json("diag", "--only=integer")["id"]
    fail(first)
    life_when(server, lambda life: life["tests"] and life["fatal_faults"])
    switch_off(server, first)
    server.run("nodes", "remove", "gpu01")
    fleet.add_node("gpu02", card_in("0000:3b:00.0"))

    life = life_when(server, lambda life: places(life) == [("gpu01", False), ("gpu02", True)])
    assert [place["pci_address"] for place in life["places"]] == ["0000:19:00.0", "0000:3b:00.0"]
    assert life["places"][0]["driver_version"] == "590.48.01"
    assert (life["serial"], life["repeat_offender"], life["simulated"]) == (SERIAL, False, True)
    assert set(life["attributes"]) == {
        "board_part_number",
        "inforom_firmware_version",
        "vbios_version",
    }
    assert life["wear"]["ecc_corrected_aggregate_errors"] == 7
    assert [(f["node"], f["code"], f["counts"]) for f in life["fatal_faults"]] == [
        ("gpu01", "xid_79", True)
    ]
    assert [(test["id"], test["node"]) for test in life["tests"]] == [(run, "gpu01")]
    Description(server.request("GET", "/openapi.json").json).validate("Card", life)

    viewer = {"GPUWARD_TOKEN": server.token("viewer")}
    for name in (UUID.lower(), UUID.upper(), UUID[4:], UUID[:12], UUID[4:12], SERIAL):
        assert server.json("card", name, env=viewer)["uuid"] == UUID
    text = server.run("card", SERIAL).stdout
    for part in ("SIMULATED", "not a repeat offender", "0000:3b:00.0", "Xid 79", run):
        assert part in text


def test_an_unknown_or_ambiguous_card_is_refused(fleet, server):
    other = UUID[:-1] + "5"
    fleet.add_node("gpu01", scenario({"uuid": UUID}, {"uuid": other}))
    life_when(server, bool, other)
    for name in ("GPU-8f6b", "GPU-", "1", "%", "' OR ''='"):
        assert "no card has" in server.run("card", name, status=1).stderr
    assert "no card of those nodes" in server.run("card", UUID, "--node=x", status=1).stderr
    refusal = server.run("card", UUID[:12], status=None).stderr
    assert "more than one card" in refusal
    assert UUID in refusal
    assert other in refusal
    assert server.request("GET", "/v1/card").status == 400


def test_without_a_server_the_command_says_that_it_needs_one(node):
    assert "no fleet server" in node.run("card", UUID, status=2).stderr


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_faults_add_up_across_nodes_and_a_new_start_holds_everywhere(fleets, database):
    fleet = fleets(database)
    server = fleet.add_server()
    replica = fleet.add_server() if fleet.database else server
    first = fleet.add_node("gpu01", card_in(), [server])
    fail(first, 2)
    await_faults(server, 2)
    switch_off(server, first)

    second = fleet.add_node("gpu02", card_in(), [replica])
    fail(second)
    until(lambda: "repeat_offender" in codes(second))
    assert second.run("health", status=2).stdout.count("xid_79 at ") == 3
    assert await_faults(server, 3)["repeat_offender"]
    switch_off(server, second)
    switch_on(server, first)
    until(lambda: codes(first) == ["repeat_offender"])

    switch_off(server, first)
    switch_on(server, second)
    second.run("health", "clear")
    assert codes(second) == []
    life = life_when(server, lambda life: life["new_start"])
    assert not life["repeat_offender"]
    assert [fault["counts"] for fault in life["fatal_faults"]] == [False] * 3
    switch_off(server, second)
    switch_on(server, first)
    until(lambda: codes(first) == [])
    life = life_when(server, lambda life: len(life["places"]) == 5)
    assert [place["node"] for place in life["places"]] == ["gpu01", "gpu02"] * 2 + ["gpu01"]


def test_an_offender_is_failed_even_if_its_old_node_reports_last(fleet, server):
    first = fleet.new_node("gpu01")
    first.start_lasting(card_in())
    fail(first, 3)
    first.stop()
    second = fleet.add_node("gpu02", card_in())
    life_when(server, bool)
    assert codes(second) == []

    shutil.rmtree(first.dir / "sim")
    first.start_lasting(card_in(uuid="GPU-replacement"))
    fleet.join(first)
    until(lambda: codes(second) == ["repeat_offender"])
    assert second.json()["gpus"][0]["health"] == "failed"

    # The node remembers what it was told.
    server.stop()
    second.stop()
    second.restart()
    assert codes(second) == ["repeat_offender"]


def test_an_offender_stays_failed_on_a_node_that_loses_its_database(fleet, server):
    node = fleet.add_node("gpu01", card_in())
    fail(node, 3)
    await_faults(server, 3)
    for _ in range(2):
        switch_off(server, node)
        (node.dir / DATABASE).unlink()
        switch_on(server, node)
        until(lambda: codes(node) == ["repeat_offender"])
    assert places(await_faults(server, 3)) == [("gpu01", True)]


def test_two_nodes_that_report_one_uuid_have_a_card_each(fleet, server):
    first = fleet.add_node("gpu01", card_in())
    fail(first, 3)
    await_faults(server, 3)
    second = fleet.add_node("gpu02", card_in())
    life = life_when(server, bool, UUID, "--node=gpu02")
    assert (places(life), life["fatal_faults"], life["events"]) == ([("gpu02", True)], [], [])
    assert "more than one card" in server.run("card", UUID, status=None).stderr
    assert server.json("card", SERIAL, "--node=gpu01")["repeat_offender"]

    # Another card's faults follow it meanwhile, which shows that the server has had its turn.
    old = fleet.add_node("gpu03", card_in(uuid="GPU-moved"))
    fail(old, 3)
    await_faults(server, 3, "GPU-moved")
    for node in (first, old):
        switch_off(server, node)
    new = fleet.add_node("gpu04", card_in(uuid="GPU-moved"))
    until(lambda: codes(new) == ["repeat_offender"])
    assert codes(second) == []
    assert "more than one card" in server.run("card", UUID, status=None).stderr


def test_a_uuid_that_is_made_from_the_slot_belongs_to_its_node(fleet, server):
    first = fleet.add_node("gpu01", card_in(uuid="none"))
    uuid = first.json()["gpus"][0]["uuid"]
    fail(first, 3)
    await_faults(server, 3, uuid)
    switch_off(server, first)
    fleet.add_node("gpu02", card_in(uuid="none"))
    assert not life_when(server, bool, uuid, "--node=gpu02")["repeat_offender"]
    assert "made from the slot" in server.run("card", uuid, "--node=gpu01").stdout


def test_a_node_that_joins_under_another_name_keeps_its_cards(fleet, server):
    node = fleet.add_node("gpu01", card_in())
    fail(node)
    await_faults(server, 1)
    switch_off(server, node)
    node.env["NODE_NAME"] = "gpu09"
    node.restart()
    fleet.join(node)
    life = life_when(server, lambda life: ("gpu09", True) in places(life))
    assert places(life) == [("gpu01", False), ("gpu09", True)]
    assert len(life["fatal_faults"]) == 1


def test_cards_from_before_there_were_card_records_are_sent(fleet, server):
    node = fleet.new_node("gpu01")
    node.start_lasting(card_in())
    node.await_rounds(3)
    fail(node, 3)
    node.stop()
    with contextlib.closing(sqlite3.connect(node.dir / DATABASE)) as database, database:
        database.execute("DELETE FROM cards")
    shutil.rmtree(node.dir / "sim")
    node.start_lasting(card_in(uuid="GPU-replacement"))
    fleet.join(node)
    life = await_faults(server, 3, UUID)
    assert (life["repeat_offender"], life["serial"]) == (True, SERIAL)
    assert places(life) == [("gpu01", False)]
    assert life["places"][0]["first_seen"] < life["fatal_faults"][0]["time"]


def test_the_cards_and_tests_in_a_database_of_version_3_are_sent(fleet, server):
    samples = ROOT / "tests/samples"
    runs = json.loads((samples / "database-v3.json").read_text())["runs"]
    node = fleet.new_node("gpu01")
    node.write(DATABASE, (samples / "database-v3.db").read_bytes())
    node.start_lasting(card_in())
    fleet.join(node)
    life = life_when(server, bool, runs[0]["gpus"][0]["uuid"])
    assert places(life) == [("gpu01", False)]
    assert life["places"][0]["last_seen"]
    assert runs[0]["id"] in [test["id"] for test in life["tests"]]


def test_the_bundle_has_the_kernels_lines_and_no_names(fleet, server):
    node = fleet.add_node("gpu01", card_in())
    tested = node.json("diag", "--only=memory")["id"]
    node.sim("log", "NVRM: Xid (PCI:0000:19:00): 31, pid=4242, name=secret, MMU Fault")
    node.sim("log", "NVRM: Xid (PCI:0000:19:00): 48, pid=4242, name=top,secret, DBE at 0x1f")
    until(lambda: "xid_48" in codes(node))
    token = {"GPUWARD_TOKEN": server.token("operator", "secret-token")}
    server.run("health", "clear", "--node=gpu01", env=token)
    until(lambda: "cleared" in [event["kind"] for event in node.events()])
    # Records are sent in order, so a server that has the second run has the events too.
    request_on_socket(node, "POST", "/internal/start-job?kind=slurm&id=987654&gpu=0")
    until(lambda: node.json()["gpus"][0]["claims"])
    assert "987654" in node.run("diag", "--only=memory", status=None).stdout
    life = life_when(server, lambda life: len(life["tests"]) == 2 and life["events"])
    switch_off(server, node)

    file = server.dir / "return.txt"
    assert "Fatal faults" in server.run("card", UUID, "--bundle", file).stdout
    bundle = file.read_text()
    assert "kernel: NVRM: Xid (PCI:0000:19:00): 48, DBE at 0x1f\n" in bundle
    assert f"The last test: run {tested}" in bundle
    for part in (SERIAL, *life["attributes"].values(), "590.48.01", "remapped_uncorrected_rows"):
        assert part in bundle
    for name in ("secret", "pid=", "job 987654", ME, "MMU"):
        assert name not in bundle + json.dumps(life)
    assert server.run("card", UUID, "--bundle=-").stdout.startswith("Report on one GPU")
    assert "cannot write" in server.run("card", UUID, "--bundle", server.dir, status=1).stderr

    events = server.request("GET", "/v1/nodes/gpu01/events").json["events"]
    assert {event["detail"] for event in events} == {None, "an operator has cleared it"}


def test_amd_and_intel_cards_have_lives_too(fleet, server):
    node = fleet.new_node("gpu01")
    node.start_ready("mixed")
    fleet.join(node)
    gpus = {gpu["vendor"]: gpu for gpu in node.json()["gpus"]}
    for vendor in ("amd", "intel"):
        assert life_when(server, bool, gpus[vendor]["uuid"])["vendor"] == vendor
    amd = gpus["amd"]
    start = f"amdgpu {amd['pci_address']}: amdgpu: 2 new uncorrectable hardware errors detected"
    node.sim("log", f"{start} in umc block")
    life = life_when(server, lambda life: life["events"], amd["uuid"])
    assert life["events"][0]["kernel_line"] == f"{start} in umc block"
    assert life["attributes"]["board_part_number"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_down_nodes_diagnostic_runs_come_from_the_servers_records(fleets, database):
    fleet = fleets(database)
    server = fleet.add_server()
    node = fleet.add_node("gpu01", scenario({"uuid": UUID}, {}))
    runs = [node.json("diag", "--only=health", f"--gpu={gpu}")["id"] for gpu in (0, 1, 0)]
    life_when(server, lambda life: len(life["tests"]) == 2)
    assert server.run("diag", "history", "--node=gpu01").stderr == ""
    switch_off(server, node)

    def history(*flags):
        listed = server.json("diag", "history", "--node=gpu01", *flags)["nodes"][0]["runs"]
        return [run["id"] for run in listed]

    assert history() == runs
    assert history("--gpu=1") == runs[1:2]
    assert history("--limit=2") == runs[1:]
    for words in (["history"], ["show", runs[0]]):
        done = server.run("diag", *words, "--node=gpu01")
        assert "gpu01 cannot be reached, so this answer is from the records" in done.stderr
    assert "PASS" in done.stdout
    assert server.request("GET", "/v1/nodes/gpu01/diag", id=runs[0]).json["as_of"]
    assert "is down" in server.run("diag", "show", "nonesuch", "--node=gpu01", status=1).stderr
