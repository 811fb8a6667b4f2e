"""Binds the C interface of gpuward.h through ctypes."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

OK = 0
HIDDEN, VISIBLE, AMBIGUOUS = range(3)


class Reading(ctypes.Structure):
    _fields_ = [("status", c_int), ("value", c_double), ("age_seconds", c_double)]


class MemorySample(ctypes.Structure):
    _fields_ = [("at", c_double), ("memory_used_bytes", c_double)]


class Device(ctypes.Structure):
    pass


Device._fields_ = [
    ("uuid", c_char_p),
    ("profile", c_char_p),
    ("vendor", c_char_p),
    ("name", c_char_p),
    ("pci_address", c_char_p),
    ("pci_id", c_char_p),
    ("health", c_char_p),
    ("compute_mode", c_char_p),
    ("index", c_int),
    ("minor", c_int),
    ("gpu_instance", c_int),
    ("compute_instance", c_int),
    ("reachable", c_int),
    ("visibility", c_int),
    ("ordinal", c_int),
    ("read_at", c_double),
    ("parent", POINTER(Device)),
    ("partitions", POINTER(POINTER(Device))),
    ("partition_count", c_size_t),
    ("processes", c_void_p),
    ("process_count", c_size_t),
    ("glimpses", POINTER(POINTER(MemorySample))),
    ("glimpse_count", c_size_t),
]


class Snapshot(ctypes.Structure):
    _fields_ = [
        ("status", c_int),
        ("has_processes", c_int),
        ("node", c_char_p),
        ("simulation", c_char_p),
        ("ambiguity", c_char_p),
        ("gpus", POINTER(POINTER(Device))),
        ("gpu_count", c_size_t),
        ("visible", POINTER(POINTER(Device))),
        ("visible_count", c_size_t),
        ("runtime_dir", c_char_p),
    ]


# PyDLL holds the GIL during a call. No call blocks, and holding the GIL stops other threads from
# changing the environment while the library reads it.
_library = ctypes.PyDLL(str(Path(__file__).with_name("libgpuward.so.1")))


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((f"gpuward_{name}", _library))


_open = _function("open", c_void_p, c_char_p, c_uint)
_close = _function("close", None, c_void_p)
_acquire = _function("acquire", POINTER(Snapshot), c_void_p)
_release = _function("release", None, POINTER(Snapshot))
_read = _function("read", Reading, POINTER(Device), c_int)
_metric_key = _function("metric_key", c_char_p, c_int)
_status_name = _function("status_name", c_char_p, c_int)
_set_disabled = _function("set_disabled", None, c_int)
_version = _function("version", c_char_p)


def text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def items(pointers: Any, count: int) -> list[Any]:
    return [pointers[position].contents for position in range(count)]


_KEYS = itertools.takewhile(bool, map(_metric_key, itertools.count()))
METRICS = {text(key): number for number, key in enumerate(_KEYS)}


def read(device: Device, key: str) -> Reading:
    reading: Reading = _read(device, METRICS[key])
    return reading


def status_name(status: int) -> str:
    return text(_status_name(status))


def version() -> str:
    return text(_version())


def set_disabled(disabled: bool = True) -> None:
    """Disables or enables gpuward in this process. It cannot override GPUWARD_CLIENT_DISABLE."""
    _set_disabled(bool(disabled))


class Client:
    """Wraps a gpuward_client, which copies the environment variables when it is created."""

    def __init__(self) -> None:
        self._client = _open(None, 0)

    def close(self) -> None:
        _close(self._client)

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        acquired = _acquire(self._client)
        try:
            yield acquired.contents
        finally:
            _release(acquired)
