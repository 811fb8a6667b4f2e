"""What pushing over OTLP every 10 s adds to an agent's CPU and memory."""

import contextlib
import http.server
import json
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig import Bench, await_page, cpu_seconds, free_port, pss_mebibytes, report, running

SECONDS = 120
INTERVAL = 10


@contextlib.contextmanager
def receiver(tls: ssl.SSLContext | None) -> Iterator[tuple[str, list[int]]]:
    """Gives its URL, and the size of each request that it gets."""
    sizes: list[int] = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            sizes.append(len(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}", sizes
        server.shutdown()


def make_tls(certificate: Path) -> ssl.SSLContext:
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=otlp"
    key = certificate.with_suffix(".key")
    files = ["-addext=subjectAltName=IP:127.0.0.1", f"-out={certificate}", f"-keyout={key}"]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls


@contextlib.contextmanager
def agent_with(bench: Bench, otlp: object) -> Iterator[int]:
    port = free_port()
    folder = bench.dir / f"otlp-{port}"
    folder.mkdir()
    (folder / "config.yaml").write_text(json.dumps({"otlp": otlp}))
    flags = [f"--config={folder}/config.yaml", f"--listen=127.0.0.1:{port}"]
    flags += [f"--runtime-dir={folder}/run", f"--state-dir={folder}/state"]
    with running([bench.program, "agent", *flags]) as pid:
        await_page(port, "/readyz")
        yield pid


def otlp(bench: Bench) -> None:
    """The agents run side by side, so that the machine's other work affects them all alike."""
    certificate = bench.dir / "otlp.pem"
    tls = make_tls(certificate)
    ways = [("http", None, "none"), ("https", tls, "none"), ("https with gzip", tls, "gzip")]
    with contextlib.ExitStack() as stack:
        agents = [stack.enter_context(agent_with(bench, "off"))]
        pushes = []
        for _, context, compression in ways:
            url, sizes = stack.enter_context(receiver(context))
            keys = {"endpoint": url, "interval": INTERVAL, "compression": compression}
            agents.append(stack.enter_context(agent_with(bench, keys | {"ca_file": "../otlp.pem"})))
            pushes.append(sizes)
        time.sleep(1.5 * INTERVAL)
        before = [cpu_seconds(agent) for agent in agents]
        time.sleep(SECONDS)
        used = [cpu_seconds(agent) - start for agent, start in zip(agents, before, strict=True)]
        memory = [pss_mebibytes(agent) for agent in agents]
    for position, ((name, _, _), sizes) in enumerate(zip(ways, pushes, strict=True), 1):
        if len(sizes) < SECONDS // INTERVAL:
            raise RuntimeError(f"only {len(sizes)} pushes have arrived over {name}")
        percent = 100 * (used[position] - used[0]) / SECONDS
        added = memory[position] - memory[0]
        measured = f"{percent:.3f}%, with {added:.1f} MiB and {sizes[-1] / 1024:.0f} KiB a push"
        report(f"CPU that OTLP adds over {name}", measured, "<= 0.05%", percent <= 0.05)
