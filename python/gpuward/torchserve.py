"""Prints system metrics for TorchServe.

To use it, add this to config.properties: system_metrics_cmd=-m gpuward.torchserve
"""

from __future__ import annotations

import os
import shutil
import socket
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import Gpu, gpus

_MIB = 1 << 20
_GIB = 1 << 30
_CPU_SAMPLE_SECONDS = 0.1

# A gauge's name with its unit, and the function that reads its value.
_Gauge = tuple[str, Callable[[], "float | None"]]


def _cpu_ticks() -> tuple[int, int]:
    """Returns the idle ticks and the total ticks."""
    with open("/proc/stat") as stat:
        ticks = [int(word) for word in stat.readline().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def _cpu_percent() -> float | None:
    idle, total = _cpu_ticks()
    time.sleep(_CPU_SAMPLE_SECONDS)
    idle_after, total_after = _cpu_ticks()
    return _percent(total_after - total - (idle_after - idle), total_after - total)


def _memory(name: str) -> int:
    lines = Path("/proc/meminfo").read_text().splitlines()
    return {line.partition(":")[0]: int(line.split()[1]) for line in lines}[name] * 1024


def _memory_used() -> int:
    return _memory("MemTotal") - _memory("MemAvailable")


def _disk_percent() -> float | None:
    disk = shutil.disk_usage("/")
    return _percent(disk.used, disk.used + disk.free)


def _percent(part: float | None, whole: float | None) -> float | None:
    return None if part is None or not whole else round(100 * part / whole, 1)


_HOST: list[_Gauge] = [
    ("CPUUtilization.Percent", _cpu_percent),
    ("DiskAvailable.Gigabytes", lambda: shutil.disk_usage("/").free / _GIB),
    ("DiskUsage.Gigabytes", lambda: shutil.disk_usage("/").used / _GIB),
    ("DiskUtilization.Percent", _disk_percent),
    ("MemoryAvailable.Megabytes", lambda: _memory("MemAvailable") / _MIB),
    ("MemoryUsed.Megabytes", lambda: _memory_used() / _MIB),
    ("MemoryUtilization.Percent", lambda: _percent(_memory_used(), _memory("MemTotal"))),
]


def _gauges_of(gpu: Gpu) -> list[_Gauge]:
    used = gpu.memory_used_bytes
    return [
        ("GPUMemoryUtilization.Percent", partial(_percent, used, gpu.memory_total_bytes)),
        ("GPUMemoryUsed.Megabytes", lambda: None if used is None else used / _MIB),
        ("GPUUtilization.Percent", partial(_percent, gpu.utilization_ratio, 1)),
    ]


def _warn(message: str) -> None:
    print(f"gpuward: {message}", file=sys.stderr)


def _served_gpus() -> Iterator[tuple[int, Gpu]]:
    found = gpus()
    if found.status not in ("ok", "disabled"):
        _warn(f"there are no GPU readings: {found.status}")
    if found.ambiguity:
        _warn(f"cannot tell which GPUs {found.ambiguity} means here: name the GPUs by UUID")
    # A server uses the GPUs of one vendor. Take the first, because display adapters sort last.
    served = [gpu for gpu in found if gpu.vendor == found[0].vendor]
    whole_node = {gpu.uuid for gpu in served} >= {
        gpu.uuid for gpu in gpus(visible_only=False) if served and gpu.vendor == served[0].vendor
    }
    for position, gpu in enumerate(served):
        guess = gpu.index if whole_node and gpu.index is not None else position
        if not gpu.ambiguous:
            yield guess if gpu.ordinal is None else gpu.ordinal, gpu


def _report(gauges: list[_Gauge], dimensions: str) -> None:
    for name, read in gauges:
        try:
            value = read()
        except (OSError, LookupError, ValueError) as error:
            _warn(f"cannot read {name}: {error!r}")
            continue
        if value is not None:
            number = f"{value:.6f}".rstrip("0").rstrip(".")
            host = f"{socket.gethostname()},{int(time.time())}"
            print(f"{name}:{number}|#{dimensions}|#hostname:{host}")


def _report_workers(pids: str) -> None:
    for pid in filter(str.isdecimal, map(str.strip, pids.split(","))):
        try:
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        except OSError:
            continue  # The worker has exited.
        print(f"{pid}:{pages * os.sysconf('SC_PAGE_SIZE')}")


def main() -> None:
    _report(_HOST, "Level:Host")
    for device_id, gpu in _served_gpus():
        _report(_gauges_of(gpu), f"Level:Host,device_id:{device_id}")
    print(flush=True)
    if sys.stdin and not sys.stdin.isatty():
        _report_workers(sys.stdin.readline())


if __name__ == "__main__":
    main()
