"""An agent, the device plugin beside it, and a server that it has joined."""

import contextlib

from fleet import Server
from harness import until
from kubelet import Kubelet

from soak import truth
from soak.enclosure import Enclosure

INTERVAL = 0.5
NAME = "gpu01"
KEPT = 1  # The GPU whose power limit the config wants.
KEPT_LIMIT = 450


class Rig:
    def __init__(self, node):
        self.node = node
        with contextlib.ExitStack() as parts:
            self.server = parts.enter_context(contextlib.closing(Server()))
            self.at_server = parts.enter_context(contextlib.closing(Enclosure(self.server)))
            self.at_node = parts.enter_context(contextlib.closing(Enclosure(node)))
            self.kubelet = parts.enter_context(contextlib.closing(Kubelet(node)))
            self.set_up()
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
        address, token = f"127.0.0.1:{self.server.port}", self.server.token("join")
        node.run("join", "--server", address, "--token-file=-", input=token)
        self.start_plugin()

    def start_agent(self):
        options = {"wrapper": self.node.wrapper, "wait": False, **self.at_node.options}
        self.node.start(self.scenario, interval=f"{INTERVAL}s", **options)
        self.was_ready = False

    def start_server(self):
        self.server.launch("--report-interval=1s", **self.at_server.options)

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

    def stop(self):
        self.kubelet.end()
        self.node.stop()
        self.server.stop()
        until(lambda: not any(self.residents().values()))
