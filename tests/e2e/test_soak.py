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
    assert soak.struck.keys() == set(plan.KINDS)
    assert all(soak.checked[surface] for surface in ["json", "metrics", "cli", "relay", "report"])
    assert soak.checked["snapshot"] or not soak.views.package
    assert all([soak.records.started, soak.records.receipts, soak.records.events])
    assert all([soak.orders.relayed, soak.orders.tokens, soak.offers.lists_checked])


def test_a_seed_decides_the_steps():
    assert plan.act(7, 3, True, 16) == plan.act(7, 3, True, 16) != plan.act(8, 3, True, 16)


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
