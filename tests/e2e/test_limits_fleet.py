"""The server's limits, at their values and just past them. test_links.py has those of a link."""

import contextlib
import resource
import socket
import time

import pytest
from apiserver import Handler
from builds import needs_release_build
from fleet import Fleet
from harness import PATIENCE
from limits import check_edge, figures, limit, padded


@pytest.fixture(scope="module")
def server():
    # For the handshakes.
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with contextlib.closing(Fleet()) as fleet:
        made = fleet.add_server()
        made.run("nodes", "declare", "a", "--gpus=1")
        yield made


def declaring(**changes):
    return "POST /v1/declarations", {"node": "a", "gpus": 1} | changes


def listing(hosts):
    return "GET /v1/nodes", {"node": hosts}


@pytest.mark.parametrize(
    ("name", "request_of"),
    [
        pytest.param(
            "Names in a host list", lambda n: listing(f"x[2-{n}],y"), marks=needs_release_build
        ),
        ("A node's name", lambda n: listing("x" * (n - 2) + "[9-10]")),
        ("Globs in a host list", lambda n: listing(f"x[1-{n}]*")),
        ("Digits in a host number", lambda n: listing(f"x[{'1' * n}]")),
        pytest.param(
            "Nodes in one declaration",
            lambda n: declaring(node=f"b[1-{n}]"),
            marks=needs_release_build,
        ),
        ("A node's GPUs", lambda n: declaring(gpus=n)),
        ("A node's properties", lambda n: declaring(properties="x" * n)),
        ("A reason for draining", lambda n: ("POST /v1/nodes/a/drain", {"reason": "x" * n})),
        ("A token's name", lambda n: ("POST /v1/tokens", {"role": "viewer", "name": "x" * n})),
        ("`limit`", lambda n: ("GET /v1/audit", {"limit": n})),
    ],
)
def test_requests(server, name, request_of):
    def attempt(n):
        route, parameters = request_of(n)
        response = server.request(*route.split(), **parameters)
        assert response.status in (200, 400), response.text
        return response.json.get("detail")

    check_edge(limit(name), attempt)


@needs_release_build
def test_a_nodes_file_past_a_limit_declares_nothing(server):
    cases = [
        ("A node's GPUs", lambda n: f"c gpus={n}"),
        ("A node's properties", lambda n: f"c gpus=2 x {'x' * (n - 2)}"),
        ("Names in a host list", lambda n: f"c[2-{n}]"),
        ("A nodes file", None),
    ]

    for name, rest in cases:

        def attempt(n, rest=rest):
            first = "first gpus=1\n"
            file = server.write("nodes", first + rest(n) if rest else padded(first, n))
            done = server.run("nodes", "declare", "--file", file, status=None)
            declared = server.request("DELETE", "/v1/nodes/first").status == 200
            assert (done.returncode, declared) in [(0, True), (2, False)]
            return done.stderr

        check_edge(limit(name), attempt)


@pytest.mark.parametrize("name", ["`--report-interval`", "`--certificate-life`"])
def test_the_servers_periods(server, name):
    def refusal(seconds):
        flag = f"{name.strip('`')}={seconds}s"
        # The config is read next, and ends the program.
        return server.run("server", flag, "--config", server.dir / "none.yaml", status=2).stderr

    least, most = figures(name)
    assert all("none.yaml" in refusal(n) for n in (least, most))
    assert all(f"from {least} s to {most} s" in refusal(n) for n in (least - 1, most + 1))


@needs_release_build
def test_one_handshake_more_closes_the_oldest(server):
    with contextlib.ExitStack() as stack:
        began = time.monotonic()
        first, second, *_ = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE))
            for _ in range(limit("Handshakes at once") + 1)
        ]
        assert first.recv(1) == b""
        second.setblocking(False)
        try:
            second.recv(1)
        except BlockingIOError:
            return
    assert time.monotonic() - began >= limit("Time for a handshake"), "closed before it was late"


@needs_release_build
def test_a_servers_answer(server, api):
    """A stand-in for the server gives zeros, which are only then found to be no answer."""

    def attempt(size):
        def answer(handler):
            handler.send_response(200)
            handler.send_header("Content-Length", str(size))
            handler.end_headers()
            with contextlib.suppress(OSError):
                handler.wfile.write(bytes(size))

        api.RequestHandlerClass = type("Zeros", (Handler,), {"do_GET": answer})
        flags = [f"--server=127.0.0.1:{api.server_port}", f"--ca-file={api.node.dir}/server.crt"]
        said = server.run("nodes", *flags, status=None, env={"GPUWARD_TOKEN": server.admin_token()})
        return "no answer came" in said.stderr and said.stderr

    check_edge(limit("A server's answer"), attempt)
