"""Files and messages of release 1, from tests/samples. Other suites read the rest of them."""

import contextlib
import json
import shutil
import socket
import ssl
import struct
import subprocess
import time

import pytest
from fleet import Server
from harness import GIB, PATIENCE, ROOT, holds, until
from manual import names_in_column

SAMPLES = ROOT / "tests/samples"
UUID = "GPU-11111111-2222-3333-4444-555555555555"


def test_every_stored_format_has_a_sample_that_a_test_reads():
    named = names_in_column("docs/architecture.md", "Sample")
    assert sorted(named) == sorted(path.name for path in SAMPLES.iterdir())
    tests = [*ROOT.glob("src/**/*_test.cc"), *ROOT.glob("tests/e2e/test_*.py")]
    text = "".join(path.read_text() for path in tests)
    assert [name for name in named if name not in text] == []


def test_a_scenario(node):
    first, divided, amd, *intel = node.json("--simulate", SAMPLES / "scenario-v1.yaml")["gpus"]
    assert holds(
        first,
        {"uuid": "GPU-first", "pci_address": "0000:1a:00.0", "minor": 3, "numa_node": 1}
        | {"metrics": {"power_watts": 230, "core_clock_hertz": 1410e6}}
        | {"missing": {"temperature_celsius": "not_permitted"}}
        | {"processes": [{"pid": 4000001, "name": "train", "memory_used_bytes": 40 * GIB}]},
    )
    assert holds(divided["partitions"], [{"profile": "3g.40gb", "gpu_instance": 5}])
    assert divided["missing"]["energy_joules"] == "error"
    assert amd["processes"][0]["partition_uuid"] == amd["partitions"][1]["uuid"]
    assert [len(gpu["tiles"]) for gpu in intel] == [2, 2]


def test_a_config_file(node):
    shutil.copy(SAMPLES / "config-v1.yaml", node.config)
    shutil.copy(SAMPLES / "scenario-v1.yaml", node.dir)
    del node.env["GPUWARD_LISTEN"]
    settings = {
        "listen": "off",
        "interval": "2s",
        "privacy": "own",
        "devices_exclude": ["intel:*"],
        "collect_disable": ["links"],
        "metrics_dialects": ["dcgm", "xpum"],
        "kube_mig_strategy": "single",
        "kube_resources": ["nvidia.com/gpu.shared x4 on 0", "example.com/half-gpu x1 on all"],
        "control_settings": [
            "compute_mode=exclusive_process power_limit=300W clocks=900-1410MHz on 0",
            "ecc=on persistence=on mig=off on nvidia:*",
        ],
    }
    assert holds(node.json("config", "check"), {"settings": settings, "warnings": []})


def test_a_generation_counts_on(node):
    stored = (SAMPLES / "generation-v1.bin").read_bytes()
    file = node.write("run/public/generation", stored)
    node.start("geforce")
    node.stop()
    (heading, then), (kept, now) = (struct.unpack("8sQ", b) for b in (stored, file.read_bytes()))
    assert kept == heading
    assert now > then == 1 << 40


def test_a_lent_mode_is_given_back(node):
    node.write("run/lent-modes", (SAMPLES / "lent-modes-v1.txt").read_bytes())
    gpu = f"{{uuid: {UUID}, values: {{compute_mode: exclusive_process}}}}"
    node.start(node.scenario(f"gpus: [{gpu}]"))
    node.gpu_when(0, lambda gpu: gpu["compute_mode"] == "default")
    assert node.json("audit")["commands"][-1]["who"] == "job:42"


def test_a_note_ends_its_job_at_that_time_since_boot(node):
    node.env["PBS_HOME"] = str(node.write("pbs/aux/42gpu", "gpu01-gpu0\n").parents[1])
    node.start_lasting("gpus: [{}]")
    node.run("batch", "prolog", "42", "root", "root", "train")
    node.stop()
    node.write("run/ended/torque-42", (SAMPLES / "ended-v1.txt").read_bytes())
    node.restart()
    job = node.json("job", "show", "42")
    assert job["state"] == "interrupted"
    ten_years = 3650 * 86400
    assert job["seconds"] + time.clock_gettime(time.CLOCK_BOOTTIME) == pytest.approx(
        ten_years, 1e-4
    )


def test_a_note_starts_its_job(node):
    """It holds only for its own boot, so the mark of that is renewed."""
    with open("/proc/sys/kernel/random/boot_id", "rb") as file:
        boot = file.read().strip()
    stored = (SAMPLES / "started-v1.bin").read_bytes()
    node.write("run/started/slurm-42.job", stored.replace(b"B" * 36, boot))
    node.start_ready(node.scenario(f"gpus: [{{uuid: {UUID}}}]"))
    expected = {"kind": "slurm", "user": "root", "state": "running", "gpus": [{"uuid": UUID}]}
    assert holds(node.json("job", "show", "42"), expected)


def test_pods_claims(node):
    """They hold only for their own boot and for minutes, so the two marks of those are renewed."""
    with open("/proc/sys/kernel/random/boot_id", "rb") as file:
        boot = file.read().strip()
    now = struct.pack("<q", time.clock_gettime_ns(time.CLOCK_BOOTTIME))
    stored = (SAMPLES / "pod-claims-v1.bin").read_bytes()
    node.write("run/pod-claims", stored.replace(b"B" * 36, boot).replace(b"T" * 8, now))
    node.start(node.scenario(f"gpus: [{{uuid: {UUID}}}]"))
    owner = {"kind": "pod", "namespace": "ml", "name": "train", "container": "main"}
    share = {"memory_share_bytes": GIB / 4, "utilization_share_ratio": 0.3}
    assert holds(node.gpu_when(0, lambda gpu: gpu["claims"])["claims"], [{"owner": owner} | share])


def openssl(folder, words):
    return subprocess.run(
        ["openssl", *words.split()], cwd=folder, check=True, capture_output=True
    ).stdout


def dial_as_node(server, name):
    openssl(server.dir, "genpkey -algorithm=ed25519 -out node.key")
    public = openssl(server.dir, "pkey -in node.key -pubout -outform=der").hex()
    token = server.token("join", "--hosts", name)
    joined = server.request("POST", "/v1/join", token, node=name, public_key=public).json
    context = ssl.create_default_context(cadata=joined["authority"])
    context.set_alpn_protocols(["gpuward/1"])
    context.load_cert_chain(
        server.write("node.pem", joined["certificate"]), server.dir / "node.key"
    )
    plain = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    return context.wrap_socket(plain, server_hostname="fleet.gpuward.internal")


@contextlib.contextmanager
def answer_as_server(fleet, node):
    """Has the node join a server, and takes that server's place. Gives the node's link."""
    make = "req -x509 -newkey ed25519 -nodes -days 2"
    openssl(node.dir, f"{make} -subj /CN=ca -keyout ca.key -out ca.pem")
    leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:fleet.gpuward.internal"
    openssl(
        node.dir, f"{make} -CA ca.pem -CAkey ca.key {leaf} -subj /CN=s -keyout s.key -out s.pem"
    )
    server = fleet.add_server(f"--ca-cert={node.dir}/ca.pem", f"--ca-key={node.dir}/ca.key")
    fleet.join(node)
    server.stop()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["gpuward/1"])
    context.load_cert_chain(node.dir / "s.pem", node.dir / "s.key")
    with socket.create_server(("127.0.0.1", server.port)) as listener:
        listener.settimeout(PATIENCE)
        node.start(node.scenario(f"gpus: [{{uuid: {UUID}, values: {{power_limit_watts: 400}}}}]"))
        with context.wrap_socket(listener.accept()[0], server_side=True) as link:
            link.settimeout(PATIENCE)
            yield link


def test_what_a_node_says_on_its_link(fleet):
    server = fleet.add_server()
    with dial_as_node(server, "gpu01") as link:
        link.sendall((SAMPLES / "link-from-node-v1.bin").read_bytes())
        node = server.await_state("gpu01", "down")
    gpus = [{"uuid": UUID, "index": 0, "pci_address": "0000:10:00.0"}, {"uuid": "GPU-expected"}]
    assert holds(node, {"reason": "its agent was stopped", "version": "0.1.0", "gpus": gpus})
    (entry,) = until(lambda: [e for e in server.audit("gpu01") if e["who"] == "user:root"])
    change = {"uuid": UUID, "action": "power_limit", "before": "300W", "after": "250W"}
    assert holds(entry, {"outcome": "done", "changes": [change]})


def test_an_agent_of_release_1_is_sent_nothing_about_diagnostic_runs(fleet):
    server = fleet.add_server(interval="60s")
    stream = (SAMPLES / "link-from-node-v1.bin").read_bytes()
    with dial_as_node(server, "gpu01") as link:
        # The first message is the report. The last would say that the agent is stopping.
        link.sendall(stream[: 4 + struct.unpack_from("<I", stream)[0]])
        server.await_state("gpu01", "up")
        for response in (
            server.request("POST", "/v1/nodes/gpu01/commands", diag="quick"),
            server.request("POST", "/v1/nodes/gpu01/commands", diag_cancel="run"),
            server.request("GET", "/v1/nodes/gpu01/diag"),
        ):
            assert response.json["code"] == "not_supported"
            assert "has no diagnostic runs" in response.json["detail"]


def test_what_an_agent_of_release_1_does_not_report_is_unknown(fleet):
    server = fleet.add_server(interval="60s")
    stream = (SAMPLES / "link-from-node-v1.bin").read_bytes()
    with dial_as_node(server, "gpu01") as link:
        link.sendall(stream[: 4 + struct.unpack_from("<I", stream)[0]])
        gpu = server.await_state("gpu01", "up")["gpus"][0]
        assert [gpu[key] for key in ("holders", "vbios_version", "links_up")] == [None] * 3
        server.run("nodes", "diff")


def test_an_agent_of_release_1_is_named_as_missing_from_the_records(fleet):
    server = fleet.add_server()
    with dial_as_node(server, "gpu01") as link:
        link.sendall((SAMPLES / "link-from-node-v1.bin").read_bytes())
        server.await_state("gpu01", "down")
    for command in (["usage"], ["job", "list"]):
        assert server.json(*command, "--node=all")["incomplete_nodes"] == ["gpu01"]
    assert "gpu01 is down" in server.run("events", "--node=gpu01", status=1).stderr


def test_the_servers_records(fleet):
    server = fleet.keep(Server())
    server.write("state/server/fleet.db.records", (SAMPLES / "records-v1.db").read_bytes())
    server.launch("--keep-records=3650d")
    server.run("nodes", "declare", "gpu01", "--gpus=2")
    for command, then in json.loads((SAMPLES / "records-v1.json").read_text()).items():
        assert holds(server.json(*command.split()), then), command


def test_what_a_server_says_on_its_link(fleet):
    node = fleet.new_node("gpu01")
    with answer_as_server(fleet, node) as link:
        link.sendall((SAMPLES / "link-from-server-v1.bin").read_bytes())
        assert node.gpu_when(1, lambda gpu: gpu["health"] == "lost")["uuid"] == "GPU-expected"
        (command,) = until(lambda: node.json("audit")["commands"])
        # It also asks for the snapshot, which starts with this mark.
        received = b""
        while b"GPUW" not in received:
            received += (part := link.recv(65536))
            assert part
    orders = [{"action": "power_limit", "value": "300W"}]
    assert holds(command, {"who": "token:admin", "gpu": "0", "orders": orders})
