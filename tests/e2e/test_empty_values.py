"""An empty value is refused. It never comes to mean "true", "all" or the default."""

import contextlib
import http.client
import json
import re
import socket
import urllib.parse

import pytest
from fleet import NODE
from harness import PATIENCE, ROOT

EMPTY_TEXTS = ["", " ", "\t\n", ",", " , "]
EMPTY_JSON = [*EMPTY_TEXTS, None, [], [""], [None], ["1", ""], ["1", None]]
WITH_EMPTY_ITEM = ["1,", ",1", "1, ,2"]
FREE_TEXT = {
    ("/v1/nodes/{node}/drain", "reason"),
    *(
        ("/internal/start-job", name)
        for name in ("name", "alias", "user", "cluster", "account", "partition")
    ),
}


def ask_agent(node, method, target, body=None):
    """Gives the status and the text of the answer on the agent's Unix socket."""
    with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(PATIENCE)
        connection.sock.connect(str(node.runtime / "agent.sock"))
        connection.request(method, target, body)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")


def agent_parameters(node):
    """Asked for a parameter that it lacks, a route lists those that it has."""
    named_in_source = re.findall(r'Route = "(/\S+)"', (ROOT / "src/api/client.h").read_text())
    listed = node.get("/v1").body.decode().split("\n\n")[1].split()
    for path in sorted({*named_in_source, *listed}):
        for method in ("GET", "POST"):
            _, text = ask_agent(node, method, f"{path}?nonesuch=1")
            if known := re.search(r"nonesuch.*: only (.*) (is|are) known", text):
                yield from ((method, path, name) for name in known[1].split(", "))


def empty_requests(name):
    """Each query and body that gives the parameter an empty value."""
    texts = EMPTY_TEXTS + ([] if name in ("id", "job", "url") else WITH_EMPTY_ITEM)
    forms = [name, f"{name}=1&{name}=", *(urllib.parse.urlencode({name: text}) for text in texts)]
    yield from ((form, None) for form in forms)
    yield "", f"{name}="
    yield from (("", json.dumps({name: value})) for value in EMPTY_JSON)


def check_refused(name, status, text, request):
    assert status == 400, (request, text)
    problem = json.loads(text)
    assert problem["code"] == "bad_parameter", (request, text)
    assert re.match(f"{name}: .*empty", problem["detail"]), (request, text)


def test_every_parameter_of_the_agent(node):
    node.start_lasting(NODE)
    parameters = list(agent_parameters(node))
    assert {("POST", "/v1/commands", "force"), ("POST", "/internal/stop-job", "id")} < {*parameters}
    for method, path, name in parameters:
        if (path, name) in FREE_TEXT:
            continue
        for query, body in empty_requests(name):
            answer = ask_agent(node, method, f"{path}?{query}", body)
            check_refused(name, *answer, (path, query, body))
    assert node.json("audit")["commands"] == []
    assert node.json("job", "list")["jobs"] == []


def test_every_parameter_of_the_server(fleet):
    server = fleet.add_server()
    tokens = {"join": server.token("join")}
    parameters = [
        (method.upper(), path, route["x-role"], parameter["name"])
        for path, methods in server.request("GET", "/openapi.json").json["paths"].items()
        for method, route in methods.items()
        for parameter in route["parameters"]
        if parameter["in"] == "query" and (path, parameter["name"]) not in FREE_TEXT
    ]
    assert ("POST", "/v1/tokens", "admin", "hosts") in parameters
    with contextlib.closing(server.connect()) as connection:
        for method, path, role, name in parameters:
            headers = {"Authorization": f"Bearer {tokens.get(role) or server.admin_token()}"}
            for query, body in empty_requests(name):
                connection.request(method, f"{path.format(node='gpu01')}?{query}", body, headers)
                response = connection.getresponse()
                check_refused(name, response.status, response.read(), (path, query, body))


@pytest.mark.parametrize(
    "body",
    [
        "gpu=2&compute_mode=prohibited&force=",
        "gpu=1&reset=",
        '{"gpu":[],"health_clear":true}',
        '{"gpu":null,"health_accept":true}',
    ],
)
def test_a_command_with_an_empty_value_is_not_run(node, body):
    node.start_lasting(NODE)
    assert ask_agent(node, "POST", "/v1/commands", body)[0] == 400
    assert node.json("audit")["commands"] == []


def test_no_token_is_made_with_an_empty_host_list(fleet):
    server = fleet.add_server()
    assert server.request("POST", "/v1/tokens", body='{"role":"join","hosts":[]}').status == 400
    assert [token["role"] for token in server.json("token", "list")["tokens"]] == ["admin"]


def test_a_reason_is_any_text(fleet):
    server = fleet.add_server()
    assert server.request("POST", "/v1/declarations", node="gpu01", gpus=1).status == 200
    for reason in ("", None, ",", "fans,, 🙂 \\u0041 #1"):
        server.request("POST", "/v1/nodes/gpu01/resume")
        drained = server.request(
            "POST", "/v1/nodes/gpu01/drain", body=json.dumps({"reason": reason})
        )
        assert (drained.status, drained.json["nodes"][0]["drained"]) == (200, True)
        assert server.audit("gpu01")[-1]["orders"] == [{"action": "drain", "value": reason or None}]


def test_a_jobs_id_may_have_commas_and_its_name_is_any_text(node):
    node.start_lasting(NODE)
    assert node.json("job", "start", "a,,b,", "--name", ",")["name"] == ","
    assert node.json("job", "stop", "a,,b,")["id"] == "a,,b,"
    assert node.json("job", "start")["id"].startswith("job-")


def test_an_empty_variable_does_not_choose_the_administrators_token_or_another_fleet(fleet):
    server = fleet.add_server()
    for variable in ("GPUWARD_TOKEN", "GPUWARD_TOKEN_FILE", "GPUWARD_SERVER"):
        refusal = server.run("token", "list", env={variable: ""}, status=2).stderr
        assert f"{variable} is set but empty" in refusal


def test_an_empty_variable_does_not_drop_the_config(node):
    refusal = node.run("config", "check", env={"GPUWARD_CONFIG": ""}, status=2).stderr
    assert "GPUWARD_CONFIG is set but empty" in refusal
