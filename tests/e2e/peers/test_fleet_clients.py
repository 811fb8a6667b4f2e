"""Other people's programs as the server's clients: Prometheus, and an OpenAPI validator."""

import json
import subprocess

from harness import PEERS, ROOT, needs_root, until
from test_prometheus import lint, start_prometheus
from webhook import Webhook


@needs_root
def test_prometheus_scrapes_the_totals_and_finds_the_agents(fleets):
    fleet = fleets(apart=True)
    server = fleet.add_server()
    fleet.add_node("closed")
    fleet.add_node("open", listen=":9490")
    access = {
        "authorization": {"type": "Bearer", "credentials": server.token("viewer")},
        "tls_config": {"ca_file": str(server.files / "ca.pem")},
    }
    address = f"localhost:{server.port}"
    discovery = {"url": f"https://{address}/v1/targets", "refresh_interval": "1s", **access}
    jobs = [
        {
            "job_name": "fleet",
            "scheme": "https",
            "static_configs": [{"targets": [address]}],
            **access,
        },
        {"job_name": "agents", "http_sd_configs": [discovery]},
    ]
    query = start_prometheus(server, jobs)
    assert until(lambda: query("gpuward_fleet_expected_gpus"))[0]["value"][1] == "6"
    (found,) = until(lambda: query("sum by (node) (gpuward_gpu_up)"))
    assert (found["metric"], found["value"][1]) == ({"node": "open"}, "3")
    assert len(query('up{job="agents"}')) == 1


def test_the_agents_description_is_valid(node):
    node.start("mixed")
    answers = [[{"$ref": "#/components/schemas/Gpus"}, node.api("/v1/gpus")]]
    checker = [PEERS / "bin/python", "-B", ROOT / "tests/e2e/peers/check_openapi.py"]
    description = node.api("/openapi.json")
    subprocess.run(checker, input=json.dumps([description, answers]), text=True, check=True)


def test_the_description_is_valid_and_every_answer_fits_it(fleet):
    server = fleet.add_server()
    node = fleet.add_node("gpu01")
    node.run("job", "start", "train")
    uuid = node.json()["gpus"][0]["uuid"]
    until(lambda: server.request("GET", "/v1/job", id="train").status == 200)
    until(lambda: server.request("GET", "/v1/card", id=uuid).status == 200)
    node.run("job", "stop", "train")
    assert lint(server.request("GET", "/metrics").text.encode()).returncode == 0
    description = server.request("GET", "/openapi.json").json
    given = {
        "/v1/nodes/{node}/commands": {"gpu": 0, "power_limit": 300},
        "/v1/declarations": {"node": "gpu01", "gpus": 3},
        "/v1/job": {"id": "train"},
        "/v1/card": {"id": uuid},
    }
    given_to_post = {
        "/v1/tokens": {"role": "viewer", "name": "ada"},
        "/v1/notification-targets": {"name": "ada", "url": fleet.keep(Webhook()).url},
    }
    answers = []
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            parameters = (given | given_to_post if method == "post" else given).get(path, {})
            response = server.request(
                method.upper(), path.format(node="gpu01", name="ada"), **parameters
            )
            assert response.status == (403 if path == "/v1/join" else 200), path
            (content,) = operation["responses"]["200" if response.status == 200 else "default"][
                "content"
            ].values()
            answers.append([content["schema"], getattr(response, "json", response.text)])
    checker = [PEERS / "bin/python", "-B", ROOT / "tests/e2e/peers/check_openapi.py"]
    subprocess.run(checker, input=json.dumps([description, answers]), text=True, check=True)
    answers.append([{"$ref": "#/components/schemas/Receipt"}, {"node": 1}])
    wrong = subprocess.run(
        checker, input=json.dumps([description, answers]), text=True, capture_output=True
    )
    assert "ValidationError" in wrong.stderr
