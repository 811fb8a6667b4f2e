"""Each program's OpenAPI description must match its real responses, field for field."""

import contextlib
import copy
import http.client
import json
import socket
import subprocess

import jsonschema
import pytest
from harness import PATIENCE, needs_root, until
from webhook import Webhook

POD_CGROUP = "/kubepods/pod11111111-2222-3333-4444-555555555555/" + "a" * 64

# The base point of P-256. The server only has to sign this key, and nobody connects with it.
PUBLIC_KEY = (
    "3059301306072a8648ce3d020106082a8648ce3d03010703420004"
    "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
    "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"
)


def strict(schema):
    """Converts OpenAPI 3.0 to JSON Schema, and forbids every field that is not described."""
    if isinstance(schema, list):
        return [strict(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    converted = {key: strict(value) for key, value in schema.items()}
    if schema.get("nullable"):
        converted["type"] = [schema["type"], "null"]
    if "properties" in schema:
        converted["additionalProperties"] = False
    return converted


class Description:
    """Checks responses against a description, and remembers which routes it has seen succeed."""

    def __init__(self, document):
        self.paths = document["paths"]
        self.components = strict(document["components"])
        self.unseen = {(method.upper(), path) for path in self.paths for method in self.paths[path]}

    def validate(self, name, value):
        schema = {"$ref": f"#/components/schemas/{name}", "components": self.components}
        jsonschema.Draft4Validator(schema).validate(value)

    def check(self, method, path, response, text, status=200):
        assert response.status == status, (method, path, text)
        responses = self.paths[path][method.lower()]["responses"]
        content = responses["200" if status == 200 else "default"]["content"]
        media_type = response.headers.get_content_type()
        value = json.loads(text) if "json" in media_type else text
        self.validate(content[media_type]["schema"]["$ref"].rpartition("/")[2], value)
        if status == 200:
            self.unseen.discard((method, path))
        return value


def request_on_socket(node, method, target):
    """Returns the response and its text. Of a stream, the text is the first event's data."""
    with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(PATIENCE)
        connection.sock.connect(str(node.runtime / "agent.sock"))
        connection.request(method, target)
        response = connection.getresponse()
        if response.headers.get_content_type() != "text/event-stream":
            return response, response.read().decode()
        data = next(line for line in response if line.startswith(b"data: "))
        return response, data.decode().removeprefix("data: ")


@pytest.fixture
def busy_node(node):
    """A node with every vendor, partitions, a scheduler's job, a pod's process and faults."""
    node.gateway = "127.0.0.1"
    node.start_ready("mixed", interval="500ms")
    pid = node.sim("add-process", "--gpu=0", "--cgroup", POD_CGROUP)
    node.sim("add-mig", "1g.10gb", "--gpu=1")
    node.gpu_when(0, lambda gpu: any(process["owners"] for process in gpu["processes"]))
    node.gpu_when(1, lambda gpu: gpu["partitions"])
    started, _ = request_on_socket(node, "POST", "/internal/start-job?kind=slurm&id=42&gpu=0")
    assert started.status == 200
    node.run("job", "start", "train")
    node.sim("xid", "31", "--gpu=0", "--pid", pid)
    node.sim("xid", "63", "--gpu=0")
    node.gpu_when(0, lambda gpu: gpu["claims"] and gpu["reasons"] and gpu["notices"])
    node.await_rounds(2)
    return node


def test_every_response_of_the_agent_fits_its_description(busy_node):
    description = Description(busy_node.api("/openapi.json"))

    def check(method, path, query="", status=200):
        answer = request_on_socket(busy_node, method, f"{path}?{query}")
        return description.check(method, path, *answer, status)

    assert check("POST", "/v1/commands", "gpu=0&power_limit=300")["changes"]
    assert check("POST", "/v1/commands", "gpu=1&mig_profiles=1")["changes"][0]["profiles"]
    assert check("POST", "/v1/commands", "gpu=99&ecc=on", 404)["command"]
    run_id = check("POST", "/v1/commands", "diag=quick&diag_tests=integer,health&force=1&gpu=0")[
        "id"
    ]
    report = until(lambda: (seen := check("GET", "/v1/diag", f"id={run_id}"))["end"] and seen)
    assert report["gpus"][0]["tests"]
    assert check("GET", "/v1/diag")["runs"]
    streamed = check("GET", "/v1/events/stream", "after=0")
    description.validate("StreamedEvent", json.loads(streamed))
    documents = {path: check(method, path) for method, path in sorted(description.unseen)}

    # An empty array fits any schema, so the nested objects have to be there.
    for key in ("claims", "engines", "tiles", "partitions", "processes", "reasons", "notices"):
        assert any(gpu[key] for gpu in documents["/v1/gpus"]["gpus"]), key
    assert any(event["process"] for event in documents["/v1/events"]["events"])
    assert documents["/v1/audit"]["commands"]
    for summary in (documents["/v1/stats"], documents["/v1/jobs"]["jobs"][0]):
        assert summary["faults"]
        assert any(gpu["metrics"] for gpu in summary["gpus"])
    for path in ("/v1/stats", "/v1/history"):
        assert any(gpu["partitions"] for gpu in documents[path]["gpus"])
    assert documents["/v1/history"]["gpus"][0]["points"]

    run = busy_node.run("run", "--json", "--output=-", "--", "true").stdout
    description.validate("Run", json.loads(run))


def test_every_response_of_the_server_fits_its_description(fleet, busy_node):
    server = fleet.add_server()
    fleet.join(busy_node)
    server.await_state("gpu01", "up")
    description = Description(server.request("GET", "/openapi.json").json)

    def check(method, path, token=None, status=200, **parameters):
        target = path.format(node="gpu01", name="ada")
        response = server.request(method, target, token, **parameters)
        return description.check(method, path, response, response.text, status)

    assert check("POST", "/v1/nodes/{node}/commands", gpu=0, power_limit=300)["changes"]
    assert check("POST", "/v1/nodes/{node}/commands", status=404, gpu=99, ecc="on")["command"]
    assert check("POST", "/v1/tokens", role="viewer", name="ada")["tokens"][0]["token"]
    targets, hook = "/v1/notification-targets", fleet.keep(Webhook())
    assert check("POST", targets, name="ada", url=hook.url)["targets"]
    assert check("POST", targets + "/{name}/test")["targets"]
    assert check("GET", targets)["targets"]
    check("DELETE", targets + "/{name}")
    check("POST", "/v1/declarations", node="gpu[01-02]", gpus=8)
    check("POST", "/v1/join", server.token("join"), node="gpu03", public_key=PUBLIC_KEY)
    check("GET", "/v1/summary", "", 401)
    assert check("GET", "/v1/nodes", gpus="true")["nodes"][0]["gpus"]
    assert check("GET", "/v1/nodes/{node}/events")["events"]
    busy_node.reload(busy_node.config.read_text() + "\nfleet: {send_processes: true}")
    assert check("GET", "/v1/nodes/{node}/processes")["processes"]
    job = until(
        lambda: (found := server.request("GET", "/v1/job", id=42).json).get("faults") and found
    )
    assert check("GET", "/v1/job", id=job["id"])["gpus"][0]["node"] == "gpu01"
    assert check("GET", "/v1/jobs")["jobs"]
    assert check("GET", "/v1/usage", since="yesterday", by="node,day,model")["rows"]
    uuid = busy_node.json()["gpus"][0]["uuid"]
    until(lambda: server.request("GET", "/v1/card", id=uuid).json.get("events"))
    assert check("GET", "/v1/card", id=uuid)["places"]
    # The requests that revoke and remove the node must come last.
    for method in ("GET", "POST", "DELETE"):
        for path in sorted(path for verb, path in description.unseen if verb == method):
            check(method, path)
    assert not description.unseen


@needs_root
def test_a_target_for_prometheus_fits_its_description(fleets):
    """An agent that listens only on loopback is no target, so this one has a network of its own."""
    fleet = fleets(apart=True)
    server = fleet.add_server()
    fleet.add_node("gpu01", listen=":9490")

    def get(path):
        curl = ["curl", "--silent", "--fail", "--cacert", server.files / "ca.pem"]
        token = ["--oauth2-bearer", server.admin_token()]
        url = f"https://localhost:{server.port}{path}"
        command = [*server.wrapper, *curl, *token, url]
        return json.loads(subprocess.check_output(command, timeout=PATIENCE))

    (target,) = get("/v1/targets")
    Description(get("/openapi.json")).validate("Targets", [target])


def test_a_field_that_is_undescribed_missing_or_of_another_type_fails_the_check(node):
    node.start("geforce")
    description, document = Description(node.api("/openapi.json")), node.api("/v1/gpus")
    description.validate("Gpus", document)
    for change in (
        lambda gpu: gpu.update(undescribed=1),
        lambda gpu: gpu.pop("uuid"),
        lambda gpu: gpu.update(uuid=None),
    ):
        changed = copy.deepcopy(document)
        change(changed["gpus"][0])
        with pytest.raises(jsonschema.ValidationError):
            description.validate("Gpus", changed)
