"""A strict receiver of OTLP/HTTP on the loopback interface."""

import contextlib
import gzip
import http.server
import json
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import PEERS, until

PROTOBUF = "application/x-protobuf"
TEMPORALITIES = ("AGGREGATION_TEMPORALITY_CUMULATIVE", "AGGREGATION_TEMPORALITY_DELTA")


class Codec:
    def __init__(self):
        command = [PEERS / "bin/python", "-I", Path(__file__).with_name("otlp_codec.py")]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.lock = threading.Lock()

    def ask(self, signal, given):
        with self.lock:
            print(json.dumps([signal, given]), file=self.process.stdin, flush=True)
            answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer
        return answer

    def decode(self, signal, body):
        return self.ask(signal, body.hex())

    def encode_response(self, signal, response):
        return bytes.fromhex(self.ask(signal, response))

    def close(self):
        self.process.communicate()


def attributes_of(holder):
    found = {}
    for attribute in holder.get("attributes", []):
        ((kind, value),) = attribute["value"].items()
        assert attribute["key"] not in found
        found[attribute["key"]] = int(value) if kind == "int_value" else value
    return found


@dataclass
class Point:
    attributes: dict
    value: int | float
    start: int
    time: int


def points_of(metric):
    data = metric.get("gauge") or metric["sum"]
    points = [
        Point(
            attributes_of(point),
            int(point["as_int"]) if "as_int" in point else point["as_double"],
            int(point.get("start_time_unix_nano", 0)),
            int(point["time_unix_nano"]),
        )
        for point in data["data_points"]
    ]
    assert len({str(sorted(point.attributes.items())) for point in points}) == len(points)
    if "sum" in metric:
        assert data["aggregation_temporality"] in TEMPORALITIES
        assert all(0 < point.start <= point.time for point in points)
    return points


class Request:
    """`metrics` is by name, and each metric has gained its `points`."""

    def __init__(self, signal, handler, body, decoded):
        self.signal, self.body = signal, body
        self.path, self.headers = handler.path, handler.headers
        self.connection = handler.client_address
        self.arrived = time.time()
        self.accepted = False
        self.metrics, self.records = {}, []
        for group in decoded[f"resource_{signal}"]:
            self.resource = attributes_of(group["resource"])
            (scope,) = group[f"scope_{signal}"]
            assert scope["scope"]["name"] == "gpuward"
            for metric in scope.get("metrics", []):
                assert metric["name"] not in self.metrics
                assert metric["description"]
                self.metrics[metric["name"]] = metric | {"points": points_of(metric)}
            for record in scope.get("log_records", []):
                self.records.append(record | {"attributes": attributes_of(record)})

    def points(self, name, wanted=None):
        points = self.metrics.get(name, {"points": []})["points"]
        return [point for point in points if (wanted or {}).items() <= point.attributes.items()]


@dataclass
class Reply:
    """A status of None closes the connection without an answer."""

    status: int | None = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    endless: bytes = b""  # This follows the body again and again, until the connection closes.


class Receiver:
    """A request gets the first of its signal's `replies`, and once those are used up, `usual`."""

    def __init__(self, codec, tls=None, listening=True):
        self.requests, self.errors = [], []
        self.replies = {"metrics": [], "logs": []}
        self.usual = Reply()
        self.open = threading.Event()
        self.open.set()
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                size = int(self.headers["Content-Length"])
                body = self.rfile.read(size)
                reply = receiver.take(codec, self, body) if len(body) == size else Reply(None)
                receiver.open.wait()
                self.close_connection = reply.status is None
                if reply.status:
                    self.send_response(reply.status)
                    usual = {"Content-Type": PROTOBUF, "Content-Length": len(reply.body)}
                    for name, value in (usual | reply.headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply.body)
                    while reply.endless:
                        self.wfile.write(reply.endless)

            def handle(self):
                with contextlib.suppress(OSError):
                    super().handle()

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, False)
        self.server.server_bind()
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server.server_port}"
        self.thread = threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True)
        if listening:
            self.listen()

    def listen(self):
        """Until this is called, connections to the receiver's port are refused."""
        self.server.server_activate()
        self.thread.start()

    def take(self, codec, handler, body):
        signal = "logs" if "logs" in handler.path else "metrics"
        try:
            assert handler.headers.get_all("Content-Type") == [PROTOBUF]
            if handler.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            request = Request(signal, handler, body, codec.decode(signal, body))
        except Exception as error:
            self.errors.append(error)
            return Reply(400)
        reply = self.replies[signal].pop(0) if self.replies[signal] else self.usual
        request.accepted = reply.status == 200
        self.requests.append(request)
        return reply

    def of(self, signal):
        assert self.errors == []
        return [request for request in self.requests if request.signal == signal]

    def await_requests(self, signal, count=1):
        return until(lambda: len(found := self.of(signal)) >= count and found)

    def next_push(self, condition=lambda _: True):
        """Returns the first push whose readings are from after this call, and that fits."""
        now = time.time_ns()

        def fits(push):
            return push.points("hw.status")[0].time > now and condition(push)

        return until(lambda: next(filter(fits, self.of("metrics")), None))

    def records(self):
        return [record for each in self.of("logs") if each.accepted for record in each.records]

    def close(self):
        self.open.set()
        if self.thread.is_alive():
            self.server.shutdown()
        self.server.server_close()
        assert self.errors == []
