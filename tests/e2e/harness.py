"""Runs the real programs against a simulated node in a directory of its own."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("E2E_BUILD") or ROOT / "build")
PEERS = Path(os.environ.get("E2E_PEERS") or "/nonexistent")
CAPTURES = Path(os.environ.get("E2E_CAPTURES") or ROOT.parent / "shared" / "data")
FRONTS = BUILD / "lib/gpuward/compat"

needs_captures = pytest.mark.skipif(not CAPTURES.is_dir(), reason="no captures from real GPUs")


def can_unshare():
    probe = subprocess.run(["unshare", "--net", "--pid", "--fork", "true"], capture_output=True)
    return probe.returncode == 0


needs_root = pytest.mark.skipif(os.geteuid() != 0 or not can_unshare(), reason="needs root")
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}

MIB = 1 << 20
GIB = 1 << 30

# Generous, because it only decides when a test that has already failed gives up.
PATIENCE = 90


def until(condition):
    """Gives the first true result of `condition`, which is tried again and again."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.05)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def holds(now, then):
    """Whether today's document has all that an earlier release's had."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def children_of(pid):
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            stat = Path(f"/proc/{name}/stat").read_bytes()
            if int(stat.rpartition(b") ")[2].split()[1]) == pid:
                children.append(int(name))
    return children


def series(text):
    """Prometheus text as {name: [(labels, value)]}."""
    found = {}
    for line in text.splitlines():
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups()
            pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels or "")
            found.setdefault(name, []).append((dict(pairs), float(value)))
    return found


def value_for(found, name, **labels):
    (value,) = [v for have, v in found[name] if labels.items() <= have.items()]
    return value


class Node:
    def __init__(self):
        self.dir = Path(tempfile.mkdtemp(prefix="gpuward-test-"))
        self.dir.chmod(0o755)
        self.program = BUILD / "bin" / "gpuward"
        self.runtime = self.dir / "run"
        self.root = self.dir / "root"
        self.root.mkdir()
        self.config = self.write("config.yaml", "")
        self.log = self.write("agent.log", "")
        self.agent = None
        self.port = None
        self.processes = []
        self.wrapper = []
        reports = f"log_path={self.dir}/sanitizer"
        self.env = {
            "PATH": os.environ["PATH"],
            "NODE_NAME": "gpu01",
            "GPUWARD_CONFIG": str(self.config),
            "GPUWARD_RUNTIME_DIR": str(self.runtime),
            "GPUWARD_STATE_DIR": str(self.dir / "state"),
            # So that a machine's real GPUs are never read.
            "GPUWARD_NVML_LIBRARY": str(self.dir / "libnvidia-ml.so.1"),
            "GPUWARD_SYSROOT": str(self.root),
            "GPUWARD_LISTEN": "127.0.0.1:0",
            "ASAN_OPTIONS": reports,
            "UBSAN_OPTIONS": reports,
            "TSAN_OPTIONS": reports,
        }

    def write(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def let_anybody_run(self):
        for folder in ("bin", "lib"):
            shutil.copytree(BUILD / folder, self.dir / folder)
        self.program = self.dir / "bin/gpuward"

    def scenario(self, text):
        return self.write("scenario.yaml", text)

    def spawn(self, command, env=None, **options):
        process = subprocess.Popen(command, env=self.env | (env or {}), **options)
        self.processes.append(process)
        return process

    def run(self, *arguments, status=0, env=None, **options):
        done = subprocess.run(
            [*self.wrapper, self.program, *arguments],
            env=self.env | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
            **options,
        )
        assert status in (None, done.returncode), done.stderr + done.stdout
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def sim(self, *arguments):
        return self.run("sim", *arguments).stdout.strip()

    def calls(self, gpu=None):
        status = self.json("sim", "status")
        return (status if gpu is None else status["gpus"][gpu])["calls_by_function"]

    def simulated(self, position=0):
        return self.json("sim", "status")["gpus"][position]

    def explain(self, key, position=0):
        return self.json("explain", key)["metrics"][0]["gpus"][position]

    def start(self, scenario, *arguments, interval="200ms", wrapper=(), wait=True, **options):
        """Starts an agent, and waits until its first round is complete."""
        simulate = ["--simulate", scenario] if scenario else []
        command = [*wrapper, self.program, "agent", *simulate, "--interval", interval, *arguments]
        with self.log.open("w") as log:
            self.agent = self.spawn(command, stderr=log, **options)

        def greeted():
            assert self.agent.poll() is None, self.log.read_text()
            return re.search(r"runs with PID.*", self.log.read_text())

        port = re.search(r"serving http://\S+:(\d+)", until(greeted)[0])
        self.port = port and int(port[1])
        if wait:
            until(lambda: b'"starting"' not in self.get("/readyz").body)
        return self.agent

    def stop(self):
        self.agent.terminate()
        assert self.agent.wait(PATIENCE) == 0

    def start_lasting(self, text, **options):
        """On a simulation that goes on as it is when the agent is started again."""
        self.env["GPUWARD_SIM_DIR"] = str(self.dir / "sim")
        self.restart = lambda: self.start_ready(self.scenario(text), **options)
        return self.restart()

    def start_ready(self, scenario, **options):
        agent = self.start(scenario, **options)
        self.json()  # A command waits for the rates, too.
        return agent

    def kill(self):
        self.agent.kill()
        self.agent.wait(PATIENCE)

    def reboot(self):
        """For an agent that has been stopped."""
        self.write("sim/proc/sys/kernel/random/boot_id", os.urandom(16).hex())
        self.write("sim/kmsg", "")

    def await_glances(self, gpu=0):
        """Waits until the GPU's memory has been read from start to end."""

        def reads():
            return self.calls(gpu).get("nvmlDeviceGetMemoryInfo_v2", 0)

        before = reads()
        until(lambda: reads() > before + 5)

    def read_everything(self, gpu):
        """Changes an NVIDIA GPU's persistence mode, after which the agent reads every metric."""
        self.run("set", "--gpu", str(gpu), "--persistence", "off")

    def events(self, *arguments):
        return self.json("events", *arguments)["events"]

    def codes(self, position=0):
        return [reason["code"] for reason in self.gpus()[position]["reasons"]]

    def reload(self, config):
        reloads = re.compile("reloaded the config|keeping the old config")
        before = len(reloads.findall(self.log.read_text()))
        self.config.write_text(config)
        self.agent.send_signal(signal.SIGHUP)
        until(lambda: len(reloads.findall(self.log.read_text())) > before)

    def get(self, path, method="GET", **headers):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        ) as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, headers=named)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def api(self, path="/v1/gpus"):
        return json.loads(self.get(path).body)

    def api_on_socket(self, path, method="GET"):
        """For what is shown only to a caller whose user is known."""
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(PATIENCE)
            connection.sock.connect(str(self.runtime / "agent.sock"))
            connection.request(method, path)
            return json.load(connection.getresponse())

    def gpus(self):
        return self.api()["gpus"]

    def metrics(self):
        return series(self.get("/metrics").body.decode())

    def gpu_when(self, position, condition):
        def look():
            gpus = self.gpus()
            return position < len(gpus) and condition(gpus[position]) and gpus[position]

        return until(look)

    def gpus_when_health_is(self, *health):
        def look():
            gpus = self.gpus()
            return tuple(gpu["health"] for gpu in gpus) == health and gpus

        return until(look)

    def await_rounds(self, count, position=0):
        """Waits until a GPU has been read this many more times."""
        seen = set()

        def enough():
            seen.add(self.gpus()[position]["metrics"].get("energy_joules"))
            return len(seen - {None}) > count

        until(enough)

    def close(self):
        for process in self.processes:
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for process in self.processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
        subprocess.run([self.program, "agent", "--stop"], env=self.env, capture_output=True)
        print(self.log.read_text(errors="replace"))
        reports = "".join(path.read_text() for path in self.dir.glob("sanitizer.*"))
        shutil.rmtree(self.dir, ignore_errors=True)
        assert not re.search("ERROR: |runtime error|ThreadSanitizer", reports), reports
