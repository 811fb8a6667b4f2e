"""Gives this process's GPU figures in the flat form that training loggers take."""

from __future__ import annotations

import contextlib
from typing import Any

from . import _library as library
from ._agent import Agent
from ._devices import Gpu, gpus
from ._process_tree import ProcessTree
from ._process_use import own_pid_namespace

_DEVICE_METRICS = (
    "sm_active_ratio",
    "tensor_active_ratio",
    "memory_busy_ratio",
    "memory_used_bytes",
    "memory_total_bytes",
    "core_clock_hertz",
    "link_tx_bytes_per_second",
    "link_rx_bytes_per_second",
    "pcie_tx_bytes_per_second",
    "pcie_rx_bytes_per_second",
)


def _own_figures() -> dict[str, dict[str, float | None]]:
    """Returns what this process and its descendants use of each device that they are on."""
    with contextlib.closing(library.Client()) as client, client.snapshot() as snapshot:
        document = Agent(snapshot.runtime_dir).processes()
    if document is None or document["pid_namespace"] != own_pid_namespace():
        return {}
    tree = ProcessTree()

    def total(items: list[Any], key: str) -> float | None:
        own = [i.get(key) for i in items if tree.contains(i["pid"], i["started_at"])]
        return sum(own) if own and None not in own else None

    return {
        device["uuid"]: {
            "process_memory_used_bytes": total(device["processes"], "memory_used_bytes"),
            "process_utilization_ratio": total(device["processes"], "utilization_ratio"),
            "process_energy_joules": total(device["energy"], "joules"),
        }
        for device in document["devices"]
        if any(tree.contains(p["pid"], p["started_at"]) for p in device["processes"])
    }


def _device_figures(gpu: Gpu) -> dict[str, float | None]:
    return {
        "utilization_ratio": gpu.utilization_ratio,
        "power_watts": gpu.power_watts,
        "temperature_celsius": gpu.temperature_celsius,
        **{key: gpu.metrics.get(key) for key in _DEVICE_METRICS},
    }


def log_metrics(prefix: str = "gpu") -> dict[str, float]:
    """Returns the latest figures of this process's GPUs, with keys such as "gpu/0/power_watts".

        wandb.log({"loss": loss, **gpuward.log_metrics()})

    The figures cover the GPUs on which this process or a descendant is seen, or every GPU that it
    can use if it is seen on none. The number in a key is the GPU's position in `gpus()`. A key that
    starts with "process_" counts only this process and its descendants. A figure without a reading
    is left out, and without an agent the dictionary is empty.
    """
    visible = gpus()
    own = _own_figures() if visible else {}
    is_seen = any(gpu.uuid in own for gpu in visible)
    return {
        f"{prefix}/{position}/{key}" if prefix else f"{position}/{key}": float(value)
        for position, gpu in enumerate(visible)
        if gpu.uuid in own or not is_seen
        for key, value in {**_device_figures(gpu), **own.get(gpu.uuid, {})}.items()
        if value is not None
    }
