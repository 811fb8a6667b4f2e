"""`gpuward kube` as a host service, with a kubeconfig, against an API server that misbehaves."""

import base64
import http.server
import json
import ssl
import subprocess
import threading

import pytest
from harness import until

SINCE = "2026-01-02T03:04:05Z"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = next((s for part, s in server.refusals.items() if part in self.path), 200)
        server.requests.append((self.path, body, status))
        server.caller = (self.headers["Authorization"], self.connection.getpeercert())
        node = {"metadata": {"uid": "u"}, "status": {"conditions": server.conditions}}
        text = json.dumps(node if status == 200 else {"message": "not today"}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_PATCH = do_POST = answer


class ApiServer(http.server.ThreadingHTTPServer):
    def __init__(self, node):
        super().__init__(("127.0.0.1", 0), Handler)
        self.node = node
        self.requests = []
        self.refusals = {}
        self.conditions = []
        self.caller = None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.certify("server"))
        context.load_verify_locations(self.certify("client")[0])
        context.verify_mode = ssl.CERT_OPTIONAL
        self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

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


@pytest.fixture
def api(node):
    server = ApiServer(node)
    yield server
    server.shutdown()
    server.server_close()


def test_a_rotated_token_is_used_and_a_restart_is_no_transition(node, kubelet, api):
    token = node.write("token", "first\n")
    api.kubeconfig("{tokenFile: token}", prefix="/k8s/c-1/")
    api.conditions = [{"type": "GPUUnhealthy", "status": "False", "lastTransitionTime": SINCE}]
    node.start_ready("geforce")
    kubelet.run()
    until(lambda: api.accepted("/k8s/c-1/api/v1/nodes/gpu01?fieldManager=gpuward"))
    assert api.caller[0] == "Bearer first"
    token.write_text("second")
    node.sim("fault", "lost")
    until(lambda: api.accepted("/events"))
    assert api.caller[0] == "Bearer second"
    healthy, lost = api.conditions_written()[0], api.conditions_written()[-1]
    assert (healthy["status"], healthy["lastTransitionTime"]) == ("False", SINCE)
    assert lost["status"] == "True"
    assert lost["lastTransitionTime"] != SINCE


def test_a_refusal_costs_only_what_was_refused_and_nothing_is_lost(node, kubelet, api):
    certificate = base64.b64encode((node.dir / "client.crt").read_bytes()).decode()
    api.kubeconfig(f"{{client-certificate-data: {certificate}, client-key: client.key}}")
    api.refusals = {"fieldManager": 403}
    node.start_ready("geforce")
    kubelet.run()
    until(lambda: "not today (status 403)" in str(kubelet.status()["warnings"]))
    assert api.caller[1]["subject"] == ((("commonName", "client"),),)
    assert api.conditions_written()

    api.refusals = {"/": 503}
    for change, healthy in [(["fault", "lost"], False), (["clear"], True)]:
        node.sim(*change)
        until(lambda healthy=healthy: healthy in kubelet.offered()["nvidia.com/gpu"].values())
    api.refusals = {}
    until(lambda: "GPURecovered" in str(api.accepted("/events")))
    assert api.accepted("/events")[0]["reason"] == "GPUUnhealthy"
    until(lambda: not kubelet.status()["warnings"])
    assert api.accepted("fieldManager")[-1]["metadata"]["labels"]["nvidia.com/gpu.count"] == "1"


def test_a_server_of_another_authority_is_told_nothing(node, kubelet, api):
    api.kubeconfig("{token: secret}", authority="client.crt")
    node.start_ready("geforce")
    assert kubelet.run().gpus()
    until(lambda: "certificate" in str(kubelet.status()["warnings"]))
    assert api.requests == []


def test_a_node_with_no_gpu_is_left_alone(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    node.start(None)
    kubelet.run()
    until(lambda: api.requests)
    kubelet.end()
    assert [body for _, body, _ in api.requests] == [{}]
    assert not kubelet.registrations


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ("{exec: {command: aws}}", "kubeconfig:9: exec: gpuward does not support this"),
        ("{client-certificate-data: '*'}", "it is not base64"),
        ("{client-certificate: client.crt, client-key: server.key}", "not the certificate's"),
    ],
)
def test_a_kubeconfig_that_cannot_work_is_refused_at_the_start(node, api, user, cause):
    api.kubeconfig(user)
    assert cause in node.run("kube", status=2).stderr
