"""Starting, stopping and reloading the agent, and what it publishes."""

import os
import re
import signal
import socket
import struct
from pathlib import Path

from builds import under_tsan
from harness import PATIENCE, children_of, is_running, until, value_for

pytestmark = under_tsan


def generation(node):
    magic, version, count = struct.unpack("4sIQ", (node.runtime / "public/generation").read_bytes())
    assert (magic, version) == (b"GPUG", 1)
    return count


def test_a_second_agent_exits_naming_the_first(node):
    first = node.start("geforce")
    for extra in ([], ["--background"]):
        refusal = node.run("agent", "--simulate", "h100", *extra, status=1).stderr
        assert f"already running in {node.runtime}, with PID {first.pid}" in refusal
    assert len(node.gpus()) == 1


def test_a_killed_agent_blocks_nothing_and_its_data_is_not_served(node):
    node.start("geforce").kill()
    node.agent.wait()
    before = generation(node)
    assert node.json()["gpus"] == []
    node.start("geforce")
    assert node.json()["source"] == "agent"
    assert generation(node) > before


def test_a_clean_stop_releases_the_driver_and_keeps_the_public_directory(node):
    node.start("h100-mig")
    node.await_rounds(2)
    inode = (node.runtime / "public").stat().st_ino
    node.stop()
    calls = node.calls()
    assert calls["nvmlShutdown"] == calls["nvmlInit_v2"] == 1
    assert calls["nvmlGpmSampleFree"] == calls["nvmlGpmSampleAlloc"]
    assert calls["nvmlEventSetFree"] == calls["nvmlEventSetCreate"]
    assert (node.runtime / "public").stat().st_ino == inode


def test_background_returns_when_ready_and_stop_ends_it(node):
    greeting = node.run("agent", "--background", "--simulate", "geforce").stderr
    pid = int(re.search(r"PID (\d+)", greeting)[1])
    node.port = int(re.search(r"127.0.0.1:(\d+)", greeting)[1])
    assert node.get("/readyz").status == 200
    assert str(pid) in node.run("agent", "--stop").stderr
    until(lambda: not is_running(pid))
    assert "no agent is running" in node.run("agent", "--stop").stderr


def test_a_failure_to_start_reaches_the_terminal_with_its_status(node):
    refusal = node.run("agent", "--background", "--simulate", "h1000", status=2).stderr
    assert 'no built-in scenario "h1000"' in refusal
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        refusal = node.run("agent", "--background", "--listen", address, status=1).stderr
    assert f"cannot listen on {address}: Address already in use" in refusal


def test_status_gives_the_pid_of_a_real_agent_only(node):
    assert "no agent is running" in node.run("agent", "--status", status=1).stderr
    node.run("list", "--simulate", "geforce")
    assert node.run("agent", "--status", status=1).stdout == ""
    agent = node.start("geforce")
    assert node.run("agent", "--status").stdout == f"{agent.pid}\n"


def test_systemd_is_told_when_it_is_ready_and_when_it_stops(node):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(node.dir / "notify"))
        systemd.settimeout(PATIENCE)
        node.start("geforce", wait=False, env={"NOTIFY_SOCKET": str(node.dir / "notify")})
        assert systemd.recv(100) == b"READY=1"
        assert node.get("/readyz").status == 200
        node.stop()
        assert systemd.recv(100) == b"STOPPING=1"


def test_a_probe_inherits_the_environment_but_no_descriptor(node):
    with node.config.open() as extra:
        agent = node.start("geforce", env={"MARK": "1"}, pass_fds=[extra.fileno()])
    (probe,) = children_of(agent.pid)
    assert b"MARK=1" in Path(f"/proc/{probe}/environ").read_bytes().split(b"\0")
    held = sorted(os.readlink(fd).split(":")[0] for fd in Path(f"/proc/{probe}/fd").iterdir())
    held = [path for path in held if not path.endswith("/state")]  # The simulated driver's own.
    assert held == ["/dev/null", "/dev/null", str(node.log), "anon_inode", "socket"]
    assert "libnvidia-ml" not in Path(f"/proc/{agent.pid}/maps").read_text()


def test_sighup_applies_a_good_config_and_keeps_it_over_a_bad_one(node):
    node.start("h100")
    node.reload("devices: {include: [2, 3]}\nmetrics: {dialects: [dcgm]}")
    until(lambda: [gpu["index"] for gpu in node.gpus()] == [2, 3])

    node.reload("devices:\n  include: [2, three]")
    found = node.metrics()
    assert value_for(found, "gpuward_config_loaded") == 0
    assert [labels["gpu"] for labels, _ in found["DCGM_FI_DEV_GPU_TEMP"]] == ["2", "3"]
    until(lambda: f"keeping the old config: {node.config}:2" in node.run().stderr)

    node.reload("proc_root: /elsewhere")
    until(lambda: len(node.gpus()) == 8)
    assert "the change of proc_root takes effect only after a restart" in node.log.read_text()


def test_the_public_snapshot_has_no_processes_and_serves_a_container(node):
    node.start("geforce")
    until(lambda: b"blender" in (node.runtime / "snapshot").read_bytes())
    container = node.dir / "container"
    container.mkdir()
    (container / "public").symlink_to(node.runtime / "public")
    seen = node.json("--runtime-dir", container)
    assert b"blender" not in (container / "public/snapshot").read_bytes()
    assert (seen["source"], seen["processes_shown"]) == ("agent", "none")
    assert seen["gpus"][0]["processes"] == []
    assert seen["gpus"][0]["metrics"]["power_limit_watts"] == 320


def test_a_frozen_agents_readings_go_stale_and_it_blames_no_gpu_afterwards(node):
    agent = node.start_ready("geforce")
    agent.send_signal(signal.SIGSTOP)
    gpu = until(lambda: (gpu := node.json()["gpus"][0])["health"] != "ok" and gpu)
    assert (gpu["metrics"], gpu["missing"]["power_watts"]) == ({}, "stale")
    assert gpu["reasons"][0]["code"] == "agent_stale"
    agent.send_signal(signal.SIGCONT)
    node.await_rounds(2)
    assert "unresponsive" not in node.log.read_text()


def test_a_runtime_directory_may_have_a_long_path(node):
    node.env["GPUWARD_RUNTIME_DIR"] = str(node.dir / ("long" * 40))
    node.start("geforce")
    assert node.json()["source"] == "agent"
