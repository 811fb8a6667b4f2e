"""The two requests that measure() makes on the agent's Unix socket."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
from typing import Any

_TIMEOUT_SECONDS = 2.0


class Agent:
    """A request that fails gives None: a container may have the snapshot and not the socket."""

    def __init__(self, runtime_dir: bytes) -> None:
        self._path = runtime_dir + b"/agent.sock"

    def watch_closely(self, *, read_now: bool) -> None:
        """Has every GPU looked at ten times a second for the next three seconds."""
        self._ask("POST", "/internal/attend?round=now" if read_now else "/internal/attend")

    def processes(self) -> Any:
        """The document that src/agent/routes/processes.cc writes."""
        return self._ask("GET", "/internal/processes")

    def _ask(self, method: str, target: str) -> Any:
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            try:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(_TIMEOUT_SECONDS)
                connection.sock.connect(self._path)
                connection.request(method, target)
                response = connection.getresponse()
                return json.load(response) if response.status == http.client.OK else None
            except (OSError, http.client.HTTPException):
                return None
