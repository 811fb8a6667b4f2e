"""One act of the soak, and proof that each of its checks can fail. scripts/soak runs it longer."""

import contextlib
import math
import signal
import subprocess
import sys

import pytest
from builds import needs_release_build
from harness import GIB, needs_root, until
from soak import footprint, plan, readings, run
from soak.reports import read_jobs
from soak.truth import Timeline, Truth, memory_of, now, watts_of
from soak.views import View

SEED = 1


@pytest.fixture
def soak(node):
    with contextlib.closing(run.Soak(node, SEED)) as made:
        yield made


@needs_root
@needs_release_build
def test_every_kind_of_fault_once(soak):
    soak.run(minutes=0, longest_fault=6)
    assert soak.struck.keys() == set(plan.kinds_on("sqlite"))
    assert all(soak.checked[surface] for surface in ["json", "metrics", "cli", "relay", "report"])
    assert soak.checked["snapshot"] or not soak.views.package
    assert all([soak.records.started, soak.records.receipts, soak.records.events])
    assert all([soak.orders.relayed, soak.orders.tokens, soak.offers.lists_checked])
    assert all([soak.workload.pods, soak.workload.processes, soak.copies.events["gpu01"]])


@needs_root
@needs_release_build
def test_records_outlast_the_faults_of_postgresql_and_its_replicas(node):
    with contextlib.closing(run.Soak(node, SEED, "postgresql")) as soak:
        soak.kinds = [*plan.ON_POSTGRESQL, "kill-peer", "cut-link"]
        soak.run(minutes=0, longest_fault=3)
        assert all([soak.struck.keys() == set(soak.kinds), soak.workload.pods])


def test_a_seed_decides_the_steps():
    first, again, other = (plan.act(s, 3, plan.kinds_on("sqlite"), True, 16) for s in (7, 7, 8))
    assert first == again != other


def change_gpu(**fields):
    return lambda view, truth: view.gpus[0].update(fields)


def change_metric(**values):
    return lambda view, truth: view.gpus[0]["metrics"].update(values)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (change_gpu(uuid="b"), "a UUID twice"),
        (change_gpu(index=1), "an index twice"),
        (change_gpu(uuid="unidentified-nvidia-0"), "does not have"),
        (lambda view, truth: view.gpus.pop(), "too few GPUs"),
        (change_gpu(health="lost"), "is lost, yet read"),
        (change_gpu(metrics={}), "ok but unread"),
        (change_gpu(age_seconds=None), "of no age"),
        (change_gpu(age_seconds=12), "12 s old"),
        (lambda view, truth: setattr(truth, "silent_since", view.asked - 6), "without an agent"),
        (change_metric(temperature_celsius=40), "temperature_celsius 40"),
        (change_metric(memory_total_bytes=81 * GIB), "memory_total_bytes"),
        (change_metric(power_watts=0), "power_watts 0"),
        (change_gpu(partitions=[{"uuid": "MIG-1", "metrics": {"any": 1}}]), "did not exist"),
    ],
)
def test_a_wrong_or_stale_reading_is_noticed(spoil, complaint):
    truth = Truth(["a", "b"])
    truth.temperature = Timeline(40)
    with truth.temperature.changing() as made:
        made(41)
    gpus = [
        {"uuid": uuid, "index": i, "health": "ok", "age_seconds": 0.5, "partitions": []}
        | {"metrics": {"memory_total_bytes": memory_of(i), "power_watts": watts_of(i)}}
        for i, uuid in enumerate(truth.uuids)
    ]
    view = View("json", now() + 1, now() + 1, gpus, complete=True)
    assert readings.check(view, truth) == 2
    spoil(view, truth)
    with pytest.raises(AssertionError, match=complaint):
        readings.check(view, truth)


def tamper(host, database, statement):
    # SQLite would resolve a path through /proc to one outside the namespace.
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    where = [host.dir / "state" / database, statement]
    subprocess.run([*host.wrapper, sys.executable, "-c", script, *where], check=True)


@needs_root
def test_a_loss_on_the_server_or_a_wrong_offer_is_noticed(soak, monkeypatch):
    server, orders, offers = soak.rig.server, soak.orders, soak.offers
    soak.rest()
    tamper(server, "server/fleet.db", "DELETE FROM commands")
    with pytest.raises(AssertionError, match="have these outcomes"):
        orders.check_caught_up()
    with pytest.raises(AssertionError, match="server's record"):
        orders.check_kept()
    server.run("nodes", "drain", "gpu01", "--reason=nobody")
    with pytest.raises(AssertionError, match="drained for nobody"):
        orders.check_kept()
    orders.tokens["forgotten"] = True
    with pytest.raises(AssertionError, match="are lost"):
        orders.check_kept()
    server.kill()
    with pytest.raises(AssertionError, match="acknowledges no"):
        orders.check_takes_work()

    soak.rig.kubelet.process.send_signal(signal.SIGSTOP)
    soak.node.sim("fault", "lost", "--gpu=1")
    soak.node.gpu_when(1, lambda gpu: gpu["health"] == "lost")
    with monkeypatch.context() as hurried:
        hurried.setattr("harness.PATIENCE", 1)
        with pytest.raises(AssertionError, match="for healthy"):
            offers.await_losses(soak.views.json)
    soak.rig.kubelet.process.send_signal(signal.SIGCONT)
    offers.await_losses(soak.views.json)
    with pytest.raises(AssertionError, match="does not recover"):
        offers.check_recovered()
    offers.whole.pop()
    with pytest.raises(AssertionError, match="but there are"):
        offers.check_lists()


@needs_root
def test_a_loss_is_noticed(soak):
    node, records = soak.node, soak.records
    records.raise_xid()
    soak.rest()
    for name, table, complaint in [
        ("simulated.db", "events", "event .* is now None"),
        ("audit-simulated.db", "commands", "audit record .* 0 times"),
        ("simulated.db", "jobs", "job .* 0 times"),
    ]:
        node.kill()
        tamper(node, name, f"DELETE FROM {table}")
        soak.rig.start_agent()
        with pytest.raises(AssertionError, match=complaint):
            records.check_kept()

    until(lambda: soak.rig.is_ready() and all(gpu["metrics"] for gpu in node.gpus()))
    with pytest.raises(AssertionError, match="Xids are events"):
        records.check_caught_up()
    node.sim("set", "--gpu=0", "power_limit_watts=160")
    node.gpu_when(0, lambda gpu: gpu["metrics"]["power_limit_watts"] == 160)
    with pytest.raises(AssertionError, match="limit is 160"):
        records.check_caught_up()

    node.sim("fault", "lost")
    with pytest.raises(AssertionError, match="does not recover"):
        until(soak.check_recovered)
    with pytest.raises(AssertionError, match="not acknowledged"):
        records.check_takes_work()

    job = next(iter(records.started.values()))
    with pytest.raises(AssertionError, match="has lasted 3600"):
        records.check_sums(job | {"seconds": 3600}, 1, 2)
    job["gpus"][0]["energy_joules"] = 10**6
    with pytest.raises(AssertionError, match="cannot take so much"):
        records.check_sums(job, 0, math.inf)


@contextlib.contextmanager
def replaced(owner, name, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, value)
        yield


@needs_root
def test_a_record_that_is_lost_doubled_or_wrong_is_noticed(soak, monkeypatch):
    soak.records.raise_xid()
    soak.workload.resting = False
    soak.workload.lanes.work()
    soak.rest()
    check_accounts_can_fail(soak)
    monkeypatch.setattr("soak.copies.LOOKS_FOR_A_COPY", 1)
    check_copies_can_fail(soak)


def check_accounts_can_fail(soak):
    accounts, workload, name = soak.accounts, soak.workload, "gpu02"
    node = soak.rig.nodes[name]
    jobs = read_jobs(node)
    job = next(job for job in jobs if job["kind"] == "slurm")
    others = [other for other in jobs if other is not job]
    for check, spoiled, complaint in [
        (accounts.check_jobs, others, "stored 0 times"),
        (accounts.check_jobs, [*jobs, job], "stored 2 times"),
        (accounts.check_jobs, [*jobs, job | {"id": "7"}], "never ran"),
        (accounts.check_jobs, [*others, job | {"gpu_hours": 1}], "but is charged"),
        (accounts.check_jobs, [*others, job | {"gpu_hours": -1}], "but is charged"),
        (accounts.check_jobs, [*others, job | {"user": "nobody"}], "nobody"),
        (accounts.check_owners, [*jobs, job | {"gpu_hours": 0.001}], f"s to {job['user']}"),
    ]:
        with pytest.raises(AssertionError, match=complaint):
            check(name, spoiled)
    with replaced(workload, "processes", []), pytest.raises(AssertionError, match="s to 5003"):
        accounts.check_owners(name, jobs)

    booked, *moments = accounts.last[name]
    for spoiled in [
        booked | {"For pods": booked["For pods"] + 1.5},
        {model: seconds - 600 for model, seconds in booked.items()},
    ]:
        accounts.last[name] = spoiled, *moments
        with pytest.raises(AssertionError, match="have passed on gpu02"):
            accounts.check_all_time_is_booked_once(name)


def check_copies_can_fail(soak):
    copies = soak.copies

    def spoil(statement, check, complaint):
        def is_noticed():
            with pytest.raises(AssertionError) as failure:
                check()
            return complaint in str(failure.value)  # Records on their way can fail it sooner.

        tamper(soak.rig.server, "server/fleet.db.records", statement)
        until(is_noticed)

    spoil("UPDATE fleet_usage SET gpu = gpu + 1000", copies.check_fleet_sums, "fleet's total")
    spoil("UPDATE node_usage SET id = -id", copies.check_usage, "differ in their usage")
    copies.shown.clear()
    spoil(
        "UPDATE job_parts SET record = (SELECT record FROM job_parts ORDER BY serial LIMIT 1)",
        copies.check_jobs,
        "shows the GPUs",
    )
    spoil(
        "INSERT INTO job_parts SELECT node, -serial, job, running, overview, record FROM job_parts",
        copies.check_jobs,
        "(1, 2)",
    )
    spoil("DELETE FROM job_parts", copies.check_jobs, "(1, None)")
    job = read_jobs(soak.node)[-1] | {"state": "stopped"}
    with pytest.raises(AssertionError, match="the server has the job"):
        copies.check_job(job | {"gpu_hours": 9}, [job])

    copies.note_events()
    soak.rig.stop_nodes()
    copies.check_events()
    spoil("DELETE FROM node_records", copies.check_events, "differ in their events")


@needs_root
def test_a_failure_gives_the_seed_and_the_steps(soak, monkeypatch):
    monkeypatch.setattr(plan, "act", lambda *_: [plan.Step("lost", 0, 0, 2)])
    monkeypatch.setattr(soak.faults, "strike", lambda _: soak.node.kill())
    with pytest.raises(AssertionError, match="ended by itself") as failure:
        soak.run(minutes=0)
    (note,) = failure.value.__notes__
    assert f"--seed {SEED}" in note
    assert note.endswith("lost 2")


@pytest.mark.parametrize(
    ("leak", "complaint"),
    [
        ("os.dup(0)", "grown in descriptors"),
        ("threading.Thread(target=time.sleep, args=[900], daemon=True).start()", "in threads"),
        ("kept.append(b'x' * 2**21)", "in memory"),
        ("os.fork() or os._exit(0)", "not reaped"),
    ],
)
def test_growth_is_noticed(node, monkeypatch, leak, complaint):
    monkeypatch.setattr(footprint, "JUDGES_MEMORY", True)
    script = f"import os, sys, threading, time\nkept = []\nfor _ in sys.stdin: {leak}; print()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    leaker = node.spawn([sys.executable, "-uc", script], **pipes)
    watch = footprint.Footprint("agent")
    for _ in range(15):
        leaker.stdin.write(b"\n")
        leaker.stdout.readline()
        watch.take(leaker.pid)
    with pytest.raises(AssertionError, match=complaint):
        watch.check_settled(leaker.pid, {leaker.pid})
    with pytest.raises(AssertionError, match="left behind"):
        watch.check_settled(leaker.pid, {leaker.pid, 1})
