"""The node as the JSON, /metrics, the snapshot, the CLI and the server show it, each as JSON."""

import dataclasses
import datetime
import http.client
import importlib
import json
import math
import os
import shutil
import sys
import time
from unittest import mock

from harness import BUILD, PATIENCE, ROOT, series

from soak.rig import INTERVAL, NAME
from soak.truth import now

# An answer is at most a round and the heartbeat's 300 ms behind.
LONGEST_ROUND = INTERVAL + 0.3
REPORT_LASTS = 30  # Far longer than the server goes on showing one.
KEYS = ["temperature_celsius", "memory_total_bytes", "power_watts", "core_clock_hertz"]


@dataclasses.dataclass
class View:
    surface: str
    asked: float
    answered: float
    gpus: list
    complete: bool  # Otherwise the agent was starting.
    lag: float = 0  # How long before the question the ages may have been worked out.


def gpus_in_metrics(text):
    found = series(text)

    def rows(name, uuid):
        return [row for row in found.get(f"gpuward_{name}", []) if row[0]["uuid"] == uuid]

    return [
        {
            "uuid": (uuid := labels["uuid"]),
            "index": int(labels["gpu"]) if labels["gpu"] else None,
            "health": next(have["state"] for have, on in rows("gpu_health", uuid) if on),
            "age_seconds": next((age for _, age in rows("sample_age_seconds", uuid)), None),
            "metrics": {key: value for key in KEYS for _, value in rows(key, uuid)},
            "partitions": [
                {"uuid": have["partition_uuid"], "metrics": {"memory_total_bytes": value}}
                for have, value in rows("partition_memory_total_bytes", uuid)
            ],
        }
        for labels, _ in found.get("gpuward_gpu_info", [])
    ]


def as_document(gpu):
    return vars(gpu) | {"partitions": [vars(partition) for partition in gpu.partitions]}


def load_package(folder):
    shutil.copytree(ROOT / "python/gpuward", folder / "gpuward")
    (folder / "gpuward/libgpuward.so.1").symlink_to((BUILD / "lib/libgpuward.so.1").resolve())
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):
        return importlib.import_module("gpuward")


class Views:
    def __init__(self, rig):
        self.rig = rig
        self.connection = None
        self.agent = None
        # Python cannot load a library that is built with a sanitizer.
        self.package = None if "sanitize" in BUILD.name else load_package(rig.node.dir / "site")

    def fetch(self, path):
        """On a connection that is kept, as Prometheus keeps its own. A flood may close it."""
        node = self.rig.node
        if self.agent is node.agent:
            try:
                self.connection.request("GET", path)
                return self.connection.getresponse().read().decode()
            except ConnectionError:
                pass
        self.close()
        self.agent = node.agent
        self.connection = http.client.HTTPConnection("127.0.0.1", node.port, timeout=PATIENCE)
        self.connection.request("GET", path)
        return self.connection.getresponse().read().decode()

    def of_agent(self, surface, read, lag=0):
        if self.rig.truth.silent_since < math.inf:
            return None
        complete, asked = self.rig.is_ready(), now()
        gpus = read()
        return View(surface, asked, now(), gpus, complete, lag)

    def json(self):
        return self.of_agent("json", lambda: json.loads(self.fetch("/v1/gpus"))["gpus"])

    def metrics(self):
        return self.of_agent(
            "metrics", lambda: gpus_in_metrics(self.fetch("/metrics")), LONGEST_ROUND
        )

    def cli(self):
        # It would wait for the first round.
        if self.rig.was_ready:
            return self.of_agent("cli", lambda: self.rig.node.json("list")["gpus"])
        return None

    def ask_server(self, *arguments):
        """The node's document, or None, since the server may have cause to refuse."""
        done = self.rig.server.run(*arguments, "--json", status=None)
        assert done.returncode in {0, 1}, done.stderr
        return json.loads(done.stdout)["nodes"][0] if done.returncode == 0 else None

    def relay(self):
        if "server" in self.rig.truth.away or self.rig.links[NAME].lost:
            return None
        view = self.of_agent("relay", lambda: self.ask_server("list", f"--node={NAME}"))
        return view and view.gpus and dataclasses.replace(view, gpus=view.gpus["gpus"])

    def report(self):
        """What the server last heard. Its date is by one of the server's recent clocks."""
        truth, asked, wall = self.rig.truth, now(), time.time()
        if "server" in truth.away or not (node := self.ask_server("nodes")):
            return None
        if not node["reported_at"]:
            return None
        made = datetime.datetime.fromisoformat(node["reported_at"]).timestamp()
        offsets = truth.server_clock.between(asked - REPORT_LASTS, now())
        age = min((wall + offset - made for offset in offsets), key=abs)
        gpus = [gpu | {"age_seconds": age, "partitions": []} for gpu in node["gpus"]]
        return View("report", asked, now(), gpus, complete=False)

    def snapshot(self):
        if not self.package:
            return None
        runtime = self.rig.at_node.from_outside("runtime")
        with mock.patch.dict(os.environ, GPUWARD_RUNTIME_DIR=str(runtime)):
            asked = now()
            gpus = self.package.gpus(visible_only=False)
        assert gpus.status in {"ok", "starting", "stale"}, f"the snapshot is {gpus.status}"
        return View("snapshot", asked, now(), list(map(as_document, gpus)), gpus.status == "ok")

    def close(self):
        if self.connection:
            self.connection.close()
