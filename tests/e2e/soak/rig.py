"""An agent, the device plugin beside it, a server that it has joined, and two smaller nodes.

On PostgreSQL the server has a replica, and each of the smaller nodes uses either.
"""

import contextlib
import json
import uuid

from fleet import Server
from harness import Node, until
from kubelet import Kubelet

from soak import truth
from soak.database import Database
from soak.enclosure import Enclosure
from soak.links import Link

INTERVAL = 0.5
NAME = "gpu01"
KEPT = 1  # The GPU whose power limit the config wants.
KEPT_LIMIT = 450
DATABASES = ["sqlite", "postgresql"]
PEERS = ["gpu02", "gpu03"]
# Each GPU of a peer is a model of its own, so that a report by model shows each GPU's time.
PEER_MODELS = ["For batch jobs", "For pods", "For processes"]
BATCH_GPU, POD_GPU, PROCESS_GPU = range(3)


def scenario_of(peer):
    """Simulated nodes would otherwise all have the same UUIDs."""
    gpus = []
    for number, model in enumerate(PEER_MODELS, 100 * (1 + PEERS.index(peer))):
        gpus.append({"name": model, "uuid": f"GPU-{uuid.UUID(int=number)}"})
    return json.dumps({"gpus": gpus})


class Rig:
    def __init__(self, node, database):
        self.node = node
        self.database = self.replica = None
        with contextlib.ExitStack() as parts:
            if database == "postgresql":
                self.database = parts.enter_context(contextlib.closing(Database()))
                self.replica = parts.enter_context(contextlib.closing(Server()))
            self.server = parts.enter_context(contextlib.closing(Server()))
            self.at_server = parts.enter_context(contextlib.closing(Enclosure(self.server)))
            self.at_node = parts.enter_context(contextlib.closing(Enclosure(node)))
            self.kubelet = parts.enter_context(contextlib.closing(Kubelet(node)))
            self.peers = {name: parts.enter_context(contextlib.closing(Node())) for name in PEERS}
            self.nodes = {NAME: node} | self.peers
            self.set_up()
            self.links = {}
            for name in self.nodes:
                servers = [self.server, *([self.replica] if self.replica and name != NAME else [])]
                link = Link([server.port for server in servers])
                self.links[name] = parts.enter_context(contextlib.closing(link))
                self.join(name)
            self.start_plugin()
            self.close = parts.pop_all().close

    def set_up(self):
        node = self.node
        node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
        self.scenario = node.scenario(truth.scenario())
        node.config.write_text(
            f"control: {{settings: [{{gpus: [{KEPT}], power_limit: {KEPT_LIMIT}W}}]}}"
        )
        self.start_agent()
        gpus = until(lambda: len(found := node.gpus()) == len(truth.DRIVERS) and found)
        self.truth = truth.Truth([gpu["uuid"] for gpu in gpus])
        self.start_server()
        if self.replica:
            self.start_replica()
        for name, peer in self.peers.items():
            peer.env |= {"NODE_NAME": name, "GPUWARD_SIM_DIR": str(peer.dir / "sim")}
            self.start_peer(name, wait=True)

    def join(self, name):
        flags = [f"--server={self.links[name].addresses}", "--token-file=-"]
        self.nodes[name].run("join", *flags, input=self.server.token("join"))

    def start_agent(self):
        options = {"wrapper": self.node.wrapper, "wait": False, **self.at_node.options}
        self.node.start(self.scenario, interval=f"{INTERVAL}s", **options)
        self.was_ready = False

    def start_server(self):
        self.server.launch("--report-interval=1s", database=self.database, **self.at_server.options)

    def start_replica(self):
        self.replica.launch("--report-interval=1s", database=self.database)

    def start_peer(self, name, wait=False):
        peer = self.peers[name]
        peer.start(peer.scenario(scenario_of(name)), interval=f"{INTERVAL}s", wait=wait)

    def hosts(self):
        of_postgresql = [self.replica, self.database.host] if self.database else []
        return [*self.nodes.values(), self.server, *of_postgresql]

    def start_plugin(self):
        self.kubelet.spawn(**self.at_node.options)

    def is_ready(self):
        """Whether this agent has finished its first round."""
        self.was_ready = self.was_ready or b'"starting"' not in self.node.get("/readyz").body
        return self.was_ready

    def programs(self):
        return {
            "agent": self.node.agent,
            "server": self.server.agent,
            "plugin": self.kubelet.process,
        }

    def residents(self):
        """By the program that answers for them."""
        plugin = {self.kubelet.process.pid}
        beside = self.at_node.residents()
        return {
            "agent": beside - plugin,
            "server": self.at_server.residents(),
            "plugin": beside & plugin,
        }

    def others(self):
        """The programs whose growth is not watched, and which may be killed in any act."""
        replica = {"replica": self.replica.agent} if self.replica else {}
        return {name: peer.agent for name, peer in self.peers.items()} | replica

    def stop_nodes(self):
        self.kubelet.end()
        for node in self.nodes.values():
            node.stop()

    def stop_servers(self):
        for server in filter(None, [self.server, self.replica]):
            server.stop()
        until(lambda: not any(self.residents().values()))
