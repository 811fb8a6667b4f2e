"""Notifications from a server and from a lone agent, to a webhook on the loopback interface."""

import contextlib
import json
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
from fleet import NODE, Server
from harness import ROOT, children_of, holds, series, until, value_for
from webhook import SECRET, Webhook, add_target, configure_target


@pytest.fixture
def hook():
    with contextlib.closing(Webhook()) as made:
        yield made


def target(server, name="ops"):
    return next(each for each in server.json("notify", "list")["targets"] if each["name"] == name)


def faults(node):
    checks = node.json("doctor", status=None)["checks"]
    return {check["code"]: check["message"] for check in checks if check["verdict"] == "fault"}


def await_delivered(node):
    until(lambda: value_for(node.metrics(), "gpuward_notify_pending", target="ops") == 0)


def test_a_fault_says_what_where_whose_and_what_to_do_and_so_does_its_end(fleet, hook):
    server = fleet.add_server()
    slack = fleet.keep(Webhook())
    add_target(server, "ops", hook.url)
    add_target(server, "chat", slack.url, "--format=slack", "--on=gpu_failed", "--node=gpu[01-04]")
    add_target(server, "rack2", slack.url, "--node=gpu[20-29]")
    node = fleet.add_node("gpu01")
    node.sim("add-process", "--gpu=1", "--cgroup", "/system.slice/slurmstepd.scope/job_42/step_0")
    until(
        lambda: (
            "42"
            in json.dumps(
                server.request("GET", "/v1/nodes/gpu01").json["nodes"][0]["gpus"][1]["holders"]
            )
        )
    )
    node.sim("xid", "48", "--gpu=1")
    fault = hook.await_told("gpu_failed", gpu=1)
    assert fault["uuid"] == node.json()["gpus"][1]["uuid"]
    assert fault["message"]
    assert "reset" in fault["action"]
    assert fault["simulated"]
    assert [(job["kind"], job["id"]) for job in fault["jobs"]] == [("slurm", "42")]
    (message,) = until(lambda: slack.messages)
    assert "GPU failed: GPU 1 on gpu01" in message["text"]
    assert "Jobs: slurm 42" in message["text"]

    node.run("health", "clear", "--gpu=1")
    assert hook.await_told("recovery", gpu=1)["recovered_from"] == "gpu_failed"
    assert len(hook.told()) == 2
    assert target(server, "chat")["pending"] == target(server, "rack2")["pending"] == 0
    assert len(slack.messages) == 1


def test_a_dead_agent_is_told_but_a_drained_node_and_a_restart_of_the_server_are_not(fleet, hook):
    server = fleet.add_server()
    add_target(server, "ops", hook.url)
    dead, drained = fleet.add_node("gpu01"), fleet.add_node("gpu02")
    fleet.add_node("gpu03")
    server.kill()
    server.launch(*server.flags)
    for name in ("gpu01", "gpu02", "gpu03"):
        server.await_state(name, "up")
    server.run("nodes", "drain", "gpu02", status=None)
    drained.sim("xid", "48", "--gpu=0")
    until(lambda: server.nodes()["gpu02"]["health"] == "failed")
    drained.kill()
    dead.kill()
    assert "agent" in hook.await_told("node_down")["action"]
    dead.restart()
    hook.await_told("recovery")
    assert hook.told() == [("node_down", "gpu01", None), ("recovery", "gpu01", None)]


def test_messages_wait_through_an_outage_a_crash_and_a_restore_and_the_url_stays_secret(
    fleet, hook
):
    server = fleet.add_server()
    shown = add_target(server, "ops", hook.url + "?a=,,b").stdout
    node = fleet.add_node("gpu01")
    hook.status = 503
    for gpu in "012":
        node.sim("xid", "48", "--gpu", gpu)
    until(lambda: target(server)["pending"] == 3 and "notify_failing" in faults(server))
    assert (
        "to ops: the target answered with the HTTP status 503" in faults(server)["notify_failing"]
    )
    metrics = server.request("GET", "/metrics").text
    assert value_for(series(metrics), "gpuward_notify_failures", target="ops") >= 3
    refused = server.run("notify", "test", "ops", status=1).stderr
    listed = server.run("notify", "list").stdout
    assert "503" in refused
    assert "503" in listed
    audit = server.request("GET", "/v1/audit").text
    assert "notify_add" in audit
    shown += metrics + refused + listed + audit + str(target(server)) + server.log.read_text()
    assert SECRET not in shown
    assert str(hook.server.server_port) not in refused

    server.run("server", "backup", server.dir / "backup")
    server.kill()
    for file in server.files.glob("fleet.db*"):
        file.unlink()
    server.run("server", "restore", server.dir / "backup", "--yes")
    hook.status = 200
    server.launch(*server.flags)
    server.await_state("gpu01", "up")
    until(lambda: target(server)["pending"] == 0 and "notify_failing" not in faults(server))
    assert len(hook.messages) == 1
    assert "GPUs 0-2 on gpu01" in hook.messages[0]["text"]
    node.run("health", "clear", "--gpu=2")
    hook.await_told("recovery", gpu=2)
    assert len(hook.told()) == 4


def test_one_replica_sends_and_another_takes_over(fleets, hook):
    fleet = fleets("postgresql")
    first = fleet.add_server()
    add_target(first, "ops", hook.url)
    until(lambda: "gpuward_notify_pending" in first.request("GET", "/metrics").text)
    second = fleet.add_server()
    node = fleet.add_node("gpu01", servers=[second])
    node.sim("xid", "48", "--gpu=0")
    hook.await_told("gpu_failed", gpu=0)
    until(lambda: target(second)["pending"] == 0)
    first.kill()
    node.sim("xid", "48", "--gpu=1")
    hook.await_told("gpu_failed", gpu=1)
    assert hook.told() == [("gpu_failed", "gpu01", 0), ("gpu_failed", "gpu01", 1)]


def test_only_an_admin_manages_targets_and_bad_input_is_refused(fleet, hook):
    server = fleet.add_server()
    for url, flags, cause in [
        (f"file:///{SECRET}", [], "must start with https://"),
        ("", [], "must start with https://"),
        (f"{hook.url}\n{hook.url}", [], "a second line"),
        (hook.url, ["--format=xml"], "json, slack, alertmanager"),
        (hook.url, ["--on=fire"], "gpu_failed, gpu_lost"),
        (hook.url, ["--on=recovery"], "the list has none"),
        (hook.url, ["--node=gpu[1-"], "node"),
    ]:
        refused = add_target(server, "ops", url, *flags, status=2).stderr
        assert cause in refused
        assert SECRET not in refused
    for words in (["ops", "--url-file", hook.url], [hook.url, "--url-file=x"]):
        assert SECRET not in server.run("notify", "add", *words, status=2).stderr
    add_target(server, "ops", hook.url)
    assert "already" in add_target(server, "ops", hook.url, status=1).stderr

    operator = {"GPUWARD_TOKEN": server.token("operator")}
    for words in (["list"], ["test", "ops"], ["remove", "ops"]):
        assert "needs the role admin" in server.run("notify", *words, env=operator, status=1).stderr
    assert not hook.messages

    hook.open.clear()
    test = server.spawn([server.program, "notify", "test", "ops"])
    (child,) = until(lambda: children_of(server.agent.pid))
    until(lambda: b"--deliver" in Path(f"/proc/{child}/cmdline").read_bytes())
    assert SECRET.encode() not in Path(f"/proc/{child}/cmdline").read_bytes()
    hook.open.set()
    assert test.wait() == 0
    assert hook.told() == [("test", None, None)]
    until(lambda: not children_of(server.agent.pid))

    server.run("notify", "remove", "ops")
    assert "no notification target" in server.run("notify", "remove", "ops", status=1).stderr
    assert "notify_remove" in server.request("GET", "/v1/audit").text
    assert server.json("notify", "list") == {"targets": []}


def test_a_lone_agent_neither_repeats_nor_loses_a_message_when_it_restarts(node, hook):
    configure_target(node, hook.url)
    node.start_lasting(NODE)
    node.run("notify", "test", "ops")
    node.sim("xid", "48", "--gpu=2")
    (job,) = hook.await_told("gpu_failed", gpu=2)["jobs"]
    assert job["user"]
    await_delivered(node)

    hook.status = 500
    node.sim("fault", "lost", "--gpu=0")
    until(lambda: "notify_failing" in faults(node))
    assert value_for(node.metrics(), "gpuward_notify_failures", target="ops") >= 3
    assert SECRET not in node.log.read_text() + str(faults(node))
    node.kill()
    hook.status = 200
    node.restart()
    until(lambda: len(hook.told()) > 2 and "notify_failing" not in faults(node))
    node.run("health", "clear", "--gpu=2")
    hook.await_told("recovery", gpu=2)
    # A message that was on its way at the kill may arrive too, with the same ID as its repetition.
    kinds = {incident["id"]: incident["kind"] for incident in hook.incidents()}
    assert list(kinds.values()) == ["test", "gpu_failed", "gpu_lost", "recovery"]
    assert hook.told().count(("gpu_failed", "gpu01", 2)) == 1
    assert (node.dir / "state/notifications-simulated.db").stat().st_mode & 0o077 == 0

    node.reload("version: 1")
    until(lambda: "gpuward_notify_pending" not in node.metrics())


def test_https_trusts_the_hosts_authorities_and_no_others(node):
    certificate, key = node.dir / "certificate.pem", node.dir / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hook"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with contextlib.closing(Webhook(tls)) as hook:
        configure_target(node, hook.url)
        assert "not trusted" in node.run("notify", "test", "ops", status=1).stderr
        node.run("notify", "test", "ops", env={"SSL_CERT_FILE": str(certificate)})
        # A container sees its host's files below the sysroot.
        node.write("root/etc/pki/tls/certs/ca-bundle.crt", certificate.read_text())
        node.run("notify", "test", "ops")
        assert len(hook.messages) == 2


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (f"{{name: a, url: 'https://localhost/{SECRET}'}}", "the URL is a secret"),
        (f"{{name: a, url_file: 'https://localhost/{SECRET}'}}", "not the name of a file"),
        (f"'https://localhost/{SECRET}'", "needs the keys name and url_file"),
        ("{name: a, url_file: hook.url}", "must be absolute"),
        ("{name: a, url_file: /a, on: []}", "nothing would ever be sent"),
        ("{name: a, url_file: /a}, {name: A, url_file: /b}", "already a target named a"),
    ],
)
def test_a_bad_target_in_the_config_is_refused(node, entry, cause):
    node.config.write_text(f"notify: [{entry}]")
    refused = node.run("config", "check", status=2).stderr
    assert cause in refused
    assert SECRET not in refused


def test_a_failing_on_change_shows_in_doctor_and_metrics_until_it_works(node):
    script = node.write("on-change", f"#!/bin/sh\ntest -e {node.dir}/works\n")
    script.chmod(0o755)
    node.config.write_text(f"health: {{on_change: {script}}}")
    node.start_lasting(NODE)
    node.sim("xid", "48", "--gpu=0")
    assert "exited with status 1" in until(lambda: faults(node).get("on_change_failing"))
    assert value_for(node.metrics(), "gpuward_on_change_failures") >= 1
    node.write("works", "")
    node.run("health", "clear", "--gpu=0")
    until(lambda: value_for(node.metrics(), "gpuward_on_change_failures") == 0)
    assert "on_change_failing" not in faults(node)


def test_an_agent_delivers_what_version_1_of_its_database_holds(node, hook):
    configure_target(node, hook.url)
    (node.dir / "state").mkdir()
    stored = node.dir / "state/notifications-simulated.db"
    shutil.copy(ROOT / "tests/samples/notifications-v1.db", stored)
    node.start_lasting(NODE)
    then = json.loads((ROOT / "tests/samples/notifications-v1.json").read_text())
    assert holds(hook.await_told("gpu_failed", gpu=2), then)
    assert hook.await_told("recovery", gpu=2)["since"] == then["since"]


def test_a_server_opens_the_targets_in_version_2_of_its_database(fleet):
    server = fleet.keep(Server())
    (server.dir / "state/server").mkdir(parents=True)
    shutil.copy(ROOT / "tests/samples/fleet-v2.db", server.dir / "state/server/fleet.db")
    server.run("server", "--new-admin-token")
    server.launch()
    assert holds(target(server), json.loads((ROOT / "tests/samples/fleet-v2.json").read_text()))
