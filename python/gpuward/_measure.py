"""A block's peak memory and energy."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from . import _library as library
from ._devices import Gpu, Status, status_of
from ._library import items, text

_POLL_SECONDS = 0.04
_LONGEST_WAIT_SECONDS = 5.0


@dataclass(frozen=True)
class Usage:
    """Of one GPU or partition, by whoever used it. None is what could not be measured."""

    uuid: str
    peak_memory_bytes: int | None
    energy_joules: float | None
    """A partition has that of its whole GPU."""


@dataclass
class Measurement:
    """Filled in when the block ends."""

    status: Status = "ok"
    """Anything but "ok" means that readings were missing for some or all of the time."""
    seconds: float = 0.0
    peak_memory_bytes: int | None = None
    """The most that any one of the devices held."""
    energy_joules: float | None = None
    """Of their GPUs together. None unless it is known for each."""
    gpus: list[Usage] = field(default_factory=list)


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class _Track:
    """Takes a device's rounds one by one, and keeps only what the result needs."""

    def __init__(self, gpu_uuid: str, start: float) -> None:
        self.gpu_uuid = gpu_uuid
        self.read_at = 0.0
        self._start = start
        self._first_at = math.inf
        self._held_at_start: float | None = None
        self._peak: float | None = None
        self._counter = self._watts = math.nan
        self._joules = 0.0

    def take(self, device: library.Device, end: float) -> None:
        memory = library.read(device, "memory_used_bytes").value
        gpu = device.parent.contents if device.parent else device
        counter = library.read(gpu, "energy_joules").value
        watts = library.read(gpu, "power_watts").value
        if not device.read_at > self.read_at or all(map(math.isnan, (memory, counter, watts))):
            return
        if self.read_at < end:
            for glimpse in items(device.glimpses, device.glimpse_count):
                self._note_memory(glimpse.at, glimpse.memory_used_bytes)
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
        # Without a counter, or where it has restarted, the power stands in. NaN stays NaN.
        counted = (counter - self._counter) / (at - self.read_at)
        self._joules += inside * (counted if counted >= 0 else (watts + self._watts) / 2)

    def usage(self, uuid: str, end: float) -> Usage:
        known = [used for used in (self._held_at_start, self._peak) if used is not None]
        whole = self._first_at <= self._start and self.read_at >= end
        return Usage(
            uuid,
            int(max(known)) if self._peak is not None else None,
            self._joules if whole and not math.isnan(self._joules) else None,
        )


class _Meter:
    def __init__(self, client: library.Client, uuids: list[str] | None) -> None:
        self._client = client
        self._end = math.inf
        self._tracks: dict[str, _Track] = {}
        self._status: Status = "ok"
        with client.snapshot() as snapshot:
            self._start = _now()
            visible = items(snapshot.visible, snapshot.visible_count)
            wanted = [text(device.uuid) for device in visible] if uuids is None else uuids
            devices = _by_uuid(snapshot)
            for uuid in wanted:
                if uuid in devices:
                    gpu = devices[uuid].parent.contents if devices[uuid].parent else devices[uuid]
                    self._tracks[uuid] = _Track(text(gpu.uuid), self._start)
                elif snapshot.status == library.OK:
                    raise ValueError(f"this node has no GPU or partition with the UUID {uuid!r}")
            self._take(snapshot)

    def _take(self, snapshot: library.Snapshot) -> bool:
        """Tells whether there is a later round to wait for."""
        if snapshot.status != library.OK:
            self._status = status_of(snapshot)
        awaited = False
        for uuid, device in _by_uuid(snapshot).items():
            if track := self._tracks.get(uuid):
                track.take(device, self._end)
                awaited |= track.read_at == device.read_at < self._end
        return awaited and snapshot.status == library.OK

    def _look(self) -> bool:
        with self._client.snapshot() as snapshot:
            return self._take(snapshot)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                self._look()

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
        while self._look():
            if _now() > self._end + _LONGEST_WAIT_SECONDS:
                self._status = "stale"
                return
            time.sleep(_POLL_SECONDS)

    def report(self, result: Measurement) -> None:
        result.status = self._status
        result.seconds = self._end - self._start
        result.gpus = [track.usage(uuid, self._end) for uuid, track in self._tracks.items()]
        peaks = [u.peak_memory_bytes for u in result.gpus if u.peak_memory_bytes is not None]
        result.peak_memory_bytes = max(peaks, default=None)
        by_gpu = {self._tracks[u.uuid].gpu_uuid: u.energy_joules for u in result.gpus}
        known = [joules for joules in by_gpu.values() if joules is not None]
        result.energy_joules = sum(known) if known and len(known) == len(by_gpu) else None


def _by_uuid(snapshot: library.Snapshot) -> dict[str, library.Device]:
    return {
        text(device.uuid): device
        for gpu in items(snapshot.gpus, snapshot.gpu_count)
        for device in (gpu, *items(gpu.partitions, gpu.partition_count))
    }


@contextlib.contextmanager
def measure(gpus: Iterable[Gpu | str] | Gpu | str | None = None) -> Iterator[Measurement]:
    """Measures these GPUs or UUIDs during a block: by default those that this process can use.

    A thread follows the agent meanwhile. Leaving the block waits for the agent's next round, which
    takes up to its interval. With no agent, or switched off, the block just runs.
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
