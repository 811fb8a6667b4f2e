"""How soon a webhook hears of a fault, and how many messages a whole fleet's failure makes."""

import contextlib
import http.server
import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from typing import Any

from fleet import Server, swarming
from rig import Bench, pss_mebibytes, report

Messages = queue.Queue[Any]
NODES = 1000
GPUS = 8


@contextlib.contextmanager
def webhook() -> Iterator[tuple[str, Messages]]:
    messages: Messages = queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", messages
        server.shutdown()


def time_xids(bench: Bench, messages: Messages, figure: str) -> None:
    seconds = []
    for gpu in range(GPUS):
        start = time.monotonic()
        command = [bench.program, "sim", "xid", "48", f"--gpu={gpu}"]
        subprocess.run(command, check=True, capture_output=True)
        if messages.get(timeout=60)["incidents"][0]["gpu"] != gpu:
            raise RuntimeError("the message is about another GPU")
        seconds.append(time.monotonic() - start)
    report(figure, f"{max(seconds):.2f} s at worst", "<= 3 s", max(seconds) <= 3)


def lose_all_gpus(bench: Bench, messages: Messages) -> None:
    subprocess.run([bench.program, "sim", "fault", "lost"], check=True, capture_output=True)
    count = lost = 0
    while lost < GPUS:
        lost += sum(each["kind"] == "gpu_lost" for each in messages.get(timeout=60)["incidents"])
        count += 1
    report(f"Messages when a node loses its {GPUS} GPUs", str(count), "1", count == 1)


def lone_agent(bench: Bench, url: str, messages: Messages) -> None:
    with bench.agent(f"--state-dir={bench.dir}/plain") as pid:
        time.sleep(10)
        without = pss_mebibytes(pid)
    (bench.dir / "ops.url").write_text(url)
    config = bench.dir / "notify.yaml"
    config.write_text(f"notify: [{{name: ops, url_file: {bench.dir}/ops.url}}]")
    with bench.agent(f"--state-dir={bench.dir}/lone", f"--config={config}") as pid:
        time_xids(bench, messages, "From an Xid to the webhook, from a lone agent")
        time.sleep(2)  # The process that has sent the last message must not count.
        added = pss_mebibytes(pid) - without
    report("Memory that a target adds to an agent", f"{added:.1f} MiB", "<= 2 MiB", added <= 2)


def through_server(bench: Bench, server: Server, messages: Messages) -> None:
    state = f"--state-dir={bench.dir}/joined"
    token = server.ask("POST", "/v1/tokens?role=join")[1]["tokens"][0]["token"]
    join = [bench.program, "join", state, f"--server=127.0.0.1:{server.port}", "--node-name=real"]
    subprocess.run(join, env=os.environ | {"GPUWARD_TOKEN": token}, check=True, capture_output=True)
    with bench.agent(state):
        time.sleep(5)
        time_xids(bench, messages, f"From an Xid to the webhook, among {NODES:,} nodes")
        lose_all_gpus(bench, messages)
        server.ask("DELETE", "/v1/nodes/real")


def count_messages(messages: Messages, what: str, seconds: int | None = None) -> None:
    """Counts the messages until all of the swarm's nodes have been named."""
    start, count = time.monotonic(), 0
    named: set[str] = set()
    first = 0.0
    while len(named) < NODES:
        named.update(messages.get(timeout=300)["nodes"])
        first = first or time.monotonic() - start
        count += 1
    measured = f"messages: {count}, from {first:.0f} s to {time.monotonic() - start:.0f} s after"
    target = f"<= 10, the first in {seconds} s" if seconds else "<= 10"
    report(f"{NODES:,} nodes {what}", measured, target, count <= 10 and first <= (seconds or first))


def notifications(bench: Bench) -> None:
    with webhook() as (url, messages):
        lone_agent(bench, url, messages)
        server = Server(bench, bench.dir / "notifying")
        with server.started():
            server.ask("POST", f"/v1/notification-targets?name=ops&url={url}")
            with swarming(bench, server, NODES) as swarm:
                through_server(bench, server, messages)
                os.kill(swarm, signal.SIGSTOP)
                count_messages(messages, "fall silent at once", 30)
                os.kill(swarm, signal.SIGCONT)
                count_messages(messages, "come back")
                time.sleep(90)
            count_messages(messages, "are killed at once", 30)
