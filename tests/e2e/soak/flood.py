"""More clients than the agent has room for, few of them well behaved."""

import contextlib
import random
import socket

ON_PORT = 430
ON_SOCKET = 120


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


# None reads its answer.
MANNERS = [
    b"",
    b"GET /metrics HTT",
    b"\x16\x03\x01 this is no request\r\n\r\n",
    get("/metrics") * 20,
    get("/v1/gpus"),
    get("/v1/events/stream"),
    get("/v1/events?limit=10"),
    get("/v1/jobs?limit=1"),
    get("/v1/stats?since=10s"),
    get("/nothing"),
]


def flood(rig, seed):
    """Gives what closes the connections."""
    chance = random.Random(seed)
    port = (socket.AF_INET, ("127.0.0.1", rig.node.port))
    local = (socket.AF_UNIX, str(rig.from_outside("runtime") / "agent.sock"))
    clients = contextlib.ExitStack()
    for family, address in [port] * ON_PORT + [local] * ON_SOCKET:
        client = clients.enter_context(socket.socket(family))
        client.setblocking(False)
        client.connect_ex(address)
        manner = chance.choice(MANNERS)
        with contextlib.suppress(OSError):  # It may have been turned away already.
            client.send(manner)
    return clients.close
