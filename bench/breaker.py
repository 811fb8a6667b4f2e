"""Whether any repair gets past the breaker when a whole fleet fails at once."""

import os
import signal
import time

from fleet import Server, swarming
from rig import Bench, report

NODES = 1000
# This is three times the delay before a permit.
SECONDS_TO_WATCH = 30


def breaker(bench: Bench) -> None:
    server = Server(bench, bench.dir / "breaker")
    with server.started(), swarming(bench, server, NODES) as swarm:
        os.kill(swarm, signal.SIGUSR1)
        time.sleep(SECONDS_TO_WATCH)
        # No repair of the swarm ever ends, so a node that had got a permit would still be listed.
        state = server.ask("GET", "/v1/breaker")[1]
        passed, waiting = len(state["in_repair"]), len(state["waiting"])
        report(
            f"{NODES:,} nodes fail at once, repairs past the breaker",
            f"{passed}, and {waiting} wait",
            "0",
            state["stopped"] and (passed, waiting) == (0, NODES),
        )
        server.ask("POST", "/v1/breaker/reset")
        time.sleep(SECONDS_TO_WATCH)
        state = server.ask("GET", "/v1/breaker")[1]
        passed, limit = len(state["in_repair"]), state["max_in_repair"]
        report("Nodes in repair after the reset", str(passed), str(limit), passed == limit)
