"""Tracks the memory and energy of a whole device, across all processes, from snapshots."""

from __future__ import annotations

import math

from . import _library as library
from ._library import items


class DeviceTracker:
    """Accumulates a device's peak memory and energy from one round of readings after another."""

    def __init__(self, gpu_uuid: str, start: float) -> None:
        self.gpu_uuid = gpu_uuid
        self.read_at = 0.0
        self._start = start
        self._first_at = math.inf
        self._held_at_start: float | None = None
        self._peak: float | None = None
        self._counter = self._watts = math.nan
        self._joules = 0.0

    def update(self, device: library.Device, end: float) -> None:
        memory = library.read(device, "memory_used_bytes").value
        gpu = device.parent.contents if device.parent else device
        counter = library.read(gpu, "energy_joules").value
        watts = library.read(gpu, "power_watts").value
        if not device.read_at > self.read_at or all(map(math.isnan, (memory, counter, watts))):
            return
        if self.read_at < end:
            for sample in items(device.glimpses, device.glimpse_count):
                self._note_memory(sample.at, sample.memory_used_bytes)
            self._note_memory(device.read_at, memory)
        if self.read_at:
            self._note_energy(device.read_at, counter, watts, end)
        self._first_at = min(self._first_at, device.read_at)
        self.read_at, self._counter, self._watts = device.read_at, counter, watts

    def _note_memory(self, at: float, used: float) -> None:
        if math.isnan(used):
            return
        if at <= self._start:
            self._held_at_start = used
        else:
            self._peak = max(used, self._peak or 0)

    def _note_energy(self, at: float, counter: float, watts: float, end: float) -> None:
        inside = min(at, end) - max(self.read_at, self._start)
        if inside <= 0:
            return
        # If the counter is missing or has restarted, use the mean power. NaN propagates.
        counted = (counter - self._counter) / (at - self.read_at)
        self._joules += inside * (counted if counted >= 0 else (watts + self._watts) / 2)

    @property
    def peak_memory_bytes(self) -> float | None:
        return None if self._peak is None else max(self._peak, self._held_at_start or 0)

    def energy_joules(self, end: float) -> float | None:
        """Returns the whole GPU's energy, or None unless the readings cover the whole block."""
        whole = self._first_at <= self._start and self.read_at >= end
        return self._joules if whole and not math.isnan(self._joules) else None
