"""What the calling process and its descendants use, from the agent's count for each process."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ._process_tree import ProcessTree

_HOST_PID_NAMESPACE = "pid:[4026531836]"


@dataclass
class DeviceUse:
    read_at: float = 0.0
    peak_memory_bytes: float | None = 0.0
    energy_joules: float = 0.0
    counts: dict[tuple[int, float], float] = field(default_factory=dict)
    """The energy of each of our processes at the last round, by its PID and its start."""


class ProcessUse:
    """Takes the agent's documents in order. The first is from just before the block."""

    def __init__(self, uuids: Iterable[str]) -> None:
        self.devices = {uuid: DeviceUse() for uuid in uuids}
        self.tree = ProcessTree()
        self._namespace = ""
        with contextlib.suppress(OSError):
            self._namespace = os.readlink("/proc/self/ns/pid")
        self._agent_pid: int | None = None
        self._pids_are_ours = self._saw_ours = self._may_be_hidden = False

    @property
    def tells_processes_apart(self) -> bool:
        """By the rules of `gpuward run`: in a container the driver may give the host's PIDs."""
        sure = self._namespace == _HOST_PID_NAMESPACE and not self._may_be_hidden
        return self._pids_are_ours and (self._saw_ours or sure)

    def take(self, document: Any, start: float, end: float) -> None:
        if self._agent_pid is None:
            if start < float("inf"):
                return  # Without the counts at the block's start, none says what the block used.
            self._pids_are_ours = document["pid_namespace"] == self._namespace
        restarted = self._agent_pid not in (None, document["agent_pid"])
        self._agent_pid = document["agent_pid"]
        for use in self.devices.values() if restarted else ():
            use.counts = {}
        for device in document["devices"] if self._pids_are_ours else ():
            use = self.devices.get(device["uuid"], DeviceUse(read_at=end))
            if use.read_at < min(device["read_at"], end):
                self._may_be_hidden |= not device["lists_processes"]
                self._take_memory(device, use, start, end)
                self._take_energy(device, use, end)
                use.read_at = device["read_at"]

    def _ours(self, processes: Iterable[Any]) -> list[Any]:
        ours = [p for p in processes if self.tree.contains(p["pid"], p["started_at"])]
        self._saw_ours |= bool(ours)
        return ours

    def _take_memory(self, device: Any, use: DeviceUse, start: float, end: float) -> None:
        # The rounds at the two ends count, since the block began and ended with what they show.
        glimpses = [glimpse for glimpse in device["glimpses"] if start < glimpse["at"] <= end]
        for moment in (*glimpses, device):
            self._may_be_hidden |= not all(p["identified"] for p in moment["processes"])
            held = [p["memory_used_bytes"] for p in self._ours(moment["processes"])]
            if None in held or use.peak_memory_bytes is None:
                use.peak_memory_bytes = None
            else:
                use.peak_memory_bytes = max(use.peak_memory_bytes, sum(held))

    def _take_energy(self, device: Any, use: DeviceUse, end: float) -> None:
        counts = {(c["pid"], c["started_at"]): c["joules"] for c in self._ours(device["energy"])}
        before, use.counts = use.counts, counts
        if not use.read_at:
            return
        # A process that is still there has gone on using energy from the block's end to the round.
        staying = {process["pid"] for process in device["processes"]}
        within = min((end - use.read_at) / (device["read_at"] - use.read_at), 1.0)
        for key, joules in counts.items():
            earlier = before.get(key, 0.0)
            risen = joules - earlier if joules >= earlier else joules
            use.energy_joules += risen * (within if key[0] in staying else 1.0)
