"""Tracks the usage of this process and its descendants, from the agent's per-process counters."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ._process_tree import ProcessTree

_HOST_PID_NAMESPACE = "pid:[4026531836]"


def own_pid_namespace() -> str:
    with contextlib.suppress(OSError):
        return os.readlink("/proc/self/ns/pid")
    return ""


@dataclass
class DeviceUse:
    read_at: float = 0.0
    peak_memory_bytes: float | None = 0.0
    energy_joules: float = 0.0
    counts: dict[tuple[int, float], float] = field(default_factory=dict)
    """The energy counter of each of our processes at the last round, by PID and start time."""


class ProcessTracker:
    """Accumulates the agent's documents in order. The first must be from before the block."""

    def __init__(self, uuids: Iterable[str]) -> None:
        self.devices = {uuid: DeviceUse() for uuid in uuids}
        self.tree = ProcessTree()
        self._namespace = own_pid_namespace()
        self._agent_pid: int | None = None
        self._pids_are_ours = self._saw_ours = self._may_be_hidden = False

    @property
    def can_attribute_to_processes(self) -> bool:
        """Applies the rules of `gpuward run`. In a container, the driver may report host PIDs."""
        sure = self._namespace == _HOST_PID_NAMESPACE and not self._may_be_hidden
        return self._pids_are_ours and (self._saw_ours or sure)

    def update(self, document: Any, start: float, end: float) -> None:
        if self._agent_pid is None:
            if start < float("inf"):
                return  # The block's usage is unknown without the counters from its start.
            self._pids_are_ours = document["pid_namespace"] == self._namespace
        restarted = self._agent_pid not in (None, document["agent_pid"])
        self._agent_pid = document["agent_pid"]
        for use in self.devices.values() if restarted else ():
            use.counts = {}
        for device in document["devices"] if self._pids_are_ours else ():
            use = self.devices.get(device["uuid"], DeviceUse(read_at=end))
            if use.read_at < min(device["read_at"], end):
                self._may_be_hidden |= not device["lists_processes"]
                self._update_memory(device, use, start, end)
                self._update_energy(device, use, end)
                use.read_at = device["read_at"]

    def _ours(self, processes: Iterable[Any]) -> list[Any]:
        ours = [p for p in processes if self.tree.contains(p["pid"], p["started_at"])]
        self._saw_ours |= bool(ours)
        return ours

    def _update_memory(self, device: Any, use: DeviceUse, start: float, end: float) -> None:
        # The rounds just before and after the block count, as they show its first and last state.
        glimpses = [sample for sample in device["glimpses"] if start < sample["at"] <= end]
        for moment in (*glimpses, device):
            self._may_be_hidden |= not all(p["identified"] for p in moment["processes"])
            held = [p["memory_used_bytes"] for p in self._ours(moment["processes"])]
            if None in held or use.peak_memory_bytes is None:
                use.peak_memory_bytes = None
            else:
                use.peak_memory_bytes = max(use.peak_memory_bytes, sum(held))

    def _update_energy(self, device: Any, use: DeviceUse, end: float) -> None:
        counts = {(c["pid"], c["started_at"]): c["joules"] for c in self._ours(device["energy"])}
        before, use.counts = use.counts, counts
        if not use.read_at:
            return
        # A process that is still running also used energy after the block, so prorate its share.
        still_running = {process["pid"] for process in device["processes"]}
        within = min((end - use.read_at) / (device["read_at"] - use.read_at), 1.0)
        for key, joules in counts.items():
            earlier = before.get(key, 0.0)
            increase = joules - earlier if joules >= earlier else joules
            use.energy_joules += increase * (within if key[0] in still_running else 1.0)
