"""A node that has joined, and then says what no agent would."""

import contextlib
import datetime
import socket
import ssl
import struct
import subprocess
import time

import flatbuffers
import pytest
from harness import PATIENCE, until
from limits import figures, limit

GPUS, TEXT = limit("A node's GPUs"), limit("A string in a node's report")
MESSAGE = limit("A fleet message")


class Int64(int):
    pass


def encoded(table):
    """A table is {field: value}. Its bytes are from the FlatBuffers project's own builder."""
    builder = flatbuffers.Builder(0)

    def add(value):
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, list):
            items = [add(item) for item in value]
            builder.StartVector(4, len(items), 4)
            for item in reversed(items):
                builder.PrependUOffsetTRelative(item)
            return builder.EndVector()
        children = {n: add(v) for n, v in value.items() if not isinstance(v, int)}
        builder.StartObject(max(value, default=0) + 1)
        for field, child in value.items():
            if field in children:
                builder.PrependUOffsetTRelativeSlot(field, children[field], 0)
            elif isinstance(child, Int64) or child.bit_length() > 31:
                builder.PrependInt64Slot(field, child, None)
            else:
                builder.PrependInt32Slot(field, child, None)
        return builder.EndObject()

    builder.Finish(add(table))
    return framed(bytes(builder.Output()))


def framed(message):
    return struct.pack("<I", len(message)) + message


def report(*uuids):
    return encoded({1: {0: [{1: index, 3: {0: uuid}} for index, uuid in enumerate(uuids)]}})


def answer(ticket, status, body="", continues=False):
    return encoded({4: {0: Int64(ticket), 1: status, 2: body, 3: int(continues)}})


@pytest.fixture
def rogue(fleet):
    """Gives a function that connects as the node "rogue", beside a sound one."""
    server = fleet.add_server()
    sound = fleet.add_node("sound")
    key = server.dir / "key.pem"
    subprocess.run(["openssl", "genpkey", "-algorithm=ed25519", "-out", key], check=True)
    public = subprocess.check_output(["openssl", "pkey", "-in", key, "-pubout", "-outform=der"])
    joined = server.request(
        "POST", "/v1/join", server.token("join"), node="rogue", public_key=public.hex()
    )
    certificate = server.write("certificate.pem", joined.json["certificate"])

    def connect(with_certificate=True):
        context = ssl.create_default_context(cadata=joined.json["authority"])
        context.set_alpn_protocols(["gpuward/1"])
        if with_certificate:
            context.load_cert_chain(certificate, key)
        plain = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
        return context.wrap_socket(plain, server_hostname="fleet.gpuward.internal")

    yield server, connect
    server.run("set", "--node=sound", "--gpu=0", "--power-limit=300")
    assert sound.log.read_text().count("connected to the fleet") == 1


def await_end(link):
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while link.recv(65536):
            pass


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        pytest.param(framed(b"\xff" * 100), "malformed", id="malformed"),
        pytest.param(framed(b""), "malformed", id="empty"),
        pytest.param(struct.pack("<I", MESSAGE + 1), "the limit is", id="oversized"),
        pytest.param(report("a") * 20_000, "too fast", id="flood"),
        pytest.param(report(*map(str, range(GPUS + 1))), f"over {GPUS} GPUs", id="many"),
        pytest.param(report("x" * (TEXT + 1)), f"over {TEXT} bytes", id="long"),
        pytest.param(report("a", "a"), "not unique", id="twins"),
    ],
)
def test_a_bad_report_costs_only_that_nodes_connection(rogue, bad, reason):
    server, connect = rogue
    with connect() as link:
        link.sendall(report("a"))
        server.await_state("rogue", "up")
        with contextlib.suppress(OSError):
            link.sendall(bad)
        await_end(link)
    node = server.await_state("rogue", "down")
    assert (reason in node["reason"], node["expected_gpus"]) == (True, 1)


def test_a_nodes_clock_may_say_anything(rogue):
    server, connect = rogue
    with connect() as link:
        link.sendall(encoded({0: 2**63 - 1}) + encoded({0: -(2**63)}) + report("a"))
        reported = server.await_state("rogue", "up")["reported_at"]
        assert datetime.datetime.fromisoformat(reported).timestamp() < time.time()
        server.run("set", "--node=rogue", "--gpu=0", "--power-limit=300", "--timeout=1s", status=1)


def test_a_link_may_go_up_to_each_limit(rogue):
    server, connect = rogue

    def gpus_after(messages, expected):
        """How many the node has, once it has those expected or has lost its link."""

        def settled():
            (node,) = server.request("GET", "/v1/nodes/rogue").json["nodes"]
            return (
                node["expected_gpus"] == expected or "node sent" in str(node["reason"])
            ) and node

        with connect() as link:
            with contextlib.suppress(OSError):
                link.sendall(messages)
            return until(settled)["expected_gpus"]

    at_once, each_second = figures("Rate of fleet messages")
    # A message's few bytes count too.
    assert gpus_after(report("0") * (at_once - 5) + report("0", "1"), 2) == 2
    largest = report("x" * TEXT, *map(str, range(GPUS - 2)))[4:].ljust(MESSAGE, b"\0")
    assert gpus_after(framed(largest), GPUS - 1) == GPUS - 1

    began = time.monotonic()
    cut = gpus_after(report("0") * (at_once + 20) + report("last"), GPUS) < GPUS
    assert cut or (time.monotonic() - began) * each_second > 20

    with connect() as link:
        link.sendall(report("last") + report("one more than it has had"))
        await_end(link)
    until(lambda: f"had over {GPUS} GPUs" in str(server.nodes()["rogue"]["reason"]))
    assert server.nodes()["rogue"]["expected_gpus"] == GPUS


def test_a_gpu_that_is_left_out_of_a_report_is_lost_and_stays_expected(rogue):
    server, connect = rogue
    with connect() as link:
        for uuids, missing in [("abc", 0), ("cb", 1), ("", 3), ("bca", 0)]:
            link.sendall(report(*uuids))
            until(lambda m=missing: server.nodes()["rogue"]["missing_gpus"] == m)
            assert until(lambda: server.nodes()["rogue"]["expected_gpus"]) == 3


def test_a_node_speaks_only_for_itself(rogue):
    server, connect = rogue
    before = server.audit("sound")
    forged = {0: "sound", 1: {0: before[0]["id"] + "x", 2: "token:admin", 3: "10.0.0.1"}}
    with connect() as link:
        link.sendall(encoded({3: [forged]}))
        (entry,) = until(lambda: [e for e in server.audit("rogue") if e["id"].endswith("x")])
    assert (entry["node"], entry["who"], entry["from"]) == ("rogue", "node:token:admin", None)
    assert server.audit("sound") == before


def test_a_nodes_own_records_cannot_swamp_the_database(rogue):
    server, connect = rogue
    batches = [[{1: {0: f"r{n}-{m}"}} for m in range(16)] for n in range(100)]
    with connect() as link:
        link.sendall(encoded({3: [{1: {0: "huge", 4: "x" * 200_000}}]}))
        link.sendall(b"".join(encoded({3: batch}) for batch in batches) + report("a"))
        server.await_state("rogue", "up")
    kept = {entry["id"]: entry for entry in server.audit("rogue", "--limit=1000")}
    assert 16 < len(kept) < 1000
    assert "too large" in kept["huge"]["message"]
    shown = server.run("audit", "--node=rogue", "--id=huge").stdout
    assert "\n  this entry is too large" in shown


def test_without_a_certificate_there_is_no_link(rogue):
    server, connect = rogue
    with connect(with_certificate=False) as link:
        link.sendall(report("a"))
        await_end(link)
    assert server.nodes()["rogue"]["state"] == "unknown"


def test_of_two_agents_that_give_no_introduction_the_one_that_answers_keeps_the_link(rogue):
    server, connect = rogue
    with connect() as first, connect() as second:
        first.sendall(report("a"))
        server.await_state("rogue", "up")
        second.sendall(report("b"))
        received = b""
        while b"/healthz" not in received:
            received += (part := first.recv(65536))
            assert part
        # The query has one of the server's first tickets.
        first.sendall(b"".join(answer(ticket, 200) for ticket in (1, 2)))
        await_end(second)
        node = until(lambda: (n := server.nodes()["rogue"])["refused_hosts"] and n)
        assert (node["state"], node["expected_gpus"]) == ("up", 1)
        assert node["refused_hosts"][0]["gpus"] == ["b"]


def test_an_answer_in_parts_may_not_pass_the_limit(rogue):
    server, connect = rogue
    most = limit("A node's answer to a query")
    parts = answer(1, 200, "x" * (most // 32), continues=True) * 33
    with connect() as link:
        link.sendall(report("a"))
        server.await_state("rogue", "up")
        server.spawn([server.program, "list", "--node=rogue"], stdout=subprocess.DEVNULL)
        received = b""
        while b"/internal/snapshot" not in received:
            received += (part := link.recv(65536))
            assert part
        with contextlib.suppress(OSError):
            link.sendall(parts)
        await_end(link)
    assert f"an answer of over {most} bytes" in server.await_state("rogue", "down")["reason"]
