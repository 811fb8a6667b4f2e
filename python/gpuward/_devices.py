"""Lists GPUs and partitions as immutable Python values."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, cast

from . import _library as library
from ._library import items, text

Status = Literal[
    "ok",
    "no_agent",
    "stale",
    "disabled",
    "starting",
    "damaged",
    "too_new",
    "not_permitted",
    "error",
]
Missing = Literal["not_supported", "not_permitted", "disabled", "suspended", "stale", "error"]


@dataclass(frozen=True)
class Gpu:
    """The state of a GPU or a partition at one moment. A missing value is None."""

    uuid: str
    name: str
    vendor: str
    index: int | None
    """The GPU's index in `gpuward list`. A partition has the index of its GPU."""
    ordinal: int | None
    """The device's number in CUDA, HIP or Level Zero in this process, or None if uncertain."""
    profile: str | None
    """A partition's profile, such as "2g.20gb". None for a whole GPU."""
    health: str
    """The GPU's health as `gpuward list --json` reports it, such as "ok"."""
    visible: bool
    """True if it is certain that this process can use the device."""
    ambiguous: bool
    """True if a number in a variable such as CUDA_VISIBLE_DEVICES may or may not mean this GPU."""
    pci_address: str = field(repr=False)
    age_seconds: float | None = field(repr=False)
    """The time since the agent read the device, or None if it never has."""
    metrics: Mapping[str, float] = field(repr=False)
    """The available readings, by the keys that `gpuward explain` lists."""
    missing: Mapping[str, Missing] = field(repr=False)
    """For each key that is not in `metrics`, the reason why it has no value."""
    partitions: tuple[Gpu, ...] = field(repr=False)
    parent: Gpu | None = field(repr=False)
    """A partition's GPU, or None for a whole GPU. The parent's own `partitions` is empty."""

    @property
    def utilization_ratio(self) -> float | None:
        """The utilization from 0 to 1. For a MIG instance, this is its engine_active_ratio."""
        return self.metrics.get("utilization_ratio", self.metrics.get("engine_active_ratio"))

    @property
    def memory_used_bytes(self) -> int | None:
        return self._integer("memory_used_bytes")

    @property
    def memory_free_bytes(self) -> int | None:
        return self._integer("memory_free_bytes")

    @property
    def memory_total_bytes(self) -> int | None:
        return self._integer("memory_total_bytes")

    @property
    def temperature_celsius(self) -> float | None:
        """The whole GPU's temperature, or its hotspot temperature if it has no edge sensor."""
        metrics = (self.parent or self).metrics
        return metrics.get("temperature_celsius", metrics.get("hotspot_temperature_celsius"))

    @property
    def power_watts(self) -> float | None:
        """The whole GPU's power draw, even for a partition."""
        return (self.parent or self).metrics.get("power_watts")

    def _integer(self, key: str) -> int | None:
        return int(self.metrics[key]) if key in self.metrics else None


class Gpus(list[Gpu]):
    """The list that `gpus()` returns. If the list is empty, `status` says why."""

    def __init__(
        self, found: Iterable[Gpu] = (), status: Status = "ok", ambiguity: str | None = None
    ) -> None:
        super().__init__(found)
        self.status = status
        self.ambiguity = ambiguity
        """The environment variable that makes some of the devices `ambiguous`, or None."""


def _describe(
    device: library.Device, parent: Gpu | None = None, with_partitions: bool = False
) -> Gpu:
    readings = {key: library.read(device, key) for key in library.METRICS}
    age = readings["memory_used_bytes"].age_seconds
    if device.parent and not parent:
        parent = _describe(device.parent.contents)
    parts = items(device.partitions, device.partition_count) if with_partitions else []
    whole = _describe(device) if parts else None
    return Gpu(
        uuid=text(device.uuid),
        name=text(device.name),
        vendor=text(device.vendor),
        index=device.index if device.index >= 0 else None,
        ordinal=device.ordinal if device.ordinal >= 0 else None,
        profile=text(device.profile) or None,
        health=text(device.health),
        visible=device.visibility == library.VISIBLE,
        ambiguous=device.visibility == library.AMBIGUOUS,
        pci_address=text(device.pci_address),
        age_seconds=None if math.isnan(age) else age,
        metrics={key: r.value for key, r in readings.items() if r.status == library.OK},
        missing={
            key: cast(Missing, library.status_name(r.status))
            for key, r in readings.items()
            if r.status != library.OK
        },
        partitions=tuple(_describe(part, whole) for part in parts),
        parent=parent,
    )


def status_of(snapshot: library.Snapshot) -> Status:
    return cast(Status, library.status_name(snapshot.status))


def gpus(*, visible_only: bool = True) -> Gpus:
    """Returns the GPUs and partitions that this process can use, sorted by vendor and ordinal.

    With `visible_only=False`, returns every GPU of the node, each with its partitions. If no agent
    is running or the library is disabled, the function does not raise: the list is empty, and its
    `status` says why.
    """
    with contextlib.closing(library.Client()) as client, client.snapshot() as snapshot:
        if visible_only:
            devices = items(snapshot.visible, snapshot.visible_count)
        else:
            devices = items(snapshot.gpus, snapshot.gpu_count)
        return Gpus(
            (_describe(device, with_partitions=True) for device in devices),
            status_of(snapshot),
            text(snapshot.ambiguity) or None,
        )
