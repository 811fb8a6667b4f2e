"""Decides whether a process is the calling process or one of its descendants."""

from __future__ import annotations

import os
from pathlib import Path

_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")
_MAX_PIDS_PER_POLL = 500
_MAX_REMEMBERED = 10_000
_MAX_DEPTH = 256


def _parent_and_start(pid: int) -> tuple[int, float] | None:
    try:
        # Split after the last bracket, because the name can contain spaces and brackets.
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return (int(fields[1]), int(fields[19]) * _TICK_SECONDS) if fields else None


def _newest_pid() -> int:
    """Returns the most recently assigned PID. The kernel assigns PIDs in increasing order."""
    try:
        return int(Path("/proc/loadavg").read_text().split()[-1])
    except OSError:
        return 0


class ProcessTree:
    def __init__(self) -> None:
        self._newest = _newest_pid()
        self._starts: dict[int, float] = {}

    def poll(self) -> None:
        """Records new descendants, because they may exit before the agent lists them."""
        before, self._newest = self._newest, _newest_pid()
        first = max(before + 1 if before <= self._newest else 1, self._newest - _MAX_PIDS_PER_POLL)
        for pid in range(first, self._newest + 1):
            self._record_if_descendant(pid)

    def contains(self, pid: int, started_at: float) -> bool:
        """`started_at` is in seconds since boot, or 0 if the agent does not know it."""

        def known() -> bool:
            start = self._starts.get(pid)
            return start is not None and (not started_at or abs(start - started_at) < _TICK_SECONDS)

        if not known():
            self._record_if_descendant(pid)
        elif started_at:
            self._starts[pid] = self._starts.pop(pid)  # Evict processes on a GPU last.
        return known()

    def _record_if_descendant(self, pid: int) -> None:
        own = stat = _parent_and_start(pid)
        ancestor = pid
        for _ in range(_MAX_DEPTH):
            if not own or not stat:
                return
            if ancestor == os.getpid():
                self._starts[pid] = own[1]
                if len(self._starts) > _MAX_REMEMBERED:
                    del self._starts[next(iter(self._starts))]
                return
            ancestor = stat[0]
            stat = _parent_and_start(ancestor)
