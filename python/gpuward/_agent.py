"""Sends the requests that the package needs to the agent's Unix socket."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
from typing import Any
from urllib.parse import urlencode

_TIMEOUT_SECONDS = 2.0


class Agent:
    """A failed request raises nothing, because a container may have the snapshot but no socket."""

    def __init__(self, runtime_dir: bytes) -> None:
        self._path = runtime_dir + b"/agent.sock"

    def request_fast_sampling(self, *, read_now: bool) -> None:
        """Asks the agent to sample every GPU between rounds for the next three seconds."""
        self._request("POST", "/internal/attend?round=now" if read_now else "/internal/attend")

    def processes(self) -> Any:
        """Returns the document that src/agent/routes/processes.cc writes, or None on failure."""
        return self._request("GET", "/internal/processes")

    def renew_block(self, parameters: dict[str, str]) -> None:
        """Starts the analysis of a block, or keeps it from expiring."""
        self._request("POST", "/internal/blocks/renew?" + urlencode(parameters))

    def end_block(self, key: str) -> Any:
        """Returns the document with the block's diagnoses, or None on failure."""
        return self._request("POST", "/internal/blocks/end?" + urlencode({"key": key}))

    def _request(self, method: str, target: str) -> Any:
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
