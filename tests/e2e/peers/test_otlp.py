"""The agent pushes to a strict receiver that is built on OpenTelemetry's own message classes."""

import contextlib
import email.utils
import json
import os
import re
import signal
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from harness import children_of, is_running, until, value_for
from limits import check_edge, figures, limit
from manual import names_in_column
from peers.otlp_receiver import Codec, Receiver, Reply

SECRET = "Zq8xW3vK7pLm"
TWO_GPUS = "gpus: [{count: 2, values: {ecc_enabled: 1, ecc_corrected_volatile_errors: 7}}]"

# From OpenTelemetry's semantic conventions: the instrument, the unit, and for each set of
# attributes the key in /v1/gpus.
CONVENTIONS = {
    "hw.gpu.utilization": (
        "gauge",
        "1",
        "hw.gpu.task",
        {
            "general": "utilization_ratio",
            "encoder": "encoder_utilization_ratio",
            "decoder": "decoder_utilization_ratio",
        },
    ),
    "hw.gpu.memory.usage": ("updown", "By", "hw.type", {"gpu": "memory_used_bytes"}),
    "hw.gpu.memory.limit": ("updown", "By", "hw.type", {"gpu": "memory_total_bytes"}),
    "hw.gpu.io": (
        "counter",
        "By",
        "network.io.direction",
        {"transmit": "pcie_sent_bytes", "receive": "pcie_received_bytes"},
    ),
    "hw.errors": (
        "counter",
        "{error}",
        "error.type",
        {
            "corrected": "ecc_corrected_volatile_errors",
            "uncorrected": "ecc_uncorrected_volatile_errors",
        },
    ),
    "hw.power": ("gauge", "W", "hw.type", {"gpu": "power_watts"}),
    "hw.energy": ("counter", "J", "hw.type", {"gpu": "energy_joules"}),
    "hw.temperature": (
        "gauge",
        "Cel",
        "hw.sensor_location",
        {
            "gpu": "temperature_celsius",
            "memory": "memory_temperature_celsius",
            "hotspot": "hotspot_temperature_celsius",
        },
    ),
    "hw.temperature.limit": (
        "gauge",
        "Cel",
        "hw.limit_type",
        {
            "high.degraded": "slowdown_temperature_celsius",
            "high.critical": "shutdown_temperature_celsius",
        },
    ),
    "hw.fan.speed": ("gauge", "rpm", "hw.type", {"gpu": "fan_speed_rpm"}),
    "hw.fan.speed_ratio": ("gauge", "1", "hw.type", {"gpu": "fan_speed_ratio"}),
}
INTEGERS = {
    "hw.gpu.memory.usage",
    "hw.gpu.memory.limit",
    "hw.gpu.io",
    "hw.errors",
    "hw.fan.speed",
    "hw.status",
}
UNITS = re.compile(r"_(bytes_per_second|bytes|ratio|celsius|watts|joules|hertz|seconds|volts)$")


@pytest.fixture(scope="module")
def codec():
    with contextlib.closing(Codec()) as made:
        yield made


@pytest.fixture
def receivers(codec):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(contextlib.closing(Receiver(codec, **options)))


@pytest.fixture
def receiver(receivers):
    return receivers()


def section(receiver, **keys):
    """The long timeout keeps an overloaded machine from causing a repeated request."""
    usual = {"endpoint": receiver.url, "interval": "200ms", "timeout": "10m"}
    return json.dumps({"otlp": usual | keys}, default=str)


def start(node, receiver, scenario=TWO_GPUS, **keys):
    node.config.write_text(section(receiver, **keys))
    node.start(node.scenario(scenario) if ":" in scenario else scenario)


def instrument_of(metric):
    if "gauge" in metric:
        return "gauge"
    return "counter" if metric["sum"].get("is_monotonic") else "updown"


def senders(node):
    def is_sender(pid):
        with contextlib.suppress(OSError):
            return b"--send-otlp" in Path(f"/proc/{pid}/cmdline").read_bytes()

    return list(filter(is_sender, children_of(node.agent.pid)))


def counted(node, name, signal):
    return value_for(node.metrics(), f"gpuward_otlp_{name}", signal=signal)


def fault(node, code="otlp_failing"):
    checks = node.json("doctor", status=None)["checks"]
    return " ".join(check["message"] for check in checks if check["code"] == code)


def warning(node, text):
    until(lambda: text in node.log.read_text())


def raise_event(node, xid=13):
    count = len(node.api("/v1/events")["events"])
    node.sim("xid", str(xid), "--gpu=0")
    until(lambda: len(node.api("/v1/events")["events"]) > count)


def test_the_receiver_refuses_unknown_fields_and_invalid_utf8(codec):
    def with_schema_url(field, text):
        return codec.decode("logs", bytes([0x0A, len(text) + 2, field << 3 | 2, len(text)]) + text)

    assert with_schema_url(3, b"a") == {"resource_logs": [{"schema_url": "a"}]}
    for field, text in [(9, b"a"), (3, b"\xff")]:
        with pytest.raises(AssertionError, match="unknown fields|DecodeError"):
            with_schema_url(field, text)


def same_round(node, receiver):
    """Returns /v1/gpus, and the push that was made from the same round."""
    documents = {}

    def look():
        document = node.api()
        documents[document["time"]] = document
        for push in receiver.of("metrics")[-3:]:
            seconds, nanoseconds = divmod(push.points("hw.status")[0].time, 10**9)
            stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
            if found := documents.get(f"{stamp}.{nanoseconds // 10**6:03}Z"):
                return found["gpus"], push

    return until(look)


@pytest.mark.parametrize("scenario", ["mixed", "max", "h100-mig"])
def test_a_push_has_the_values_of_v1_gpus(node, receiver, scenario):
    start(node, receiver, scenario)
    gpus, push = same_round(node, receiver)
    assert scenario != "mixed" or {gpu["vendor"] for gpu in gpus} == {"nvidia", "amd", "intel"}
    assert push.path == "/v1/metrics"
    assert push.headers["User-Agent"].startswith("gpuward/")
    assert push.resource["host.name"] == "gpu01"
    assert push.resource["service.name"] == "gpuward"
    assert push.resource["gpuward.simulated"] is True
    kinds = {metric["key"]: metric["kind"] for metric in node.json("explain")["metrics"]}

    def check(name, wanted, value, instrument):
        found = [point.value for point in push.points(name, wanted)]
        assert found == ([] if value is None else [pytest.approx(value)]), (name, wanted)
        assert all(isinstance(number, int) == (name in INTEGERS) for number in found)
        assert not found or instrument_of(push.metrics[name]) == instrument

    for gpu in gpus:
        values, own = gpu["metrics"], {"hw.id": gpu["uuid"]}
        for name, (instrument, unit, attribute, keys) in CONVENTIONS.items():
            for label, key in keys.items():
                check(name, own | {attribute: label}, values.get(key), instrument)
            assert name not in push.metrics or push.metrics[name]["unit"] == unit
        used, total = values["memory_used_bytes"], values["memory_total_bytes"]
        check("hw.gpu.memory.utilization", own, used / total, "gauge")
        check("hw.status", own | {"hw.state": "ok"}, 1, "updown")
        for key, kind in kinds.items():
            check(f"gpuward.{UNITS.sub('', key)}", {"uuid": gpu["uuid"]}, values.get(key), kind)
        for partition in gpu["partitions"]:
            memory = partition["metrics"]["memory_total_bytes"]
            found = push.points("gpuward.partition_memory_total", {"uuid": gpu["uuid"]})
            assert memory in [point.value for point in found]
        attributes = push.points("hw.status", own)[0].attributes
        assert attributes["hw.name"] == f"GPU {gpu['index']}"
        assert (attributes["hw.model"], attributes["hw.vendor"].lower()) == (
            gpu["name"],
            gpu["vendor"],
        )
        assert attributes.get("hw.serial_number") == gpu["attributes"].get("serial")
        assert attributes["gpuward.simulated"] is True
    assert push.metrics["gpuward.core_clock"]["unit"] == "Hz"
    assert len(push.points("hw.status")) == 4 * len(gpus)


def test_the_manual_names_the_conventions_metrics():
    named = {*CONVENTIONS, "hw.gpu.memory.utilization", "hw.status"}
    assert set(names_in_column("docs/otlp.md", "Metric")) == named


def test_counters_keep_their_start_until_they_fall_and_can_be_deltas(node, receiver):
    start(node, receiver)
    corrected = {"hw.name": "GPU 0", "error.type": "corrected"}

    def set_errors(count):
        node.sim("set", "--gpu=0", f"ecc_corrected_volatile_errors={count}")
        # After a command, the agent reads everything at once.
        node.run("set", "--gpu=0", "--compute-mode", "default" if count % 2 else "prohibited")

    def errors_when(value):
        push = receiver.next_push(
            lambda push: push.points("hw.errors", corrected)[0].value == value
        )
        return push.points("hw.errors", corrected)[0]

    first = receiver.await_requests("metrics")[0].points("hw.errors", corrected)[0]
    assert (first.value, first.start) == (7, first.time)
    set_errors(10)
    risen = errors_when(10)
    assert risen.start == first.start
    set_errors(1)
    assert errors_when(1).start >= risen.time
    node.sim("xid", "13", "--gpu=0")
    (xid,) = receiver.next_push(lambda p: p.points("gpuward.xid_errors")).points(
        "gpuward.xid_errors"
    )
    assert xid.value == 1
    assert xid.start < first.start

    node.reload(section(receiver, temporality="delta", gpuward_metrics=False))
    errors_when(0)
    set_errors(4)
    until(lambda: 3 in [p.points("hw.errors", corrected)[0].value for p in receiver.of("metrics")])
    *_, before, last = receiver.of("metrics")
    assert last.points("hw.errors")[0].start == before.points("hw.errors")[0].time
    assert last.metrics["hw.errors"]["sum"]["aggregation_temporality"].endswith("DELTA")
    assert last.metrics["hw.status"]["sum"]["aggregation_temporality"].endswith("CUMULATIVE")
    assert all(name.startswith("hw.") for name in last.metrics)


def test_deltas_count_each_xid_once_across_a_restart(node, receiver):
    def total():
        points = [p for push in receiver.of("metrics") for p in push.points("gpuward.xid_errors")]
        return sum(point.value for point in points)

    node.config.write_text(section(receiver, temporality="delta"))
    node.start_lasting("gpus: [{}]")
    receiver.await_requests("metrics")
    raise_event(node)
    until(total)
    node.stop()
    node.restart()
    receiver.next_push(lambda push: push.points("gpuward.xid_errors"))
    assert total() == 1


def test_events_are_logs_that_name_no_process_and_any_text_stays_valid(node, receiver):
    name = 'A "quoted", \\n odd="é"'
    node.env |= {"OTEL_RESOURCE_ATTRIBUTES": "rack=a%2Cb%FF,gpuward.simulated=false"}
    start(node, receiver, json.dumps({"gpus": [{"name": name}, {}]}))
    sleeper = node.spawn(["sleep", "300"])
    node.sim("add-process", "--gpu=0", f"--pid={sleeper.pid}", "--memory=1GiB")
    node.gpu_when(0, lambda gpu: gpu["processes"])
    node.sim("xid", "31", "--gpu=0", f"--pid={sleeper.pid}")
    until(node.events)
    node.sim("xid", "48", "--gpu=1")
    node.gpus_when_health_is("ok", "failed")
    failed = {"hw.name": "GPU 1", "hw.state": "failed"}
    push = receiver.next_push(lambda push: push.points("hw.status", failed)[0].value == 1)
    assert [point.value for point in push.points("hw.status", {"hw.name": "GPU 1"})] == [0, 0, 1, 0]
    assert push.points("hw.status")[0].attributes["hw.model"] == name
    assert push.points("gpuward.gpu_info")[0].attributes["name"] == name
    assert (push.resource["rack"], push.resource["gpuward.simulated"]) == ("a,b\ufffd", True)
    node.run("health", "clear", "--gpu=1")
    events = until(lambda: (found := node.events())[-1]["kind"] == "cleared" and found)
    assert events[0]["process"]["name"] == "sleep"

    records = until(lambda: len(found := receiver.records()) >= len(events) and found)
    for event, record in zip(events, records, strict=False):
        assert record["event_name"] == f"gpuward.{event['kind']}"
        assert record["body"] == {"string_value": event["message"]}
        attributes = record["attributes"]
        assert attributes["hw.id"] == event["uuid"]
        assert attributes.get("gpuward.xid") == event["xid"]
        assert all(attributes[f"gpuward.{key}"] == event[key] for key in ("id", "code", "health"))
    severities = [(r["severity_text"], r["severity_number"].split("_")[-1]) for r in records]
    assert severities[0] == severities[-1] == ("INFO", "INFO")
    assert ("ERROR", "ERROR") in severities
    sent = b"".join(request.body for request in receiver.of("logs"))
    assert b"sleep" not in sent + push.body
    assert b"root" not in sent
    assert not re.search(rf"\b{sleeper.pid}\b", str(records))


def test_nothing_is_lost_or_doubled_while_the_receiver_is_away(node, receivers):
    receiver = receivers(listening=False)
    start(node, receiver, interval="1s")
    for xid in (13, 31, 43):
        raise_event(node, xid)
    until(lambda: counted(node, "failures", "metrics") and counted(node, "failures", "logs"))
    receiver.listen()
    until(
        lambda: counted(node, "pending", "logs") == 0 and counted(node, "failures", "metrics") == 0
    )
    ids = [record["attributes"]["gpuward.id"] for record in receiver.records()]
    assert ids == [event["id"] for event in node.events()]
    times = [push.points("hw.status")[0].time for push in receiver.await_requests("metrics", 2)]
    assert times == sorted(set(times))
    assert counted(node, "dropped_total", "metrics") == 0
    until(lambda: not fault(node))


def test_retry_after_is_obeyed_as_seconds_and_as_a_date(node, receiver):
    receiver.replies["metrics"] = [Reply(429, {"Retry-After": 2})]
    start(node, receiver, interval="1h")
    date = int(time.time()) + 3
    later = {"Retry-After": email.utils.formatdate(date, usegmt=True)}
    receiver.replies["logs"] = [Reply(503, later)]
    raise_event(node)
    first, second = receiver.await_requests("metrics", 2)
    assert first.body == second.body
    assert second.arrived >= first.arrived + 2
    first, second, *_ = receiver.await_requests("logs", 2)
    assert first.body == second.body
    assert second.arrived >= date


def test_only_what_the_specification_allows_is_sent_again(node, codec, receiver, receivers):
    elsewhere = receivers()
    most = limit("A receiver's response")
    partial = {"partial_success": {"rejected_data_points": 3, "error_message": "too old"}}
    receiver.replies["metrics"] = [
        Reply(None),
        Reply(400),
        Reply(500),
        Reply(307, {"Location": f"{elsewhere.url}/v1/metrics"}),
        Reply(502),
        Reply(503, body=bytes(most + 1)),
        Reply(200, {"Content-Length": 2**60}, endless=bytes(2**16)),
        Reply(200, {"Content-Type": "text/html"}, b"<p>Log in</p>"),
        Reply(200, body=codec.encode_response("metrics", partial)),
        Reply(200, body=bytes(most)),
    ]
    start(node, receiver, gpuward_metrics=False)
    pushes = receiver.await_requests("metrics", 12)
    repeats = [n for n in range(1, 12) if pushes[n].body == pushes[n - 1].body]
    assert repeats == [1, 5]
    lost = sum(len(m["points"]) for n in (1, 2, 3, 5, 6, 7) for m in pushes[n].metrics.values())
    until(lambda: counted(node, "dropped_total", "metrics") == lost + 3)
    assert elsewhere.requests == []
    assert len({push.connection for push in pushes[7:]}) == 1
    warning(node, "the receiver of OTLP metrics says: too old")


def test_a_receiver_that_hangs_costs_bounded_memory_and_holds_up_nothing(node, receiver):
    receiver.open.clear()
    start(node, receiver, resource_attributes={"padding": "x" * 200_000})
    (push,) = receiver.await_requests("metrics")
    node.sim("xid", "13", "--gpu=0")
    receiver.await_requests("logs")
    until(lambda: counted(node, "dropped_total", "metrics") > 0)
    points = sum(len(metric["points"]) for metric in push.metrics.values())
    room = limit("Requests that wait for a receiver") / len(push.body)
    assert room / 2 < counted(node, "pending", "metrics") / points < room * 1.5
    warning(node, "the receiver does not keep up")
    children = senders(node)
    assert len(children) == 2
    assert len(receiver.of("metrics")) == 1
    node.stop()
    until(lambda: not any(map(is_running, children)))


def test_a_request_that_times_out_or_whose_process_dies_is_sent_again(node, receiver):
    receiver.open.clear()
    start(node, receiver, interval="1h")
    receiver.await_requests("metrics")
    node.reload(section(receiver, interval="1h", timeout="200ms"))
    os.kill(*senders(node), signal.SIGKILL)
    pushes = receiver.await_requests("metrics", 3)
    assert len({push.body for push in pushes}) == 1


def test_headers_reach_the_receiver_and_nobody_else(node, codec, receiver):
    echo = {"partial_success": {"error_message": f"the key {SECRET[:8]}... expires soon"}}
    receiver.replies["metrics"] = [Reply(body=codec.encode_response("metrics", echo))]
    receiver.usual = Reply(401, body=b"\x12\x0c" + SECRET.encode())
    node.env |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/{SECRET}/?key={SECRET}",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{SECRET}, x-team = a=b",
        "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"{receiver.url}/own-logs",
        "OTEL_EXPORTER_OTLP_LOGS_HEADERS": f"api-key={SECRET}",
        "OTEL_EXPORTER_OTLP_METRICS_COMPRESSION": "gzip",
        "OTEL_METRIC_EXPORT_INTERVAL": "200",
        "OTEL_SERVICE_NAME": "gpus",
    }
    node.start(node.scenario(TWO_GPUS))
    push = receiver.await_requests("metrics", 4)[0]
    assert push.path == f"/{SECRET}/v1/metrics?key={SECRET}"
    assert (push.headers["Authorization"], push.headers["X-Team"]) == (f"Bearer {SECRET}", "a=b")
    assert push.headers["Content-Encoding"] == "gzip"
    assert push.resource["service.name"] == "gpus"
    node.sim("xid", "13", "--gpu=0")
    logs = receiver.await_requests("logs")[0]
    assert (logs.path, logs.headers["api-key"]) == ("/own-logs", SECRET)
    assert logs.headers["Authorization"] is logs.headers["Content-Encoding"] is None
    assert "status 401" in until(lambda: fault(node))

    node.run("doctor", "--capture", node.dir / "capture", status=None)
    assert "gpus:" in (node.dir / "capture").read_text()
    checked = node.run("config", "check")
    assert f"metrics to {receiver.url} every 0.2s with headers" in checked.stdout
    shown = [checked.stdout.encode(), checked.stderr.encode(), push.body, logs.body]
    shown += [node.get(path).body for path in ("/metrics", "/v1/gpus", "/v1/health")]
    for child in children_of(node.agent.pid):
        shown.append(Path(f"/proc/{child}/cmdline").read_bytes())
        assert b"_HEADERS=" not in Path(f"/proc/{child}/environ").read_bytes()
    node.stop()
    shown += [path.read_bytes() for path in node.dir.rglob("*") if is_own_file(path)]
    assert not any(SECRET[:8].encode() in text for text in shown)
    assert node.log.read_text().count("not being delivered (metrics)") == 1


def is_own_file(path):
    return path.is_file() and not path.is_symlink()


def test_https_with_a_client_certificate_and_a_file_of_headers(node, receivers):
    certificate, key = node.dir / "certificate.pem", node.dir / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=otlp"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    tls.load_verify_locations(certificate)
    tls.verify_mode = ssl.CERT_REQUIRED
    receiver = receivers(tls=tls)
    node.write("headers", f"\ufeff# The token\r\nAuthorization: Bearer {SECRET}\r\n")
    keys = {"headers_file": "headers", "client_certificate": certificate, "client_key": key}
    start(node, receiver, **keys)
    warning(node, "certificate is not trusted")
    assert receiver.requests == []
    node.reload(section(receiver, ca_file=certificate, **keys))
    assert receiver.await_requests("metrics")[0].headers["Authorization"] == f"Bearer {SECRET}"
    warning(node, "OTLP metrics are being delivered again")
    node.write("new", "api-key=second").rename(node.dir / "headers")
    receiver.next_push(lambda push: push.headers["api-key"] == "second")
    assert len({push.connection for push in receiver.of("metrics")}) == 1


def test_nothing_runs_unless_it_is_configured_and_a_reload_turns_it_on_and_off(node, receiver):
    node.env["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = receiver.url
    node.start_ready(node.scenario(TWO_GPUS))
    assert senders(node) == []
    assert "gpuward_otlp_failures" not in node.metrics()
    node.reload(section(receiver, signals=["metrics"]))
    receiver.await_requests("metrics")
    assert "libcurl" not in Path(f"/proc/{node.agent.pid}/maps").read_text()
    assert [labels for labels, _ in node.metrics()["gpuward_otlp_failures"]] == [
        {"signal": "metrics"}
    ]
    node.reload("otlp: off")
    until(lambda: senders(node) == [])


def test_an_applications_variables_neither_break_nor_move_a_command(node, receiver):
    node.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_METRIC_EXPORT_INTERVAL": "100"}
    scenario = node.scenario(TWO_GPUS)
    listed = node.run("list", "--simulate", scenario, env={"OTEL_EXPORTER_OTLP_TIMEOUT": "soon"})
    assert "OTEL" not in listed.stderr
    node.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
    node.start_ready(scenario)
    assert "does not speak grpc" in fault(node, "otlp_variable")
    assert senders(node) == []
    assert receiver.requests == []


def test_config_check_says_what_would_keep_the_pushes_from_arriving(node):
    node.write("headers", f"Bearer {SECRET}")
    node.config.write_text("otlp: {headers_file: headers, ca_file: ca.pem, client_key: headers}")
    warnings = node.run("config", "check").stderr
    assert "otlp has no endpoint" in warnings
    assert "headers:1: the line is not a header" in warnings
    assert "ca.pem, which does not exist" in warnings
    assert "no effect without otlp.client_certificate" in warnings
    assert SECRET not in warnings


def test_the_limits_of_the_settings(node):
    def refusal(keys):
        done = node.run("config", "check", node.write("c.yaml", f"otlp: {{{keys}}}"), status=None)
        return done.stderr if done.returncode or "headers_file" in done.stderr else ""

    for key, (least, most) in [
        ("interval", figures("`otlp.interval`")),
        ("timeout", figures("`otlp.timeout`")),
    ]:
        refused = [bool(refusal(f"{key}: {t}")) for t in (least - 0.001, least, most, most + 1)]
        assert refused == [True, False, False, True]
    check_edge(
        limit("OTLP's headers"),
        lambda size: refusal(f"headers_file: {node.write('h', 'a: '.ljust(size - 1, 'x'))}"),
    )
