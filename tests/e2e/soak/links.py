"""The network between one node and the servers, as a relay that can be cut."""

import contextlib
import socket
import threading


def hang_up(*sockets):
    for end in sockets:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Link:
    """A cut link swallows what is sent, and tells neither side."""

    def __init__(self, server_ports):
        self.lost = set()  # Any of "requests", which come from the node, and "answers".
        self.damaged = set()  # The sockets of the connections that have lost bytes.
        self.lock = threading.Lock()
        self.listeners = [socket.create_server(("127.0.0.1", 0)) for _ in server_ports]
        self.addresses = ",".join(f"127.0.0.1:{each.getsockname()[1]}" for each in self.listeners)
        for listener, port in zip(self.listeners, server_ports, strict=True):
            threading.Thread(target=self.accept, args=[listener, port], daemon=True).start()

    def accept(self, listener, port):
        with listener, contextlib.suppress(OSError):
            while True:
                node, _ = listener.accept()
                threading.Thread(target=self.connect, args=[node, port], daemon=True).start()

    def connect(self, node, port):
        with (
            node,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", port)) as server,
        ):
            answers = threading.Thread(target=self.carry, args=["answers", server, node])
            answers.start()
            self.carry("requests", node, server)
            answers.join()

    def carry(self, what, source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                with self.lock:
                    if is_lost := what in self.lost:
                        self.damaged |= {source, target}
                if not is_lost:
                    target.sendall(data)
        hang_up(source, target)

    def cut(self, lost):
        self.lost = set(lost)

    def mend(self):
        with self.lock:
            hang_up(*self.damaged)
            self.lost, self.damaged = set(), set()

    def close(self):
        hang_up(*self.listeners)
