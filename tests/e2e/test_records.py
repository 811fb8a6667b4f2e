"""The records that a fleet's server keeps: jobs across nodes, usage by owner, and events."""

import json
import shutil
import signal

import pytest
from builds import under_tsan
from harness import ROOT, until
from schedulers import run_slurm_job, slurm_hook

NODE = """
every_gpu: {name: NVIDIA H100 80GB HBM3, values: {power_watts: 200, utilization_ratio: 0}}
gpus: [{minor: 0, values: {utilization_ratio: 0.5}}, {minor: 1}]
"""
GRACE = ("grace", 1002)
RECENT = "--since=yesterday"
on_each_database = pytest.mark.parametrize("kind", ["sqlite", "postgresql"])


def add_node(fleet, name, **options):
    return fleet.add_node(name, NODE, listen="127.0.0.1:0", **options)


def jobs(server, *flags, hosts="all", **options):
    return server.json("job", "list", "--node", hosts, *flags, **options)["jobs"]


def ids(server, *flags, **options):
    return [job["id"] for job in jobs(server, *flags, **options)]


def await_stopped(server, parts):
    def stopped():
        return sum(len(job["nodes"]) for job in jobs(server) if job["state"] == "stopped")

    until(lambda: stopped() == parts)


def rows(asked, by, *flags):
    return asked.json("usage", RECENT, "--by", by, *flags)["rows"]


def await_equal_usage(server, node, name):
    until(
        lambda: rows(server, "day,user,account", "--node", name) == rows(node, "day,user,account")
    )


@under_tsan
@on_each_database
def test_a_job_on_several_nodes_is_one_job_with_the_nodes_own_figures(fleets, kind):
    fleet = fleets(kind)
    server = fleet.add_server()
    other = fleet.add_server() if kind == "postgresql" else server
    first, second = (
        add_node(fleet, "gpu01", servers=[server]),
        add_node(fleet, "gpu02", servers=[other]),
    )
    run_slurm_job([first, second], "42", gpus="0,1")
    run_slurm_job([second], "43", user=GRACE, account="biology")
    run_slurm_job([first], "42", SLURM_CLUSTER_NAME="beta", gpus="1")
    await_stopped(server, 4)

    assert [(job["id"], job["nodes"]) for job in jobs(other)] == [
        ("42", ["gpu01"]),
        ("43", ["gpu02"]),
        ("42", ["gpu01", "gpu02"]),
    ]
    assert "1 more with this ID" in server.run("job", "show", "42", "--node=all").stderr
    job = server.json("job", "show", "42", "--node=gpu02")
    parts = [first.json("job", "show", "42", "--run=1"), second.json("job", "show", "42")]
    assert job["gpus"] == [gpu | {"node": part["node"]} for part in parts for gpu in part["gpus"]]
    for total in ("gpu_hours", "idle_gpu_hours", "energy_joules"):
        assert job[total] == pytest.approx(sum(part[total] for part in parts), abs=2e-6)
    assert (job["user"], job["name"], job["account"], job["gpu_count"]) == (
        "ada",
        "train",
        "physics",
        4,
    )
    text = server.run("job", "show", "42", "--node=gpu02").stdout
    assert "gpu[01-02]  slurm job 42 (train) of ada, stopped" in text
    assert "In all: 4 GPUs on 2 nodes" in text

    assert (
        ids(server, "--account=biology")
        == ids(server, "--user=grace")
        == ids(server, "--user=1002")
        == ["43"]
    )
    assert ids(server, "--sort=waste")[-1] == "43"
    assert ids(server, "--limit=1", "--page=2") == ids(server, "--limit=1", hosts="gpu02") == ["43"]
    assert (
        ids(server, "--limit=1", "--page=2", hosts="gpu02")
        == ids(server, "--until", job["end"])
        == ["42"]
    )

    await_equal_usage(other, first, "gpu01")
    await_equal_usage(server, second, "gpu02")
    by_account = {row["account"]: row["gpu_hours"] for row in rows(server, "account", "--node=all")}
    for account, total in by_account.items():
        own = sum(job["gpu_hours"] for job in jobs(server, "--account", account))
        assert total == pytest.approx(own, abs=5e-6)
    assert set(by_account) == {"physics", "biology"}


def test_a_requeued_job_is_another_run_even_on_other_nodes(fleet):
    server = fleet.add_server()
    first, second = add_node(fleet, "gpu01"), add_node(fleet, "gpu02")
    run_slurm_job([first], "42")
    run_slurm_job([second], "42", SLURM_JOB_RESTART_COUNT="1")
    for node in (first, second):
        node.run("job", "start", "by-hand")
    await_stopped(server, 2)
    until(lambda: jobs(server)[0]["nodes"] == ["gpu01", "gpu02"])
    assert [(job["id"], job["run"]) for job in jobs(server)] == [
        ("by-hand", 1),
        ("42", 2),
        ("42", 1),
    ]
    assert server.json("job", "show", "42", "--node=all", "--run=1")["nodes"] == ["gpu01"]


@on_each_database
def test_a_node_that_is_down_is_answered_for(fleets, kind):
    fleet = fleets(kind)
    server = fleet.add_server()
    node = add_node(fleet, "gpu01")
    slurm_hook(node, "prolog", "42")
    node.sim("xid", "31", "--gpu", "0")
    node.sim("xid", "43", "--gpu", "1")
    until(lambda: {event["xid"] for event in node.events()} >= {31, 43})
    node.stop()  # This saves the history, which the next agent then sends.
    node.restart()
    node.sim("xid", "13", "--gpu", "0")
    until(lambda: jobs(server) and jobs(server)[0]["fault_count"] >= 2)
    (events,) = server.json("events", "--node=gpu01")["nodes"]
    (stats,) = server.json("stats", "--node=gpu01")["nodes"]
    assert "as_of" not in events | stats
    until(
        lambda: server.json("job", "show", "42", "--node=all")["end"] > events["events"][-1]["time"]
    )
    node.kill()
    server.await_state("gpu01", "down")

    (stored,) = server.json("events", "--node=gpu01")["nodes"]
    assert stored["events"] == events["events"]
    assert stored["as_of"] >= events["events"][-1]["time"]
    done = server.run("events", "--node=gpu01", "--gpu=1")
    assert "gpu01 cannot be reached" in done.stderr
    assert ("Xid 43" in done.stdout, "Xid 31" in done.stdout) == (True, False)
    assert server.json("events", "--node=gpu01", "--until=1h")["nodes"][0]["events"] == []

    (stored,) = server.json("stats", "--node=gpu01")["nodes"]
    for key in ("index", "uuid", "name"):
        assert [gpu[key] for gpu in stored["gpus"]] == [gpu[key] for gpu in stats["gpus"]]
    assert stored["gpus"][0]["metrics"]["utilization_ratio"]["mean"] == 0.5
    assert stored["fault_count"] == stats["fault_count"]
    assert "only whole UTC days" in server.run("stats", "--node=gpu01").stderr

    job = server.json("job", "show", "42", "--node=gpu01")
    assert (job["state"], job["incomplete_nodes"]) == ("running", ["gpu01"])
    report = server.json("usage", "--node=all", RECENT)
    assert report["incomplete_nodes"] == ["gpu01"]
    assert "latest records of gpu01 are missing" in server.run("job", "list", "--node=all").stderr
    assert report["total"]["out_of_service_gpu_hours"] > 0

    server.run("nodes", "revoke", "gpu01")
    downtime = server.json("usage", "--node=all", RECENT)["total"]["out_of_service_gpu_hours"]
    assert downtime >= report["total"]["out_of_service_gpu_hours"]
    assert [job["state"] for job in jobs(server)] == ["interrupted"]
    server.run("nodes", "remove", "gpu01")
    assert ids(server, hosts="gpu01") == ["42"]
    assert server.json("job", "show", "42", "--node=gpu01")["state"] == "interrupted"


def test_a_frozen_node_is_answered_for(fleet):
    server = fleet.add_server(interval="60s")
    node = add_node(fleet, "gpu01")
    node.sim("xid", "31", "--gpu", "0")
    until(node.events)
    run_slurm_job([node], "42")
    await_stopped(server, 1)
    node.agent.send_signal(signal.SIGSTOP)
    assert "Xid 31" in server.run("events", "--node=gpu01").stdout


def test_what_happened_during_an_outage_arrives_once(fleet):
    server = fleet.add_server()
    node = add_node(fleet, "gpu01")
    run_slurm_job([node], "1")
    server.kill()
    run_slurm_job([node], "2")
    node.kill()
    node.restart()
    run_slurm_job([node], "3")
    server.launch(*server.flags)
    await_stopped(server, 3)
    assert ids(server) == ["3", "2", "1"]
    await_equal_usage(server, node, "gpu01")


def test_a_node_that_loses_its_database_keeps_its_earlier_records_on_the_server(fleet):
    server = fleet.add_server()
    node = add_node(fleet, "gpu01")
    run_slurm_job([node], "1")
    await_equal_usage(server, node, "gpu01")
    (before,) = rows(node, "user")
    slurm_hook(node, "prolog", "2", user=GRACE)
    until(lambda: len(jobs(server)) == 2)
    node.kill()
    for file in (node.dir / "state").glob("simulated.db*"):
        file.unlink()
    node.restart()
    run_slurm_job([node], "3")
    await_stopped(server, 2)
    assert [job["state"] for job in jobs(server)] == ["stopped", "interrupted", "stopped"]
    expected = pytest.approx(before["gpu_hours"] + rows(node, "user")[0]["gpu_hours"], abs=2e-6)
    until(lambda: rows(server, "user", "--node=all")[0]["gpu_hours"] == expected)


def test_a_node_that_joins_under_a_new_name_is_not_counted_twice(fleet):
    server = fleet.add_server()
    node = add_node(fleet, "gpu01")
    run_slurm_job([node], "1")
    await_equal_usage(server, node, "gpu01")
    node.env["NODE_NAME"] = "gpu09"
    node.stop()
    fleet.join(node)
    # What the node records before it first connects under its new name must arrive too.
    server.stop()
    node.restart()
    run_slurm_job([node], "2")
    server.launch(*server.flags)
    await_stopped(server, 2)
    assert [(job["id"], job["nodes"]) for job in jobs(server)] == [
        ("2", ["gpu09"]),
        ("1", ["gpu01"]),
    ]
    until(lambda: rows(server, "user", "--node=all") == rows(node, "user"))


@pytest.mark.parametrize("version", [1, 3])
def test_a_node_sends_what_an_earlier_release_recorded(fleet, version):
    server = fleet.add_server("--keep-records=3650d")
    node = fleet.new_node("gpu01")
    (node.dir / "state").mkdir()
    shutil.copy(ROOT / f"tests/samples/database-v{version}.db", node.dir / "state/simulated.db")
    stored = json.loads((ROOT / f"tests/samples/database-v{version}.json").read_text())
    node.start_lasting(NODE)
    fleet.join(node)
    until(lambda: sorted(ids(server)) == sorted(job["id"] for job in stored["jobs"]))
    assert server.json("job", "show", "train", "--node=all")["gpu_hours"] == pytest.approx(
        stored["jobs"][0]["gpu_hours"], abs=1e-6
    )
    run_slurm_job([node], "999")  # Everything earlier has arrived once this job has.
    until(lambda: "999" in ids(server))
    node.kill()
    server.await_state("gpu01", "down")
    sent = {event["id"] for event in server.json("events", "--node=gpu01")["nodes"][0]["events"]}
    assert sent >= {event["id"] for event in stored["events"]}


def test_a_drained_nodes_gpus_are_out_of_service(fleet):
    server = fleet.add_server()
    node = add_node(fleet, "gpu01")

    def capacity():
        total = node.json("usage", RECENT)["total"]
        return total["free_gpu_hours"], total["out_of_service_gpu_hours"]

    assert capacity()[1] == 0
    server.run("nodes", "drain", "gpu01")
    free, _ = until(lambda: (now := capacity())[1] > 0 and now)
    node.await_rounds(2)
    assert capacity()[0] == free
    server.run("nodes", "resume", "gpu01")
    until(lambda: capacity()[0] > free)
    until(
        lambda: rows(server, "node", "--node=all")[0]["out_of_service_gpu_hours"] == capacity()[1]
    )


def test_a_viewer_sees_no_user_and_a_private_node_sends_none(fleet):
    server = fleet.add_server()
    node = add_node(fleet, "gpu01")
    private = fleet.new_node("gpu02")
    private.config.write_text("privacy: own")
    private.start_lasting(NODE)
    fleet.join(private)
    run_slurm_job([node], "1")
    private.sim("add-process", "--gpu=1", "--uid=65534", "--name=secret-program")
    run_slurm_job([private], "2", user=GRACE, account="biology", SLURM_JOB_NAME="graces-idea")
    await_stopped(server, 2)

    until(lambda: len(rows(server, "user,account", "--node=all")) == 3)
    assert {row["user"] for row in rows(server, "user", "--node=gpu02")} == {None}
    assert [(job["user"], job["uid"], job["account"]) for job in jobs(server)] == [
        (None, None, "biology"),
        ("ada", 1001, "physics"),
    ]
    stored = b"".join(file.read_bytes() for file in server.files.glob("fleet.db*"))
    assert b"physics" in stored
    assert [word for word in (b"grace", b"nobody", b"secret-program") if word in stored] == []

    viewer = server.token("viewer")
    for path, parameters in (("/v1/jobs", {}), ("/v1/job", {"id": "1"}), ("/v1/usage", {})):
        answer = server.request("GET", path, viewer, **parameters).text
        assert '"physics"' in answer
        assert [word for word in ('"ada"', ":1001,", '"train"') if word in answer] == []
    as_viewer = {"env": {"GPUWARD_TOKEN": viewer}}
    assert "ada" not in server.run("job", "show", "1", "--node=all", **as_viewer).stdout
    for words in ("usage --by=user", "job list --user=ada", "job show 1 --user=ada"):
        assert (
            "role operator"
            in server.run(*words.split(), "--node=all", status=1, **as_viewer).stderr
        )

    private.reload("privacy: own\nfleet: {send_user_names: true}")
    run_slurm_job([private], "3", user=GRACE, account="biology")
    await_stopped(server, 3)
    assert jobs(server)[0]["user"] == "grace"
    until(
        lambda: (
            rows(private, "user,account")
            and any(row["user"] == "grace" for row in rows(server, "user", "--node=gpu02"))
        )
    )
    own = sum(job["gpu_hours"] for job in jobs(server, "--account=biology"))
    (biology,) = [
        row for row in rows(server, "account", "--node=all") if row["account"] == "biology"
    ]
    assert biology["gpu_hours"] == pytest.approx(own, abs=3e-6)


def test_any_bytes_are_a_jobs_id_on_postgresql(fleets):
    fleet = fleets("postgresql")
    server = fleet.add_server()
    node = add_node(fleet, "gpu01")
    node.run("job", "start", b"a\xff'; DROP TABLE jobs; --")
    assert until(lambda: ids(server)) == ["a\ufffd'; DROP TABLE jobs; --"]
    assert (
        server.json("job", "show", b"a\xff'; DROP TABLE jobs; --", "--node=all")["gpu_count"] == 2
    )


def test_the_servers_prices_are_reloaded(fleet):
    server = fleet.add_server()
    run_slurm_job([add_node(fleet, "gpu01")], "1")
    await_stopped(server, 1)
    assert "cost" not in rows(server, "user", "--node=all")[0]
    server.config.write_text("prices: {gpu_hour: 3600}")
    server.agent.send_signal(signal.SIGHUP)
    cost = until(lambda: rows(server, "user", "--node=all")[0].get("cost"))
    assert cost == pytest.approx(jobs(server)[0]["seconds"], abs=0.003)


def test_a_question_that_cannot_be_answered_is_refused(fleet):
    server = fleet.add_server()
    add_node(fleet, "gpu01")
    for words, status, message in (
        ("usage --node=gpu01,gpu1", 1, 'there is no node "gpu1"'),
        ("job list --node=cpu*", 1, "no node matches"),
        ("job show 7 --node=all", 1, 'there is no job "7"'),
        ("job show 7 --node=all --html", 2, "--html"),
        ("job list --node=all --gpu=0", 2, "--gpu"),
        ("job list --node=all --limit=0", 2, "limit"),
    ):
        assert message in server.run(*words.split(), status=status).stderr
    for flag in (
        "--keep-records=1h",
        "--keep-records=400",
        "--max-records-size=20",
        "--max-records-size=5W",
    ):
        assert flag.split("=")[0] in server.run("server", flag, status=2).stderr
