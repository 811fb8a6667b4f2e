"""The agent's routes, and what it does with requests that it should not serve."""

import contextlib
import gzip
import json
import socket

import pytest
from harness import MIB, PATIENCE, series, until, value_for
from limits import limit


@pytest.fixture
def connect(node):
    with contextlib.ExitStack() as stack:

        def open_one(first_bytes=b""):
            address = ("127.0.0.1", node.port)
            client = stack.enter_context(socket.create_connection(address, PATIENCE))
            client.sendall(first_bytes)
            return client

        yield open_one


def read_all(client):
    with client.makefile("rb") as stream:
        return stream.read()


def code_of(body):
    return json.loads(body.rpartition(b"\r\n\r\n")[2])["code"]


def test_metrics_come_as_text_or_openmetrics_plain_or_gzipped(node):
    node.start("h100")
    text = node.get("/metrics")
    assert text.getheader("Content-Type") == "text/plain; version=0.0.4; charset=utf-8"
    assert value_for(series(text.body.decode()), "gpuward_gpu_info", gpu="0", minor="2") == 1

    packed = node.get("/metrics", Accept="application/openmetrics-text", Accept_Encoding="gzip")
    assert packed.getheader("Content-Type").startswith("application/openmetrics-text")
    assert packed.getheader("Content-Encoding") == "gzip"
    assert gzip.decompress(packed.body).endswith(b"\n# EOF\n")
    assert node.get("/metrics", Accept_Encoding="gzip;q=0").getheader("Content-Encoding") is None


def test_prometheus_and_json_give_the_same_values(node):
    node.start("a100-mig", interval="1h")
    until(lambda: "link_tx_bytes_per_second" in node.gpus()[1]["metrics"])
    found = node.metrics()
    names = {metric["key"]: metric["prometheus"] for metric in node.json("explain")["metrics"]}
    for gpu in node.gpus():
        served = {
            key: value
            for key, name in names.items()
            for labels, value in found.get(name, [])
            if labels == {"gpu": str(gpu["index"]), "uuid": gpu["uuid"]}
        }
        assert served == gpu["metrics"]


def test_the_dcgm_dialect_has_its_own_units_and_repeats_a_gpu_for_each_instance(node):
    node.config.write_text("metrics: {dialects: [dcgm]}")
    node.start("a100-mig")
    node.sim("xid", "79", "--gpu", "1")
    node.sim("set", "utilization_ratio=0.29", "core_clock_hertz=1410MHz", "power_watts=71.25")
    node.gpu_when(1, lambda gpu: gpu["metrics"]["power_watts"] == 71.25)
    node.await_rounds(2, position=1)
    found = node.metrics()
    whole = {"gpu": "1", "Hostname": "gpu01", "hostname": "gpu01", "device": "nvidia1"}
    assert value_for(found, "DCGM_FI_DEV_GPU_UTIL", **whole) == 29
    assert value_for(found, "DCGM_FI_DEV_SM_CLOCK", **whole) == 1410
    assert value_for(found, "DCGM_FI_DEV_FB_USED", **whole) == 54 * 1024
    assert value_for(found, "DCGM_FI_DEV_XID_ERRORS", err_code="79", **whole) == 79
    joules = value_for(found, "gpuward_energy_joules_total", gpu="1")
    assert value_for(found, "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", **whole) == round(joules * 1000)
    instance = {"gpu": "0", "GPU_I_PROFILE": "3g.40gb", "GPU_I_ID": "2"}
    assert value_for(found, "DCGM_FI_DEV_FB_USED", **instance) == 31 * 1024
    assert [value for _, value in found["DCGM_FI_DEV_POWER_USAGE"]] == [71.25] * 4


def test_a_counters_file_chooses_the_fields_and_their_labels(node):
    text = "DCGM_FI_DEV_FB_TOTAL ,\tgauge, Size.\r\nDCGM_FI_DEV_BRAND, label, Brand\r\n"
    node.start("geforce", "--dcgm-counters", node.write("counters.csv", text.encode("utf-8-sig")))
    found = node.metrics()
    assert [name for name in found if name.startswith("DCGM")] == ["DCGM_FI_DEV_FB_TOTAL"]
    assert value_for(found, "DCGM_FI_DEV_FB_TOTAL", DCGM_FI_DEV_BRAND="GeForce") == 16376


def test_each_refusal_is_a_problem_document_with_its_own_code(node):
    node.start("h100")
    assert [gpu["index"] for gpu in node.api("/v1/gpus?gpu=1,nvidia%3A3")["gpus"]] == [1, 3]
    for response, status, code in [
        (node.get("/nothing"), 404, "unknown_route"),
        (node.get("/internal/snapshot"), 404, "unknown_route"),
        (node.get("/metrics", method="POST"), 405, "method_not_allowed"),
        (node.get("/v1/gpus?gpu=x"), 400, "bad_selector"),
        (node.get("/v1/gpus?gpu=9"), 404, "unknown_gpu"),
        (node.get("/v1/gpus?gpus=1"), 400, "unknown_parameter"),
        (node.get("/v1/gpus?gpu=%"), 400, "malformed_query"),
        (node.get("/v1/gpus", Host="127.0.0.1.example.org"), 403, "foreign_host"),
    ]:
        assert (response.status, code_of(response.body)) == (status, code)
        assert response.getheader("Content-Type") == "application/problem+json"
    for host in ("localhost:9490", "[::1]:1", "gpu01"):
        assert node.get("/healthz", Host=host).status == 200


def test_pipelined_requests_are_answered_in_order_and_head_has_no_body(node, connect):
    node.start("geforce")
    client = connect(b"HEAD /metrics HTTP/1.1\r\nHost: localhost\r\n\r\nGET /healthz HT")
    client.sendall(b"TP/1.0\r\n\r\n")
    head, second, body = read_all(client).split(b"\r\n\r\n")
    assert b"version=0.0.4" in head
    assert second.startswith(b"HTTP/1.1 200 OK")
    assert body == b"ok\n"


def test_oversized_and_malformed_requests_are_refused(node, connect):
    node.start("geforce")
    start = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"

    def of_size(size):
        return start + b"X: " + b"x" * (size - len(start) - 7) + b"\r\n\r\n"

    header, body = limit("A request's line and headers"), limit("A request's body")
    assert read_all(connect(of_size(header))).endswith(b"ok\n")
    largest = start + b"Content-Length: %d\r\n\r\n" % body + b"x" * body
    assert read_all(connect(largest)).endswith(b"ok\n")
    chunked = start + b"Transfer-Encoding: chunked\r\n\r\n"
    for request, code in [
        (of_size(header + 1), "header_too_large"),
        (start + b"X: y\r\n" * 2000, "header_too_large"),
        (b"GET /" + b"x" * MIB, "header_too_large"),
        (start + b"Content-Length: %d\r\n\r\n" % (body + 1), "body_too_large"),
        (chunked + b"5000\r\n", "body_too_large"),
        (chunked + b"1;" + b"x" * 100_000, "body_too_large"),
        (start + b"Content-Length: -1\r\n\r\n", "malformed_request"),
        (b"GET /healthz HTTP/1.1\r\n\r\n", "malformed_request"),
        (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n", "malformed_request"),
    ]:
        assert code_of(read_all(connect(request))) == code
    assert node.get("/healthz").status == 200


def test_slow_and_silent_clients_are_dropped_while_others_are_served(node, connect):
    node.start("h100")
    silent = [connect() for _ in range(450)]
    connect(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)  # Never reads.
    slow = connect(b"GET /metrics HTTP/1.1\r\nHo")
    assert node.get("/metrics").status == 200
    assert code_of(read_all(slow)) == "request_timeout"
    assert {read_all(client) for client in silent} == {b""}
