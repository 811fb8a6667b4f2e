"""A block's peak memory and energy."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from . import _library as library
from ._agent import Agent
from ._device_use import DeviceTrack
from ._devices import Gpu, Status, status_of
from ._library import items, text
from ._process_use import ProcessUse

_POLL_SECONDS = 0.04
_RENEWAL_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 5.0

Scope = Literal["process", "device"]


@dataclass(frozen=True)
class Usage:
    """Of one GPU or partition. None is what could not be measured."""

    uuid: str
    peak_memory_bytes: int | None
    energy_joules: float | None
    """With the scope "device", a partition has that of its whole GPU."""


@dataclass
class Measurement:
    """Filled in when the block ends."""

    status: Status = "ok"
    """Anything but "ok" means that readings were missing for some or all of the time."""
    seconds: float = 0.0
    peak_memory_bytes: int | None = None
    """The most that any one of the devices held."""
    energy_joules: float | None = None
    """Of all the devices together. None unless it is known for each."""
    gpus: list[Usage] = field(default_factory=list)
    scope: Scope = "device"
    """With "process" the figures are of this process and its descendants, and otherwise of whole
    devices, whoever used them."""


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class _Meter:
    """Follows whole devices and the caller's processes, as only the end tells which will do."""

    def __init__(self, client: library.Client, uuids: list[str] | None) -> None:
        self._client = client
        self._start = self._end = math.inf
        self._tracks: dict[str, DeviceTrack] = {}
        self._status: Status = "ok"
        with client.snapshot() as snapshot:
            visible = items(snapshot.visible, snapshot.visible_count)
            wanted = [text(device.uuid) for device in visible] if uuids is None else uuids
            gpus = {uuid: _gpu_uuid(device) for uuid, device in _by_uuid(snapshot).items()}
            for uuid in wanted:
                if uuid not in gpus and snapshot.status == library.OK:
                    raise ValueError(f"this node has no GPU or partition with the UUID {uuid!r}")
            live = snapshot.status == library.OK and bool(wanted)
            self._agent = Agent(snapshot.runtime_dir) if live else None
        self._processes = ProcessUse(wanted) if uuids is None else None
        if self._agent:
            self._agent.watch_closely(read_now=True)
        self._take_processes()
        with client.snapshot() as snapshot:
            self._start = _now()
            self._tracks = {u: DeviceTrack(gpus[u], self._start) for u in wanted if u in gpus}
            self._take_devices(snapshot)

    def _take_devices(self, snapshot: library.Snapshot) -> bool:
        """Tells whether there is a later round to wait for."""
        if snapshot.status != library.OK:
            self._status = status_of(snapshot)
        awaited = False
        for uuid, device in _by_uuid(snapshot).items():
            if track := self._tracks.get(uuid):
                track.take(device, self._end)
                awaited |= track.read_at == device.read_at < self._end
        return awaited and snapshot.status == library.OK

    def _take_processes(self) -> None:
        if self._processes and self._agent and (document := self._agent.processes()):
            self._processes.take(document, self._start, self._end)

    def _look(self) -> bool:
        """Tells whether there is a later round to wait for."""
        if self._processes:
            self._processes.tree.poll()
        before = [track.read_at for track in self._tracks.values()]
        with self._client.snapshot() as snapshot:
            awaited = self._take_devices(snapshot)
        if before != [track.read_at for track in self._tracks.values()]:
            self._take_processes()
        return awaited

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            renewed_at = _now()
            while not done.wait(_POLL_SECONDS):
                self._look()
                if self._agent and _now() > renewed_at + _RENEWAL_SECONDS:
                    self._agent.watch_closely(read_now=False)
                    renewed_at = _now()

        thread = threading.Thread(target=watch, name="gpuward.measure", daemon=True)
        if self._tracks:
            thread.start()
        try:
            yield
        finally:
            self._end = _now()
            done.set()
            if self._tracks:
                thread.join()

    def await_last_round(self) -> None:
        if self._look() and self._agent:
            self._agent.watch_closely(read_now=True)
        while self._look():
            if _now() > self._end + _LONGEST_WAIT_SECONDS:
                self._status = "stale"
                return
            time.sleep(_POLL_SECONDS)

    def report(self, result: Measurement) -> None:
        result.status = self._status
        result.seconds = self._end - self._start
        own = self._processes if self._processes and self._processes.tells_processes_apart else None
        result.scope = "process" if own else "device"
        energies: dict[str, float | None] = {}
        result.gpus = []
        for uuid, track in self._tracks.items():
            peak, joules = track.peak_memory_bytes, track.energy_joules(self._end)
            if own:
                use = own.devices[uuid]
                peak = use.peak_memory_bytes if use.read_at else None
                joules = (
                    use.energy_joules if joules is not None and use.read_at >= self._end else None
                )
            result.gpus.append(Usage(uuid, None if peak is None else int(peak), joules))
            # Whole, a GPU counts once however many of its partitions are measured.
            energies[uuid if own else track.gpu_uuid] = joules
        peaks = [u.peak_memory_bytes for u in result.gpus if u.peak_memory_bytes is not None]
        result.peak_memory_bytes = max(peaks, default=None)
        known = [joules for joules in energies.values() if joules is not None]
        result.energy_joules = sum(known) if known and len(known) == len(energies) else None


def _gpu_uuid(device: library.Device) -> str:
    return text((device.parent.contents if device.parent else device).uuid)


def _by_uuid(snapshot: library.Snapshot) -> dict[str, library.Device]:
    return {
        text(device.uuid): device
        for gpu in items(snapshot.gpus, snapshot.gpu_count)
        for device in (gpu, *items(gpu.partitions, gpu.partition_count))
    }


@contextlib.contextmanager
def measure(gpus: Iterable[Gpu | str] | Gpu | str | None = None) -> Iterator[Measurement]:
    """Measures what this process and its descendants use during a block.

    Given GPUs or UUIDs, it measures those whole, whoever uses them. It does so too for the devices
    that this process can use if it cannot tell processes apart; `scope` says which it was.

    A thread follows the agent meanwhile. Entering and leaving the block each wait for a round of
    readings. With no agent, or switched off, the block just runs.
    """
    if isinstance(gpus, (Gpu, str)):
        gpus = [gpus]
    uuids = None if gpus is None else [g if isinstance(g, str) else g.uuid for g in gpus]
    result = Measurement()
    with contextlib.closing(library.Client()) as client:
        meter = _Meter(client, uuids)
        try:
            with meter.watching():
                yield result
        except Exception:  # Such as running out of memory, when the peak matters most.
            meter.await_last_round()
            raise
        else:
            meter.await_last_round()
        finally:
            meter.report(result)
