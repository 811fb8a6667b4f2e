"""Other users, other hosts and PID 1. Making those takes root."""

import json
import os
import signal
import subprocess

import pytest
from harness import NOBODY, PATIENCE, children_of, needs_root, until

pytestmark = needs_root


@pytest.fixture(autouse=True)
def _programs_that_anybody_can_run(node):
    node.let_anybody_run()


def names(seen):
    return sorted(process["name"] for process in seen["gpus"][0]["processes"])


def test_privacy_own_shows_a_user_only_their_own_processes(node):
    node.start(node.scenario("gpus: [{processes: [{name: roots}]}]"), umask=0o077)
    node.sim("add-process", "--name", "mine", "--uid", "65534")
    until(lambda: names(node.json(**NOBODY)) == ["mine", "roots"])
    until(lambda: [p["user"] for p in node.gpus()[0]["processes"]] == ["root", "nobody"])

    node.reload("privacy: own")
    until(lambda: names(node.json(**NOBODY)) == ["mine"])
    assert (node.runtime / "snapshot").stat().st_mode & 0o777 == 0o600
    assert names(node.json()) == ["mine", "roots"]
    assert names(node.api()) == [], "a caller over TCP could be anybody"


def test_without_root_it_runs_in_the_users_own_directories(node):
    home = node.dir / "home"
    home.mkdir(mode=0o700)
    os.chown(home, 65534, 65534)
    del node.env["GPUWARD_RUNTIME_DIR"], node.env["GPUWARD_STATE_DIR"]
    node.env |= {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    node.config.write_text("devices: {exclude: [1]}")
    node.start("a100-mig", **NOBODY)
    node.env["GPUWARD_RUNTIME_DIR"] = str(home / "gpuward")

    (gpu,) = node.json(**NOBODY)["gpus"]
    assert gpu["missing"]["memory_used_bytes"] == "not_permitted"
    assert gpu["partitions"][0]["metrics"]["memory_used_bytes"] == 31 << 30
    assert gpu["processes"][0]["name"] == "python"
    until((home / ".local/state/gpuward/gpu01/pins-simulated.json").exists)


def test_a_temporary_directory_that_somebody_else_made_is_refused(node):
    (node.dir / "gpuward-65534").mkdir(mode=0o777)
    elsewhere = {"GPUWARD_RUNTIME_DIR": "", "TMPDIR": str(node.dir)}
    refusal = node.run("agent", env=elsewhere, status=1, **NOBODY).stderr
    assert "gpuward-65534 is not a directory that only you can write" in refusal


def test_another_user_is_told_the_agents_pid_and_cannot_stop_it(node):
    agent = node.start("geforce")
    assert f"PID {agent.pid}" in node.run("agent", status=1, **NOBODY).stderr
    assert "Permission denied" in node.run("agent", "--stop", status=1, **NOBODY).stderr
    assert agent.poll() is None


def test_a_caller_from_another_host_gets_no_processes_and_no_drains_reason(node):
    setup = 'ip link set lo up && ip address add 192.0.2.1/32 dev lo && exec "$@"'
    wrapper = ["unshare", "--net", "sh", "-c", setup, "sh"]
    agent = node.start("geforce", "--listen", ":9490", wrapper=wrapper, wait=False)
    assert names(node.json())

    def seen_from(address):
        fetch = f"""import http.client
connection = http.client.HTTPConnection("{address}", 9490)
connection.request("GET", "/v1/gpus")
print(connection.getresponse().read().decode())"""
        command = ["nsenter", f"--net=/proc/{agent.pid}/ns/net", "/usr/bin/python3", "-c", fetch]
        return json.loads(subprocess.check_output(command, timeout=PATIENCE))

    assert "blender" in names(seen_from("127.0.0.1"))
    remote = seen_from("192.0.2.1")
    assert (names(remote), remote["processes_shown"]) == ([], "none")
    assert remote["gpus"][0]["metrics"]["power_limit_watts"] == 320

    def drain_seen_from(address):
        node.api_on_socket("/internal/cordon?state=drained_by_gpuward&reason=for-ada", "POST")
        return seen_from(address)["drain"]

    node.reload("scheduler: kubernetes")
    assert until(lambda: drain_seen_from("127.0.0.1"))["message"].endswith(": for-ada")
    remote = until(lambda: drain_seen_from("192.0.2.1"))
    assert remote["message"] == "the node is drained in Kubernetes"
    public = node.dir / "container/public"
    public.parent.mkdir()
    public.symlink_to(node.runtime / "public")
    shown = until(lambda: node.json("--runtime-dir", public.parent)["drain"])
    assert shown == remote


def test_as_pid_1_it_buries_orphans_and_obeys_sigterm(node):
    # In a chroot the root's propagation cannot be changed. unshare still makes /proc private.
    wrapper = ["unshare", "--pid", "--kill-child", "--mount-proc", "--propagation=unchanged"]
    outer = node.start("geforce", wrapper=wrapper)
    assert "runs with PID 1 " in node.log.read_text()
    (agent,) = children_of(outer.pid)
    (probe,) = children_of(agent)

    orphan = ["nsenter", f"--pid=/proc/{agent}/ns/pid", "sh", "-c", "sleep 300 &"]
    subprocess.run(orphan, check=True)
    (sleeper,) = set(children_of(agent)) - {probe}
    os.kill(sleeper, signal.SIGKILL)
    until(lambda: children_of(agent) == [probe])

    os.kill(agent, signal.SIGTERM)
    assert outer.wait(PATIENCE) == 0


def test_with_its_runtime_directory_full_it_goes_on_serving(node):
    node.runtime.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", node.runtime], check=True)
    try:
        node.start("geforce", env={"GPUWARD_SIM_DIR": str(node.dir / "sim")})

        def fill():
            with (node.runtime / "filler").open("ab") as filler:
                subprocess.run(["cat", "/dev/zero"], stdout=filler, stderr=subprocess.DEVNULL)
            return "No space left" in node.log.read_text()

        until(fill)
        first = node.json()["time"]
        later = until(lambda: (seen := node.json())["time"] != first and seen)
        assert later["gpus"][0]["health"] == "ok"
    finally:
        subprocess.run(["umount", "--lazy", node.runtime], check=True)


def test_a_container_with_the_public_directory_sees_a_dead_agents_data_as_stale(node):
    agent = node.start("geforce")
    mount = node.dir / "container/public"
    mount.mkdir(parents=True)
    subprocess.run(["mount", "--bind", "-o", "ro", node.runtime / "public", mount], check=True)
    try:

        def seen():
            return node.json("--runtime-dir", mount.parent)["gpus"]

        until(lambda: [gpu["health"] for gpu in seen()] == ["ok"])
        agent.kill()
        (gpu,) = until(lambda: (gpus := seen())[0]["health"] != "ok" and gpus)
        assert (gpu["reasons"][0]["code"], gpu["metrics"]) == ("agent_stale", {})
        node.start("geforce")
        until(lambda: [gpu["health"] for gpu in seen()] == ["ok"])
    finally:
        subprocess.run(["umount", "--lazy", mount], check=True)
