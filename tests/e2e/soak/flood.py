"""More clients than a program has room for, few of them well behaved."""

import contextlib
import random
import socket
import ssl

from harness import PATIENCE

from soak.rig import NAME

ON_PORT = 430
ON_SOCKET = 120
IN_HANDSHAKE = 400
PAST_HANDSHAKE = 120


def get(path, headers=""):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode()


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


def crowd(targets, chance):
    clients = contextlib.ExitStack()
    for family, address in targets:
        client = clients.enter_context(socket.socket(family))
        client.setblocking(False)
        client.connect_ex(address)
        manner = chance.choice(MANNERS)
        with contextlib.suppress(OSError):  # It may have been turned away already.
            client.send(manner)
    return clients


def flood_agent(rig, seed):
    """Gives what closes the connections."""
    port = (socket.AF_INET, ("127.0.0.1", rig.node.port))
    local = (socket.AF_UNIX, str(rig.at_node.from_outside("runtime") / "agent.sock"))
    return crowd([port] * ON_PORT + [local] * ON_SOCKET, random.Random(seed)).close


def flood_server(rig, seed):
    """Likewise."""
    chance = random.Random(seed)
    address = ("127.0.0.1", rig.server.port)
    token = (rig.at_server.from_outside("state") / "server/admin.token").read_text().strip()
    paths = ["/metrics", "/v1/nodes?gpus=true", f"/v1/nodes/{NAME}/gpus", "/v1/audit?limit=10"]
    manners = [*MANNERS[:3], *(get(p, f"Authorization: Bearer {token}\r\n") * 5 for p in paths)]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # Its clock may be wrong.
    clients = crowd([(socket.AF_INET, address)] * IN_HANDSHAKE, chance)
    for manner in chance.choices(manners, k=PAST_HANDSHAKE):
        with contextlib.suppress(OSError):
            client = context.wrap_socket(socket.create_connection(address, PATIENCE))
            clients.enter_context(client).sendall(manner)
    return clients.close
