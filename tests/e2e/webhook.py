"""A receiver of notifications on the loopback interface."""

import http.server
import json
import threading

from harness import until

SECRET = "s3cret-of-the-hook"


class Webhook:
    """`messages` has the bodies that were accepted. Set `status` to refuse them."""

    def __init__(self, tls=None):
        self.messages = []
        self.status = 200
        self.open = threading.Event()
        self.open.set()
        hook = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.open.wait()
                is_json = self.headers["Content-Type"] == "application/json"
                status = hook.status if SECRET in self.path and is_json else 404
                if status == 200:
                    hook.messages.append(body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(self.path.encode())

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server.server_port}/{SECRET}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def incidents(self):
        return [incident for message in self.messages for incident in message["incidents"]]

    def told(self):
        return [(each["kind"], each["node"], each["gpu"]) for each in self.incidents()]

    def await_told(self, kind, node="gpu01", gpu=None):
        until(lambda: (kind, node, gpu) in self.told())
        return self.incidents()[self.told().index((kind, node, gpu))]

    def close(self):
        self.open.set()
        self.server.shutdown()
        self.server.server_close()


def add_target(server, name, url, *flags, status=0):
    file = server.write(f"{name}.url", url + "\n")
    return server.run("notify", "add", name, "--url-file", file, *flags, status=status)


def configure_target(node, url, *keys):
    """Writes the config of an agent that has one target, which is named ops."""
    file = node.write("ops.url", url + "\n")
    node.config.write_text(f"notify: [{{{', '.join(['name: ops', f'url_file: {file}', *keys])}}}]")
