"""A fleet of real programs: servers, their database, and agents that have joined."""

import contextlib
import http.client
import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

import pytest
from harness import NOBODY, PATIENCE, Node, until

NODE = """
driver_version: 590.48.01
every_gpu:
  name: NVIDIA A100-SXM4-80GB
  pci_id: 10de:20b2
  values:
    power_limit_watts: 400
    ecc_enabled: 1
    ecc_corrected_volatile_errors: 3
    ecc_corrected_aggregate_errors: 7
    ecc_uncorrected_volatile_errors: 0
    ecc_uncorrected_aggregate_errors: 0
gpus: [{}, {}, {processes: [{name: secret-program}]}]
"""
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


class Postgres:
    """On a Unix socket alone."""

    def __init__(self):
        if not POSTGRES and not os.environ.get("E2E_PEERS"):
            pytest.skip("PostgreSQL is not installed")
        self.dir = Path(tempfile.mkdtemp(prefix="gpuward-postgres-"))
        self.options = {"cwd": self.dir, "check": True, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            os.chown(self.dir, NOBODY["user"], NOBODY["group"])
            self.options |= NOBODY
        flags = ["--no-sync", "--no-locale", "--auth=trust", "--username=gpuward"]
        subprocess.run([POSTGRES / "initdb", *flags, "data"], **self.options)
        self.url = f"postgresql://gpuward@/postgres?host={self.dir}"
        self.control("start")

    def control(self, action):
        settings = f"--options=-k {self.dir} -c listen_addresses="
        command = [POSTGRES / "pg_ctl", action, "--pgdata=data", "--log=log", settings]
        subprocess.run(command, **self.options)

    def close(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.control("stop")
        shutil.rmtree(self.dir)


class Namespace:
    """A network of its own, which lasts as long as a process that only sleeps."""

    def __init__(self, owner):
        holder = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo && exec sleep 1800"]
        process = owner.spawn(holder, stdout=subprocess.PIPE)
        process.stdout.readline()
        self.pid = process.pid
        self.wrapper = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def ip(self, *commands):
        batch = [*self.wrapper, "ip", "-batch", "-"]
        subprocess.run(batch, input="\n".join(commands), text=True, check=True)


class Server(Node):
    host = "127.0.0.1"

    def launch(self, *flags, database=None, **options):
        self.flags = flags
        if database:
            self.env["GPUWARD_DATABASE"] = database.url
        command = [self.program, "server", f"--listen={self.host}:{self.port or 0}", *flags]
        with self.log.open("w") as log:
            self.agent = self.spawn([*self.wrapper, *command], stderr=log, **options)

        def greeted():
            assert self.agent.poll() is None, self.log.read_text()
            return re.search(r"serving https://\S+:(\d+)", self.log.read_text())

        self.port = int(until(greeted)[1])
        self.files = self.dir / "state/server"
        return self

    def token(self, role, *flags):
        return self.run("token", "create", "--role", role, *flags).stdout.strip()

    def admin_token(self):
        return self.env.get("GPUWARD_TOKEN") or (self.files / "admin.token").read_text().strip()

    def connect(self, authority=None):
        context = ssl.create_default_context(cafile=authority or self.files / "ca.pem")
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return http.client.HTTPSConnection(
            "localhost", self.port, timeout=PATIENCE, context=context
        )

    def request(self, method, path, token=None, body=None, authority=None, **parameters):
        """With the admin's token, unless `token` is another or is empty."""
        token = self.admin_token() if token is None else token
        with contextlib.closing(self.connect(authority)) as link:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            link.request(method, f"{path}?{urllib.parse.urlencode(parameters)}", body, headers)
            response = link.getresponse()
            response.text = response.read().decode()
        if "json" in response.headers["Content-Type"]:
            response.json = json.loads(response.text)
        return response

    def nodes(self, *flags):
        return {node["node"]: node for node in self.json("nodes", *flags)["nodes"]}

    def await_state(self, name, state):
        return until(lambda: (node := self.nodes().get(name)) and node["state"] == state and node)

    def audit(self, name, *flags):
        found = self.json("audit", "--node", name, *flags)["nodes"]
        return [entry for node in found for entry in node["commands"]]


class Fleet:
    """With `apart`, the servers share a network namespace and each agent has one of its own."""

    def __init__(self, kind="sqlite", apart=False):
        self.parts = []
        self.database = self.keep(Postgres()) if kind == "postgresql" else None
        self.servers = []
        self.site = Namespace(self.keep(Node())) if apart else None
        self.links = 0

    def keep(self, part):
        self.parts.append(part)
        return part

    def add_server(self, *flags, interval="1s"):
        server = self.keep(Server())
        if self.site:
            server.wrapper, server.host = self.site.wrapper, "0.0.0.0"
        if self.servers:
            server.env["GPUWARD_TOKEN"] = self.servers[0].admin_token()
        server.launch(f"--report-interval={interval}", *flags, database=self.database)
        self.servers.append(server)
        return server

    def new_node(self, name):
        node = self.keep(Node())
        node.env["NODE_NAME"] = name
        node.gateway = "127.0.0.1"
        if self.site:
            self.links += 1
            node.link = f"to{self.links}"
            node.gateway, own = (f"192.0.2.{4 * self.links + end}" for end in (1, 2))
            space = Namespace(node)
            self.site.ip(
                f"link add {node.link} type veth peer name eth0 netns {space.pid}",
                f"address add {node.gateway}/30 dev {node.link}",
                f"link set {node.link} up",
            )
            space.ip(f"address add {own}/30 dev eth0", "link set eth0 up")
            node.wrapper = space.wrapper
        return node

    def join(self, node, token=None, servers=None, status=0):
        listed = ",".join(f"{node.gateway}:{s.port}" for s in servers or self.servers)
        token = token or self.servers[0].token("join")
        return node.run("join", "--server", listed, "--token-file=-", input=token, status=status)

    def add_node(self, name, scenario=NODE, servers=None, token=None, listen="off"):
        node = self.new_node(name)
        node.env["GPUWARD_LISTEN"] = listen
        node.start_lasting(scenario, wait=False, wrapper=node.wrapper)
        self.join(node, token, servers)
        (servers or self.servers)[0].await_state(name, "up")
        return node

    def set_link(self, node, state):
        self.site.ip(f"link set {node.link} {state}")

    def close(self):
        with contextlib.ExitStack() as stack:
            for part in self.parts:
                stack.callback(part.close)


def each(node, key):
    return [gpu.get(key, gpu["metrics"].get(key)) for gpu in node.json()["gpus"]]


def await_each(node, key, values):
    """A server's answer to a change comes a moment before the node's next readings."""
    until(lambda: each(node, key) == values)
