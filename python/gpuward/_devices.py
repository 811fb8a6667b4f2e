"""GPUs and partitions as plain values."""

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
    """A GPU, or a partition of one, as it was at one moment. A value that is missing is None."""

    uuid: str
    name: str
    vendor: str
    index: int | None
    """As in `gpuward list`. A partition has its GPU's."""
    ordinal: int | None
    """The number that CUDA, HIP or Level Zero gives it in this process, if that is sure."""
    profile: str | None
    """A partition's, such as "2g.20gb"."""
    health: str
    visible: bool
    ambiguous: bool
    """A number in the environment may or may not mean this device."""
    pci_address: str = field(repr=False)
    age_seconds: float | None = field(repr=False)
    metrics: Mapping[str, float] = field(repr=False)
    """By the keys that `gpuward explain` lists."""
    missing: Mapping[str, Missing] = field(repr=False)
    """Why each of the other keys has no value."""
    partitions: tuple[Gpu, ...] = field(repr=False)
    parent: Gpu | None = field(repr=False)
    """A partition's GPU, which has the temperature and the power. It lists no partitions."""

    @property
    def utilization_ratio(self) -> float | None:
        """A MIG instance has no such figure, and gives engine_active_ratio."""
        return self.metrics.get("utilization_ratio", self.metrics.get("engine_active_ratio"))

    @property
    def memory_used_bytes(self) -> int | None:
        return self._whole("memory_used_bytes")

    @property
    def memory_free_bytes(self) -> int | None:
        return self._whole("memory_free_bytes")

    @property
    def memory_total_bytes(self) -> int | None:
        return self._whole("memory_total_bytes")

    @property
    def temperature_celsius(self) -> float | None:
        """Of the whole GPU. One with no edge sensor gives its hottest spot."""
        metrics = (self.parent or self).metrics
        return metrics.get("temperature_celsius", metrics.get("hotspot_temperature_celsius"))

    @property
    def power_watts(self) -> float | None:
        """Of the whole GPU."""
        return (self.parent or self).metrics.get("power_watts")

    def _whole(self, key: str) -> int | None:
        return int(self.metrics[key]) if key in self.metrics else None


class Gpus(list[Gpu]):
    """A list that can say why it is empty."""

    def __init__(
        self, found: Iterable[Gpu] = (), status: Status = "ok", ambiguity: str | None = None
    ) -> None:
        super().__init__(found)
        self.status = status
        self.ambiguity = ambiguity
        """The variable that makes some of them `ambiguous`."""


def _describe(device: library.Device, parent: Gpu | None = None, divided: bool = False) -> Gpu:
    readings = {key: library.read(device, key) for key in library.METRICS}
    age = readings["memory_used_bytes"].age_seconds
    if device.parent and not parent:
        parent = _describe(device.parent.contents)
    parts = items(device.partitions, device.partition_count) if divided else []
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
    """The GPUs and partitions that this process can use, by vendor and then by ordinal.

    With `visible_only=False`, every GPU of the node, each with its partitions. It raises nothing:
    with no agent, or switched off, the list is empty and its `status` says why.
    """
    with contextlib.closing(library.Client()) as client, client.snapshot() as snapshot:
        if visible_only:
            devices = items(snapshot.visible, snapshot.visible_count)
        else:
            devices = items(snapshot.gpus, snapshot.gpu_count)
        return Gpus(
            (_describe(device, divided=True) for device in devices),
            status_of(snapshot),
            text(snapshot.ambiguity) or None,
        )
