"""How long a client may take, on a clock that stands still unless the test moves it."""

import contextlib
import select
import socket
import time

import pytest
from clock import Clock
from fleet import Server
from harness import PATIENCE, until
from limits import limit

ASK = "GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n"
STEP = 0.6  # Enough for the next look at the deadlines to be due.


def has_ended(client):
    watch = select.poll()
    watch.register(client, select.POLLRDHUP)
    return bool(watch.poll(0))


def check_deadline(clock, seconds, connect):
    """The end of an earlier client shows that a later one has been looked at, and spared."""
    start = int(time.monotonic()) + 1
    clock.hold_at(start)
    with connect() as earlier:
        clock.hold_at(start + 2 * STEP)
        with connect() as later:
            clock.hold_at(start + seconds + 2 * STEP - 0.001)
            until(lambda: has_ended(earlier))
            assert not has_ended(later)
            clock.hold_at(start + seconds + 3 * STEP)
            until(lambda: has_ended(later))
    clock.held.unlink()


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("Time to send a request", "GET /healthz"),
        ("Time between requests", ASK.format("/healthz")),
        # More than fits in a socket.
        ("Time to read a response", ASK.format("/metrics") * 50),
    ],
    ids=["sending", "idle", "taking"],
)
def test_an_agents_client(node, name, sent):
    clock = Clock(node)
    node.start("mi300x-cpx", interval="1h", env=clock.env)

    def connect(request=sent):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(PATIENCE)
        client.connect(str(node.runtime / "agent.sock"))
        client.sendall(request.encode())
        return client

    def connect_and_be_heard():
        client = connect()
        for _ in range(20):  # By then the agent has done all that it can for the client.
            with connect("GET /healthz HTTP/1.0\r\n\r\n") as next_in_line:
                assert next_in_line.recv(1)
        return client

    check_deadline(clock, limit(name), connect_and_be_heard)


def test_a_handshake():
    with contextlib.closing(Server()) as server:
        clock = Clock(server)
        server.env |= clock.env
        server.launch()

        def connect():
            client = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
            assert server.request("GET", "/v1/summary").status == 200  # It is next in line.
            return client

        check_deadline(clock, limit("Time for a handshake"), connect)
