"""A stand-in for Kubernetes's API server, which can be made to misbehave."""

import contextlib
import copy
import functools
import http.server
import json
import ssl
import subprocess
import threading
import urllib.parse


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    both = (old or {}) | {key: merged((old or {}).get(key), new) for key, new in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


def selects(selector, item):
    terms = (term.split("=") for term in selector.split(","))
    return all(functools.reduce(dict.get, key.split("."), item) == value for key, value in terms)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status = next((s for part, s in server.refusals.items() if part in self.path), 200)
        if self.path.endswith("/events"):
            status = server.refused_events.get(body["reason"], status)
        server.caller = (self.headers["Authorization"], self.connection.getpeercert())
        path, _, query = self.path.partition("?")
        query = dict(urllib.parse.parse_qsl(query))
        server.requests.append((self.path, body, status))
        if status == 200 and "watch" in query:
            with contextlib.suppress(OSError):
                self.watch(path.split("/")[-1], query)
            self.close_connection = True
            return
        found = {"message": "not today"}
        if status == 200:
            with server.changed:
                status, found = server.serve(self.command, path.split("/"), query, body)
        text = json.dumps(found).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PATCH = do_POST = do_PUT = do_DELETE = answer

    def watch(self, kind, query):
        server = self.server
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        seen, era = int(query["resourceVersion"]), server.era
        if seen < server.forgotten:
            self.send_event("ERROR", {"code": 410})
            self.wfile.write(b"0\r\n\r\n")
            return
        while True:
            with server.changed:
                server.changed.wait(0.05)
                news = [] if server.lagging else server.history[seen:]
            if era != server.era:
                return
            seen += len(news)
            for of, change, item in news:
                if of == kind and selects(query["fieldSelector"], item):
                    self.send_event(change, item)

    def send_event(self, change, item):
        line = json.dumps({"type": change, "object": item}).encode() + b"\n"
        for half in (line[:20], line[20:]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(half), half))


class ApiServer(http.server.ThreadingHTTPServer):
    def __init__(self, node):
        super().__init__(("127.0.0.1", 0), Handler)
        self.node = node
        self.requests = []
        self.refusals = {}
        self.conditions = []
        self.annotations = {}
        self.status = {}  # The node's, besides its conditions.
        self.refused_events = {}  # The status for each reason.
        self.caller = None
        self.objects = {}
        self.history = []
        self.changed = threading.Condition()
        self.era = 0  # A watch of an earlier one is cut off.
        self.forgotten = 0  # A watch from an earlier version is refused.
        self.lagging = False
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.certify("server"))
        context.load_verify_locations(self.certify("client")[0])
        context.verify_mode = ssl.CERT_OPTIONAL
        self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def serve(self, method, path, query, body):
        if "nodes" in path[:-1]:
            notes = body.get("metadata", {}).get("annotations", {})
            self.annotations = merged(self.annotations, notes)
            metadata = {"uid": "u", "annotations": self.annotations}
            return 200, {
                "metadata": metadata,
                "status": self.status | {"conditions": self.conditions},
            }
        if path[-1] == "events":
            return 200, body
        if "fieldSelector" in query:
            items = [i for i in self.all(path[-1]) if selects(query["fieldSelector"], i)]
            return 200, {"metadata": {"resourceVersion": str(len(self.history))}, "items": items}
        kind, name = (path[-1], body["metadata"]["name"]) if method == "POST" else path[-2:]
        old = self.objects.get((kind, name))
        if method == "POST":
            return (409, {}) if old else (201, self.put(kind, body))
        if not old:
            return 404, {"message": f"{name} is not found"}
        if method == "PUT":
            current = body["metadata"]["resourceVersion"] == old["metadata"]["resourceVersion"]
            return (200, self.put(kind, body)) if current else (409, {})
        if method == "DELETE":
            self.delete(kind, name)
        return 200, self.put(kind, merged(old, body)) if method == "PATCH" else old

    def all(self, kind):
        return [item for (of, _), item in self.objects.copy().items() if of == kind]

    def put(self, kind, item):
        with self.changed:
            item = copy.deepcopy(item)
            metadata = item["metadata"]
            metadata.setdefault("uid", f"uid-{metadata['name']}")
            metadata["resourceVersion"] = str(len(self.history) + 1)
            self.objects[kind, metadata["name"]] = item
            self.history.append((kind, "MODIFIED", item))
            self.changed.notify_all()
            return item

    def delete(self, kind, name):
        with self.changed:
            version = {"metadata": {"resourceVersion": str(len(self.history) + 1)}}
            self.history.append((kind, "DELETED", merged(self.objects.pop((kind, name)), version)))
            self.changed.notify_all()

    def certify(self, name):
        files = [self.node.dir / f"{name}.{kind}" for kind in ("crt", "key")]
        request = [
            "req",
            "-x509",
            "-newkey",
            "ed25519",
            "-nodes",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ]
        options = ["-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1]]
        subprocess.run(["openssl", *request, *options], check=True, capture_output=True)
        return files

    def kubeconfig(self, user, authority="server.crt", prefix=""):
        url = f"https://127.0.0.1:{self.server_port}{prefix}"
        text = f"""
current-context: here
contexts: [{{name: here, context: {{cluster: b, user: me}}}}]
clusters:
  - {{name: a, cluster: {{server: "https://127.0.0.1:1"}}}}
  - {{name: b, cluster: {{server: "{url}", certificate-authority: {authority}}}}}
users:
  - name: me
    user: {user}
"""
        self.node.env["KUBECONFIG"] = str(self.node.write("kubeconfig", text))

    def accepted(self, part):
        return [body for path, body, status in self.requests if part in path and status == 200]

    def conditions_written(self):
        return [body["status"]["conditions"][0] for body in self.accepted("/status") if body]

    def close(self):
        self.era += 1
        self.shutdown()
        self.server_close()
