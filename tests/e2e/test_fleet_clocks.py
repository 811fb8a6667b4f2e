"""A fleet states true ages, and a clock that is wrong for a while leaves nothing behind in it."""

import contextlib
import signal
import sqlite3
import time

import pytest
from clock import Clock
from fleet import NODE, Server
from harness import until

DAY = 86400


def clocked_server(fleet, ahead=0):
    server = fleet.keep(Server())
    clock = Clock(server)
    clock.set_ahead(ahead)
    server.launch("--report-interval=1s", database=fleet.database, env=clock.env)
    fleet.servers.append(server)
    return server, clock


def test_a_certificate_that_was_renewed_in_the_future_still_lets_its_node_in(fleet):
    server, clock = clocked_server(fleet)
    node = fleet.add_node("gpu01")
    clock.set_ahead(800 * DAY)
    until(lambda: "renewed the certificate" in node.log.read_text())
    server.stop()
    server.launch(*server.flags)
    server.await_state("gpu01", "up")


@pytest.mark.parametrize("days", [800, -800])
def test_a_server_that_was_founded_at_a_wrong_time_needs_no_restart(fleet, days):
    server, clock = clocked_server(fleet, days * DAY)
    assert "clock" in server.run("nodes", status=1).stderr
    clock.set_ahead(0)
    until(lambda: server.run("nodes", status=None).returncode == 0)
    fleet.add_node("gpu01")


@pytest.mark.parametrize("days", [300, -300])
def test_a_node_whose_clock_is_months_off_is_commanded(fleet, days):
    server, node = fleet.add_server(), fleet.new_node("gpu01")
    clock = Clock(node)
    clock.set_ahead(days * DAY)
    node.env |= clock.env
    node.start_lasting(NODE)
    fleet.join(node)
    server.await_state("gpu01", "up")
    server.run("set", "--node=gpu01", "--gpu=0", "--power-limit=300")


def test_a_lost_command_from_the_future_is_asked_about(fleet):
    server, clock = clocked_server(fleet, 3600)
    node = fleet.add_node("gpu01")
    node.agent.send_signal(signal.SIGSTOP)
    server.run("set", "--node=gpu01", "--gpu=0", "--power-limit=300", "--timeout=1s", status=1)
    node.kill()
    assert server.audit("gpu01")[-1]["outcome"] == "unknown"
    clock.set_ahead(0)
    node.restart()
    until(lambda: server.audit("gpu01")[-1]["outcome"] == "expired")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_revocation_bars_the_tokens_before_it_whatever_their_dates(fleets, database):
    fleet = fleets(database)
    server, clock = clocked_server(fleet, 7200)
    earlier = server.token("join", "--hosts=gpu01", "--reusable")
    node = fleet.add_node("gpu01", token=earlier)
    clock.set_ahead(3600)
    server.run("nodes", "revoke", "gpu01")
    clock.set_ahead(0)
    assert "revoked" in fleet.join(node, earlier, status=1).stderr
    fleet.join(node)
    server.await_state("gpu01", "up")


def test_a_relayed_reading_is_no_younger_than_on_its_node(fleet):
    server, node = fleet.add_server(), fleet.new_node("gpu01")
    node.start(node.scenario(NODE), interval="60s")
    fleet.join(node)
    server.await_state("gpu01", "up")
    age = node.gpu_when(0, lambda gpu: gpu["age_seconds"] > 2)["age_seconds"]
    relayed = server.request("GET", "/v1/nodes/gpu01/gpus").json
    for document in (relayed, server.json("list", "--node=gpu01")["nodes"][0]):
        assert document["gpus"][0]["age_seconds"] >= age


def test_a_server_whose_clock_has_jumped_back_neither_drops_nor_backdates_records(fleet):
    server, clock = clocked_server(fleet)
    node = fleet.add_node("gpu01", listen="127.0.0.1:0")

    def query(statement):
        with contextlib.closing(sqlite3.connect(server.files / "fleet.db.records")) as database:
            return database.execute(statement).fetchone()[0]

    until(lambda: node.json("usage") and server.json("usage", "--node=all")["total"]["gpu_hours"])
    clock.set_ahead(-800 * DAY)
    # No command can reach the server now, because its certificate's dates are wrong.
    node.sim("add-process", "--gpu=0", "--uid=5001")
    node.run("job", "start", "train")
    node.sim("xid", "13", "--gpu=1")
    until(node.events)
    node.await_rounds(3)
    node.run("job", "stop", "train")
    until(lambda: query("SELECT count(*) FROM job_parts WHERE running = 0"))
    assert query("SELECT count(*) FROM node_usage WHERE CAST(user_name AS TEXT) = '5001'") == 1
    for oldest in ("SELECT min(last) FROM jobs", "SELECT min(time) FROM node_records"):
        assert query(oldest) / 1000 > time.time() - 2 * DAY

    # A server looks for expired records as it starts.
    node.stop()
    server.stop()
    server.launch(*server.flags)
    node.restart()
    node.run("job", "start", "later")
    until(lambda: query("SELECT count(*) FROM jobs") == 2)
    assert query("SELECT count(DISTINCT log) FROM node_usage") == 1, "the usage is stored twice"
