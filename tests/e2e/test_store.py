"""What is acknowledged is kept, and a database in trouble costs nothing else."""

import contextlib
import json
import random
import shutil
import signal
import sqlite3
import subprocess
import threading

import pytest
from fleet import Server
from harness import PATIENCE, ROOT, holds, needs_root, until, value_for

NODE = "gpus: [{count: 2, processes: [{}]}]"


def database(node):
    return node.dir / "state/simulated.db"


def attempt(node, *arguments):
    """The command's JSON, or None if it did not succeed."""
    done = subprocess.run([node.program, *arguments, "--json"], env=node.env, capture_output=True)
    return json.loads(done.stdout) if done.returncode == 0 else None


def test_after_kill_9_at_random_moments_nothing_acknowledged_is_missing(node):
    chance = random.Random(4)
    started, stopped, seen, raised = set(), {}, {}, 0
    node.start_lasting(NODE)
    for life in range(12):
        killer = threading.Timer(chance.uniform(0.05, 1.2), node.agent.kill)
        for turn in range(1000):
            # However slow the machine is, the first life has a start and a stop acknowledged.
            if turn == (2 if life == 0 else 0):
                killer.start()
            name = f"job-{life}-{turn}"
            raised += 1
            node.sim("xid", str(200 + raised), "--gpu", "0")
            if attempt(node, "job", "start", name):
                started.add(name)
            with contextlib.suppress(OSError, ValueError):
                seen |= {event["id"]: event for event in node.api("/v1/events")["events"]}
            if turn % 2 and (job := attempt(node, "job", "stop", name)):
                stopped[name] = job
            if node.agent.poll() is not None:
                break
        killer.join()
        node.restart()

    jobs = {job["id"]: job for job in node.json("job", "list", "--limit", "1000")["jobs"]}
    assert all([started, stopped, seen])
    assert started <= jobs.keys()
    for name, job in stopped.items():
        assert jobs[name].items() <= job.items()
    events = {event["id"]: event for event in node.events()}
    assert seen.items() <= events.items()
    # The kernel's log has the rest, and none is taken from it twice.
    until(lambda: len(node.events()) >= raised)
    assert sorted(event["xid"] for event in node.events()) == list(range(201, 201 + raised))
    node.stop()
    with contextlib.closing(sqlite3.connect(database(node))) as link:
        assert link.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def garbage(path):
    path.write_bytes(b"this is no database\n" * 500)


def torn(path):
    content = bytearray(path.read_bytes())
    content[4096 * 2 : 4096 * 6] = random.Random(1).randbytes(4096 * 4)
    path.write_bytes(content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:10000])


def altered(statement):
    def alter(path):
        with contextlib.closing(sqlite3.connect(path)) as link:
            link.executescript(statement)

    return alter


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (garbage, "is damaged"),
        (torn, "is damaged"),
        (cut_short, "is damaged"),
        (altered("UPDATE health SET record = x'ffffffff'"), "is damaged"),
        (altered("PRAGMA user_version = 99"), "from a later release"),
        (altered("PRAGMA application_id = 1"), "another program's"),
    ],
)
def test_a_file_that_cannot_be_used_is_reported_and_left_as_it_is(node, spoil, cause):
    node.start_lasting(NODE)
    node.stop()
    spoil(database(node))
    before = database(node).read_bytes()

    node.restart()
    until(lambda: value_for(node.metrics(), "gpuward_store_up") == 0)
    until(lambda: cause in node.run().stderr)
    assert cause in node.run("health", status=1).stdout
    assert "will be lost when the agent stops" in node.run("job", "start", "a", status=1).stderr
    for query in (["events"], ["job", "show", "b"], ["job", "list", "--since", "2100-01-01"]):
        failed = node.run(*query, status=1)
        assert (failed.stdout, "cannot be read" in failed.stderr) == ("", True)
    node.sim("xid", "48", "--gpu", "1")
    node.gpus_when_health_is("ok", "failed")
    node.await_rounds(2)
    # What is in memory is shown, but as an incomplete answer.
    events, stats = (node.json(query, status=1) for query in ("events", "stats"))
    assert [event["xid"] for event in events["events"]] == [48]
    assert cause in events["store_error"] == stats["store_error"]
    assert stats["energy_joules"] > 0
    assert node.json("job", "show", "a")["energy_joules"] > 0
    node.stop()
    assert database(node).read_bytes() == before


@pytest.fixture
def filler(node):
    """A file on a small disk that holds the state."""
    state = node.dir / "state"
    state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", state], check=True)
    yield state / "filler"
    subprocess.run(["umount", "--lazy", state], check=True)


def fill(filler):
    with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


@needs_root
@pytest.mark.parametrize("from_the_start", [False, True])
def test_on_a_full_disk_it_goes_on_and_catches_up(node, filler, from_the_start):
    if from_the_start:
        fill(filler)
    node.start_lasting(NODE)
    fill(filler)
    assert "will be lost" in node.run("job", "start", "a", status=1).stderr
    until(lambda: "the disk is full" in node.run().stderr)
    node.sim("xid", "48", "--gpu", "0")
    node.gpus_when_health_is("failed", "ok")
    node.await_rounds(2)

    filler.unlink()
    until(lambda: value_for(node.metrics(), "gpuward_store_up") == 1)
    node.kill()
    node.write("sim/kmsg", "")
    node.restart()
    assert node.json("job", "show", "a")["state"] == "running"
    assert [event["xid"] for event in node.events()] == [48]
    assert node.codes() == ["xid_48"]


@needs_root
def test_an_agent_that_starts_again_on_a_full_disk_has_its_records(node, filler):
    node.start_lasting(NODE)
    node.run("job", "start", "a")
    node.kill()
    # SQLite empties this file as it starts, and another writer may take the room.
    filler.with_name("simulated.db-shm").unlink()
    fill(filler)
    node.restart()
    assert node.json("job", "show", "a")["state"] == "running"
    filler.unlink()
    node.run("job", "stop", "a")


@needs_root
@pytest.mark.parametrize("end", [Server.kill, Server.stop])
def test_a_server_that_starts_again_on_a_full_disk_shows_its_fleet(fleet, filler, end):
    server = fleet.keep(Server())
    server.env["GPUWARD_STATE_DIR"] = str(filler.parent)
    fleet.servers.append(server.launch())
    fleet.add_node("gpu01")
    end(server)
    fill(filler)
    server.launch()
    server.await_state("gpu01", "up")
    filler.unlink()
    server.run("set", "--node=gpu01", "--gpu=0", "--power-limit=300")


@needs_root
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
@pytest.mark.parametrize("lost", [False, True])
def test_a_node_that_could_not_journal_an_expiry_is_asked_again(fleets, filler, database, lost):
    fleet = fleets(database)
    server = fleet.add_server()
    node = fleet.new_node("gpu01")
    node.env["GPUWARD_STATE_DIR"] = str(filler.parent)
    node.start_lasting(NODE)
    fleet.join(node)
    server.await_state("gpu01", "up")
    node.agent.send_signal(signal.SIGSTOP)
    server.run("set", "--node=gpu01", "--gpu=0", "--power-limit=300", "--timeout=1s", status=1)
    fill(filler)
    if lost:
        node.kill()
        node.restart()
    else:
        node.agent.send_signal(signal.SIGCONT)
    until(lambda: server.audit("gpu01")[-1]["code"] == "expired")
    assert server.audit("gpu01")[-1]["outcome"] == "unknown"

    filler.unlink()
    until(lambda: server.audit("gpu01")[-1]["outcome"] == "expired")


@needs_root
def test_the_outcome_of_a_change_that_met_a_full_disk_is_recorded_later(node, filler):
    setter = "nvmlDeviceSetPowerManagementLimit"
    node.start_lasting("gpus: [{values: {power_limit_watts: 400}}]")
    node.sim("fault", "hang", "--call", setter)
    change = node.spawn([node.program, "set", "--gpu=0", "--power-limit=300", "--timeout=5m"])
    until(lambda: setter in node.calls(0))
    fill(filler)
    node.sim("clear")
    assert change.wait(PATIENCE) == 0
    assert "is not recorded" in node.log.read_text()
    filler.unlink()
    assert [entry["outcome"] for entry in node.json("audit")["commands"]] == ["done"]


def test_two_agents_do_not_share_a_database(node):
    node.start_lasting(NODE)
    node.run("job", "start", "a")
    node.env["GPUWARD_RUNTIME_DIR"] = str(node.dir / "second")
    node.restart()
    assert "another agent uses" in node.run().stderr


def test_only_the_agents_user_can_read_it(node):
    node.start_lasting(NODE)
    node.run("job", "start", "a")
    assert {path.stat().st_mode & 0o777 for path in (node.dir / "state").iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("stored", "answers"),
    [
        ("database-v1.db", "database-v1.json"),
        ("database-v2.db", "database-v2.json"),
        ("database-v3.db", "database-v3.json"),
        ("database-v4.db", "database-v4.json"),
        ("database-v4-diagnoses.db", "database-v4-diagnoses.json"),
    ],
)
def test_a_database_of_each_version_opens_whole(node, stored, answers):
    database(node).parent.mkdir()
    shutil.copy(ROOT / "tests/samples" / stored, database(node))
    expected = json.loads((ROOT / "tests/samples" / answers).read_text())
    node.start_lasting(NODE)

    period = ["--since", expected["stats"]["start"], "--until", expected["stats"]["end"]]
    assert holds(node.json("job", "list")["jobs"], expected["jobs"])
    assert holds(node.events(*period), expected["events"])
    assert holds(node.json("stats", *period), expected["stats"])
    node.run("job", "start", "new")  # It succeeds only if the file has been migrated and written.
    assert holds(node.json("job", "list")["jobs"][1:], expected["jobs"])
    assert holds(node.api("/v1/diag")["runs"], expected.get("runs", []))
    owners = ["--since=2026-01-01", "--by=user,account,namespace,model,day"]
    rows = node.json("usage", *owners)["rows"]
    assert [row for row in expected.get("usage", []) if not any(holds(r, row) for r in rows)] == []


def test_a_database_of_version_3_keeps_its_failed_tests_and_its_baselines(node):
    database(node).parent.mkdir()
    shutil.copy(ROOT / "tests/samples/database-v3.db", database(node))
    node.start_lasting("gpus: [{count: 2}]")
    assert "diag_integer" in node.codes(1)
    (gpu,) = node.json("diag", "--gpu=0", "--only=fp32_speed", status=None)["gpus"]
    assert "this card's first result" in gpu["tests"][-1]["expected_from"]
