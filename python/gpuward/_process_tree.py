"""Which processes are this one or descend from it."""

from __future__ import annotations

import os
from pathlib import Path

_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")
_MOST_IN_POLL = 500
_MOST_REMEMBERED = 10_000
_DEEPEST = 256


def _parent_and_start(pid: int) -> tuple[int, float] | None:
    try:
        # The fields after the name, which may hold spaces and brackets itself.
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return (int(fields[1]), int(fields[19]) * _TICK_SECONDS) if fields else None


def _newest_pid() -> int:
    """PIDs are given out in turn, and the last word of this file is the latest."""
    try:
        return int(Path("/proc/loadavg").read_text().split()[-1])
    except OSError:
        return 0


class ProcessTree:
    def __init__(self) -> None:
        self._newest = _newest_pid()
        self._starts: dict[int, float] = {}

    def poll(self) -> None:
        """Notes new descendants, which may have ended by the time that the agent lists them."""
        before, self._newest = self._newest, _newest_pid()
        first = max(before + 1 if before <= self._newest else 1, self._newest - _MOST_IN_POLL)
        for pid in range(first, self._newest + 1):
            self._admit(pid)

    def contains(self, pid: int, started_at: float) -> bool:
        """`started_at` is since boot, or 0 if the agent could not tell."""

        def known() -> bool:
            start = self._starts.get(pid)
            return start is not None and (not started_at or abs(start - started_at) < _TICK_SECONDS)

        if not known():
            self._admit(pid)
        elif started_at:
            self._starts[pid] = self._starts.pop(pid)  # Those on a GPU are forgotten last.
        return known()

    def _admit(self, pid: int) -> None:
        own = stat = _parent_and_start(pid)
        ancestor = pid
        for _ in range(_DEEPEST):
            if not own or not stat:
                return
            if ancestor == os.getpid():
                self._starts[pid] = own[1]
                if len(self._starts) > _MOST_REMEMBERED:
                    del self._starts[next(iter(self._starts))]
                return
            ancestor = stat[0]
            stat = _parent_and_start(ancestor)
