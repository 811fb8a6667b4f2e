"""Who gets into a fleet's server, and what it shows them."""

import json
import os
import pty
import shutil
import subprocess
import time

import pytest
from builds import under_tsan
from clock import Clock
from fleet import NODE, Server, await_each, each
from harness import ROOT, holds, series, until, value_for
from limits import figures

pytestmark = under_tsan

DAY = 86400
ROLES = ["viewer", "operator", "admin"]
LEAST_ROLES = {
    "GET /": None,
    "GET /healthz": None,
    "GET /v1/metrics": None,
    "GET /openapi.json": None,
    "GET /metrics": "viewer",
    "GET /v1/targets": "viewer",
    "GET /v1/summary": "viewer",
    "GET /v1/map": "viewer",
    "GET /v1/nodes": "viewer",
    "GET /v1/differences": "viewer",
    "GET /v1/card": "viewer",
    "GET /v1/nodes/{node}": "viewer",
    "GET /v1/nodes/{node}/gpus": "viewer",
    "GET /v1/nodes/{node}/processes": "viewer",
    "GET /v1/nodes/{node}/health": "viewer",
    "GET /v1/nodes/{node}/topology": "viewer",
    "GET /v1/nodes/{node}/events": "viewer",
    "GET /v1/nodes/{node}/diag": "viewer",
    "GET /v1/nodes/{node}/stats": "viewer",
    "GET /v1/nodes/{node}/history": "viewer",
    "GET /v1/diag/search": "viewer",
    "GET /v1/jobs": "viewer",
    "GET /v1/jobs.csv": "viewer",
    "GET /v1/job": "viewer",
    "GET /v1/usage": "viewer",
    "GET /v1/usage.csv": "viewer",
    "GET /v1/repairs": "viewer",
    "GET /v1/breaker": "viewer",
    "POST /v1/breaker/reset": "operator",
    "POST /v1/nodes/{node}/commands": "operator",
    "GET /v1/audit": "operator",
    "GET /v1/audit/search": "operator",
    "POST /v1/nodes/{node}/drain": "operator",
    "POST /v1/nodes/{node}/resume": "operator",
    "POST /v1/declarations": "operator",
    "POST /v1/nodes/{node}/revoke": "admin",
    "DELETE /v1/nodes/{node}": "admin",
    "GET /v1/tokens": "admin",
    "POST /v1/tokens": "admin",
    "DELETE /v1/tokens/{name}": "admin",
    "GET /v1/notification-targets": "admin",
    "POST /v1/notification-targets": "admin",
    "POST /v1/notification-targets/{name}/test": "admin",
    "DELETE /v1/notification-targets/{name}": "admin",
    "POST /v1/join": "join",
}


@pytest.fixture
def server(fleet):
    return fleet.add_server()


def openssl(where, command):
    subprocess.run(["openssl", *command.split()], cwd=where, check=True, capture_output=True)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_every_role_on_every_route(fleets, database):
    server = fleets(database).add_server()
    described = server.request("GET", "/openapi.json", "").json["paths"]
    roles = {f"{m.upper()} {p}": op["x-role"] for p in described for m, op in described[p].items()}
    assert roles == LEAST_ROLES

    tokens = {role: server.token(role) for role in [*ROLES, "join"]} | {None: ""}
    for route, least in LEAST_ROLES.items():
        method, path = route.format(node="nowhere", name="nobody").split()
        allowed = ROLES[ROLES.index(least) :] if least in ROLES else [least]
        for role, token in tokens.items():
            status = server.request(method, path, token).status
            if least is None or role in allowed:
                assert status in (200, 400, 404), (route, role)
            else:
                assert status == (403 if role else 401), (route, role)


def test_wrong_tokens_are_held_back_without_locking_out_those_who_were_in(server):
    assert server.request("GET", "/v1/nodes").status == 200
    at_once, each_minute = figures("Wrong tokens")
    began = time.monotonic()
    statuses = [server.request("GET", "/v1/nodes", f"wrong{n}").status for n in range(2 * at_once)]
    assert statuses[:at_once] == [401] * at_once
    assert statuses.count(429) >= at_once - each_minute * (time.monotonic() - began) / 60
    assert server.request("GET", "/v1/nodes").status == 200


def test_a_token_expires_and_no_secret_is_stored_or_logged(fleet, server):
    brief, joining = server.token("operator", "--expires=1s"), server.token("join")
    node = fleet.add_node("gpu01", token=joining)
    until(lambda: server.request("GET", "/v1/nodes", brief).json.get("code") == "token_expired")
    assert joining not in server.run("token", "revoke", joining, status=2).stderr
    kept = b"".join(f.read_bytes() for f in [*server.files.glob("fleet.db*"), server.log, node.log])
    kept += (server.run("token", "list").stdout + server.run("audit", "--node=all").stdout).encode()
    for token in (brief, joining, server.admin_token()):
        assert token.split("_")[1].encode() not in kept
    for secret in ("admin.token", "fleet.db", "fleet.db-wal"):
        assert (server.files / secret).stat().st_mode & 0o077 == 0
    assert (node.dir / "state/enrolment").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "url",
    ["postgresql://u:hunter2@db/x", "postgres://db/x?password=hunter2", "postgresql://u:hunter2@["],
)
def test_a_password_in_an_argument_is_refused_and_not_repeated(node, url):
    assert "hunter2" not in node.run("server", "--database", url, status=2).stderr


def test_a_token_in_an_argument_is_refused_and_not_repeated(server):
    token = server.token("viewer", "--expires=never")
    for flags in (["--token-file", token], [f"--token={token}"]):
        assert token[8:24] not in server.run("nodes", *flags, status=2).stderr
    server.run("token", "create", "--role=viewer", "--expires=30", status=2)


def test_a_lost_admin_token_can_be_replaced_while_it_runs(server):
    old = server.admin_token()
    assert "another server uses" in server.run("server", status=1).stderr
    server.run("server", "--new-admin-token")
    assert [server.request("GET", "/v1/nodes", t).status for t in (old, None)] == [401, 200]


def test_a_database_of_version_1_opens_whole(fleet):
    server = fleet.keep(Server())
    (server.dir / "state/server").mkdir(parents=True)
    shutil.copy(ROOT / "tests/samples/fleet-v1.db", server.dir / "state/server/fleet.db")
    then = json.loads((ROOT / "tests/samples/fleet-v1.json").read_text())
    server.run("server", "--new-admin-token")
    server.launch()
    assert holds(server.request("GET", "/v1/nodes", gpus="true").json["nodes"], then["nodes"])
    assert holds(server.request("GET", "/v1/tokens").json["tokens"][:1], then["tokens"])
    times = {entry["time"] for entry in then["audit"]}
    logged = server.request("GET", "/v1/audit").json["commands"]
    assert holds([entry for entry in logged if entry["time"] in times], then["audit"])


def test_a_token_is_never_sent_to_a_server_with_another_authority(fleets, fleet, server):
    impostor = fleets().add_server()
    refused = fleet.join(fleet.new_node("gpu01"), server.token("join"), [impostor], status=1)
    assert "is not trusted" in refused.stderr
    assert "wrong token" not in impostor.log.read_text()


def test_a_single_use_token_works_once_and_only_for_a_new_name(fleet, server):
    token = server.token("join")
    node = fleet.add_node("gpu01", token=token)
    assert "used up" in fleet.join(fleet.new_node("gpu02"), token, status=1).stderr
    node.stop()
    server.await_state("gpu01", "down")
    assert "has joined before" in fleet.join(fleet.new_node("gpu01"), status=1).stderr
    server.run("token", "create", "--role=join", "--reusable", status=2)
    create = ["token", "create", "--role=join", "--hosts=gpu03"]
    assert "works only once" in server.run(*create).stderr
    assert "works only once" not in server.run(*create, "--reusable").stderr


def test_a_diskless_node_joins_again_but_never_over_a_connected_one(fleet, server):
    token = server.token("join", "--hosts=gpu[01-02]", "--reusable")
    first = fleet.add_node("gpu01", token=token)
    assert "is connected" in fleet.join(fleet.new_node("gpu01"), token, status=1).stderr
    assert "not for gpu03" in fleet.join(fleet.new_node("gpu03"), token, status=1).stderr
    assert fleet.join(fleet.new_node("GPU02.example.org"), token).stdout.startswith("gpu02 has")
    first.stop()
    server.await_state("gpu01", "down")

    # It has forgotten its GPUs, and has lost one.
    second = fleet.add_node(
        "gpu01", NODE.replace("[{}, {}, ", "[{}, {fault: vanish}, "), token=token
    )
    assert server.nodes()["gpu01"]["missing_gpus"] == 1
    assert each(second, "health") == ["ok", "ok", "lost"]
    first.restart()
    until(lambda: "replaced" in first.log.read_text())
    server.run("health", "accept", "--node=gpu01")
    until(lambda: server.nodes()["gpu01"]["expected_gpus"] == 2)


def test_a_revoked_node_is_dropped_and_takes_a_newer_token(fleet, server):
    token = server.token("join", "--hosts=gpu01", "--reusable")
    node = fleet.add_node("gpu01", token=token)
    server.run("nodes", "revoke", "gpu01")
    until(lambda: "run `gpuward join` again" in node.run("list").stderr)
    assert "not_connected" in node.run("doctor", "--json", status=1).stdout
    server.run("nodes", "drain", "gpu01", "--reason=fan")
    assert "drained: fan" in server.run("nodes", "--state=drained").stdout
    assert server.nodes()["gpu01"]["state"] == "down"
    server.run("nodes", "resume", "gpu01")
    assert "revoked" in fleet.join(node, token, status=1).stderr
    fleet.join(node)
    server.await_state("gpu01", "up")
    assert server.request("DELETE", "/v1/nodes/gpu01", dry_run="true").status == 400
    server.run("nodes", "remove", "gpu01")
    assert server.nodes() == {}
    assert "revoked" in fleet.join(node, token, status=1).stderr


def test_a_short_name_means_the_node_that_has_the_long_one(fleet, server):
    fleet.add_node("gpu01.example.org")
    assert "is connected" in fleet.join(fleet.new_node("gpu01"), status=1).stderr
    server.run("set", "--node=gpu01", "--gpu=0", "--power-limit=300")
    server.run("mig", "profiles", "--node=gpu01", status=1)
    logged = server.request("GET", "/v1/audit", node="gpu[01-02]").json["commands"]
    assert [entry["orders"][0]["action"] for entry in logged] == ["join", "join", "power_limit"]


@pytest.fixture
def clock(fleet):
    """Starts the fleet's server on a wall clock that the test moves."""
    server = fleet.keep(Server())
    clock = Clock(server)
    server.env |= clock.env
    fleet.servers.append(server.launch("--report-interval=1s", "--certificate-life=10d"))
    return clock


def test_a_node_outlives_its_first_certificate(fleet, clock):
    (server,) = fleet.servers
    node = fleet.add_node("gpu01")
    clock.set_ahead(6 * DAY)
    until(lambda: "renewed the certificate" in node.log.read_text())
    server.stop()
    node.stop()
    clock.set_ahead(12 * DAY)
    server.launch(*server.flags)
    node.restart()
    server.await_state("gpu01", "up")


def test_a_renewed_certificate_that_cannot_be_stored_is_logged_and_stored_later(fleet, clock):
    node = fleet.add_node("gpu01")
    before = (node.dir / "state/enrolment").read_bytes()
    obstacle = node.dir / "state/enrolment.new"
    obstacle.mkdir()
    clock.set_ahead(6 * DAY)
    until(lambda: "cannot store the renewed certificate" in node.log.read_text())
    fleet.servers[0].stop()  # No further renewal can make up for the failure.
    obstacle.rmdir()
    until(lambda: (node.dir / "state/enrolment").read_bytes() != before)


def test_a_sites_authority_and_certificate_replace_its_own(fleet):
    site = fleet.keep(Server()).dir
    make = "req -x509 -newkey rsa:2048 -nodes -days 2"
    usage = "-addext keyUsage=critical,keyCertSign"
    openssl(site, f"{make} {usage} -subj /CN=root -keyout root.key -out root.pem")
    signed = f"{make} -CA root.pem -CAkey root.key"
    openssl(site, f"{signed} {usage} -subj /CN=gpus -keyout ca.key -out ca.pem")
    leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost"
    openssl(site, f"{signed} {leaf} -subj /CN=web -keyout web.key -out web.pem")
    files = {"ca-cert": "ca.pem", "ca-key": "ca.key", "cert": "web.pem", "key": "web.key"}
    server = fleet.add_server(*(f"--{flag}={site / name}" for flag, name in files.items()))

    fleet.add_node("gpu01")
    assert (server.files / "ca.pem").read_text() == (site / "ca.pem").read_text()
    assert server.request("GET", "/v1/nodes", authority=site / "root.pem").status == 200
    trusting = ["nodes", "--ca-file", site / "root.pem", "--server"]
    server.run(*trusting, f"localhost:{server.port}")
    assert "mismatch" in server.run(*trusting, f"127.0.0.1:{server.port}", status=1).stderr
    wrong = [f"--cert={site}/web.pem", f"--key={site}/ca.key", f"--state-dir={site}"]
    assert "does not match the certificate" in server.run("server", *wrong, status=2).stderr


def test_nodes_are_filtered_and_totalled(fleet, server):
    fleet.add_node("gpu01")
    sick = fleet.add_node("gpu02")
    fleet.add_node("gpu03", "gpus: [{name: NVIDIA L4}]")
    server.run("nodes", "declare", "gpu[03-04]", "--gpus=2")
    server.run("nodes", "drain", "gpu01")
    sick.sim("xid", "48", "--gpu=0")
    until(lambda: server.nodes()["gpu02"]["health"] == "failed")

    for flags, names in [
        ("--state=up,unknown", "gpu02 gpu03 gpu04"),
        ("--health=failed", "gpu02"),
        ("--health=lost", "gpu03"),
        ("--model=a100", "gpu01 gpu02"),
        ("--free=1", "gpu02 gpu03"),
        ("--node=gpu0[1-2]", "gpu01 gpu02"),
    ]:
        assert " ".join(server.nodes(flags)) == names
    found = series(server.request("GET", "/metrics").text)
    assert value_for(found, "gpuward_fleet_nodes", state="drained") == 1
    assert value_for(found, "gpuward_fleet_gpu_health", state="failed") == 1
    summary = server.request("GET", "/v1/summary").json
    assert [summary[f"{k}_gpus"] for k in ("expected", "missing", "free", "unseen")] == [
        10,
        1,
        2,
        2,
    ]
    assert "never reported" in server.run("health", "--node=gpu03", status=2).stdout
    server.run("health", "--node=gpu01", status=0)
    server.run("health", "--node=gpu01,gpu04", status=3)


def test_a_reordering_changes_no_gpu_and_a_filter_is_no_loss(fleet, server):
    node = fleet.add_node("gpu01")
    uuids = each(node, "uuid")
    node.stop()
    node.sim("order", "2,0,1")
    node.restart()
    until(lambda: server.nodes()["gpu01"]["gpus"][0]["uuid"] == uuids[2])
    server.run("set", "--node=gpu01", "--gpu", uuids[0], "--power-limit=300")
    await_each(node, "power_limit_watts", [400, 300, 400])
    node.reload(f"devices: {{exclude: [{uuids[1]}]}}")
    until(lambda: server.nodes()["gpu01"]["expected_gpus"] == 2)
    assert server.nodes()["gpu01"]["health"] == "ok"


def test_a_command_that_is_sent_twice_runs_once(fleet, server):
    node = fleet.add_node("gpu01")
    path = "/v1/nodes/gpu01/commands"
    first = server.request("POST", path, body='{"id": "x", "gpu": [0, 1], "power_limit": 300}')
    second = server.request("POST", path, body="id=x&gpu=0,1&power_limit=300")
    assert (first.status, first.json) == (200, second.json)
    other = server.request("POST", path, body="id=x&gpu=0&power_limit=200")
    assert (other.status, other.json["code"]) == (409, "id_taken")
    await_each(node, "power_limit_watts", [300, 300, 400])
    refused = server.request("POST", path, gpu=2, ecc="off")
    assert (refused.status, refused.json["command"]["code"]) == (409, "gpu_in_use")
    for body in ('{"gpu": ', '{"powerlimit": 1}', "force=perhaps", "timeout=1h", "id=a%00"):
        assert server.request("POST", path, body=body).status == 400


def test_a_terminal_gets_a_progress_line_and_each_node_its_outcome(fleet, server):
    fleet.add_node("gpu01")
    ours, theirs = pty.openpty()
    command = [server.program, "set", "--node=gpu[01-02]", "--gpu=0", "--power-limit=300", "--json"]
    done = subprocess.run(command, env=server.env, stdout=subprocess.PIPE, stderr=theirs)
    assert "2 of 2 nodes, 1 failed" in os.read(ours, 9999).decode()
    answer = json.loads(done.stdout)
    assert [part["node"] for part in answer["nodes"] + answer["errors"]] == ["gpu01", "gpu02"]
    assert done.returncode == 1


def test_events_are_followed_across_nodes(fleet, server):
    nodes = [fleet.add_node(name) for name in ("a", "b")]
    command = [server.program, "events", "--node=all", "--follow", "--json"]
    follower = server.spawn(command, stdout=subprocess.PIPE)
    for name, node in zip("ba", reversed(nodes), strict=True):
        node.sim("xid", "31", "--gpu=0")
        assert json.loads(follower.stdout.readline())["node"] == name
