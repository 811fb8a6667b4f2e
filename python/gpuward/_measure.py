"""Measures the peak GPU memory and the energy of a block of code, and gets its diagnoses."""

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
from ._device_use import DeviceTracker
from ._devices import Gpu, Status, status_of
from ._diagnoses import NO_AGENT_NOTE, DiagnosedBlock, Diagnosis
from ._library import items, text
from ._process_use import ProcessTracker, own_pid_namespace

_POLL_SECONDS = 0.04
_RENEWAL_SECONDS = 1.0
_LAST_ROUND_TIMEOUT_SECONDS = 5.0

Scope = Literal["process", "device"]


@dataclass(frozen=True)
class Usage:
    """The usage of one GPU or partition. A value is None if it could not be measured."""

    uuid: str
    peak_memory_bytes: int | None
    energy_joules: float | None
    """If the scope is "device", a partition reports the energy of its whole GPU."""


@dataclass
class Measurement:
    """The result of `measure()`. Its fields are filled in when the block ends."""

    status: Status = "ok"
    """Anything but "ok" means that readings were missing for some or all of the time."""
    seconds: float = 0.0
    peak_memory_bytes: int | None = None
    """The highest peak of any single device."""
    energy_joules: float | None = None
    """The total energy of all the devices, or None unless each device's energy is known."""
    gpus: list[Usage] = field(default_factory=list)
    scope: Scope = "device"
    """With "process", the figures cover this process and its descendants. With "device", they
    cover whole devices, including their use by other processes."""
    diagnoses: list[Diagnosis] = field(default_factory=list)
    """What `gpuward run` would conclude about the block, with the most important first."""
    diagnosis_note: str | None = None
    """Says that nothing was found, or what could not be checked and why."""


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class _Meter:
    """Tracks both whole devices and the caller's processes, as the scope is chosen at the end."""

    def __init__(self, client: library.Client, uuids: list[str] | None) -> None:
        self._client = client
        self._start = self._end = math.inf
        self._trackers: dict[str, DeviceTracker] = {}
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
        self._processes = ProcessTracker(wanted) if uuids is None else None
        if self._agent:
            self._agent.request_fast_sampling(read_now=True)
        self._update_processes()
        self._blocks: dict[Scope, DiagnosedBlock] = {}
        if self._agent:
            document = self._agent.processes()
            same_pids = document is not None and document["pid_namespace"] == own_pid_namespace()
            scopes: list[Scope] = ["device", "process"] if self._processes else ["device"]
            self._blocks = {
                s: DiagnosedBlock(
                    self._agent, wanted, whole_devices=s == "device", with_pid=same_pids
                )
                for s in scopes
            }
        with client.snapshot() as snapshot:
            self._start = _now()
            self._trackers = {u: DeviceTracker(gpus[u], self._start) for u in wanted if u in gpus}
            self._update_devices(snapshot)

    def _update_devices(self, snapshot: library.Snapshot) -> bool:
        """Returns whether the round that covers the end of the block is still to come."""
        if snapshot.status != library.OK:
            self._status = status_of(snapshot)
        awaited = False
        for uuid, device in _by_uuid(snapshot).items():
            if tracker := self._trackers.get(uuid):
                tracker.update(device, self._end)
                awaited |= tracker.read_at == device.read_at < self._end
        return awaited and snapshot.status == library.OK

    def _update_processes(self) -> None:
        if self._processes and self._agent and (document := self._agent.processes()):
            self._processes.update(document, self._start, self._end)

    def _poll(self) -> bool:
        """Returns whether the round that covers the end of the block is still to come."""
        if self._processes:
            self._processes.tree.poll()
        before = [tracker.read_at for tracker in self._trackers.values()]
        with self._client.snapshot() as snapshot:
            awaited = self._update_devices(snapshot)
        if before != [tracker.read_at for tracker in self._trackers.values()]:
            self._update_processes()
        return awaited

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            renewed_at = _now()
            while not done.wait(_POLL_SECONDS):
                self._poll()
                if self._agent and _now() > renewed_at + _RENEWAL_SECONDS:
                    self._agent.request_fast_sampling(read_now=False)
                    for block in self._blocks.values():
                        block.renew()
                    renewed_at = _now()

        thread = threading.Thread(target=watch, name="gpuward.measure", daemon=True)
        if self._trackers:
            thread.start()
        try:
            yield
        finally:
            self._end = _now()
            done.set()
            if self._trackers:
                thread.join()

    def await_last_round(self) -> None:
        if self._poll() and self._agent:
            self._agent.request_fast_sampling(read_now=True)
        while self._poll():
            if _now() > self._end + _LAST_ROUND_TIMEOUT_SECONDS:
                self._status = "stale"
                return
            time.sleep(_POLL_SECONDS)

    def report(self, result: Measurement) -> None:
        result.status = self._status
        result.seconds = self._end - self._start
        own = (
            self._processes
            if self._processes and self._processes.can_attribute_to_processes
            else None
        )
        result.scope = "process" if own else "device"
        conclusions = {scope: block.end() for scope, block in self._blocks.items()}
        result.diagnoses, result.diagnosis_note = conclusions.get(result.scope, ([], NO_AGENT_NOTE))
        energies: dict[str, float | None] = {}
        result.gpus = []
        for uuid, tracker in self._trackers.items():
            peak, joules = tracker.peak_memory_bytes, tracker.energy_joules(self._end)
            if own:
                use = own.devices[uuid]
                peak = use.peak_memory_bytes if use.read_at else None
                joules = (
                    use.energy_joules if joules is not None and use.read_at >= self._end else None
                )
            result.gpus.append(Usage(uuid, None if peak is None else int(peak), joules))
            # In the device scope, a GPU counts once, even if several partitions are measured.
            energies[uuid if own else tracker.gpu_uuid] = joules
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

        with gpuward.measure() as result:
            train()
        print(result.peak_memory_bytes, result.energy_joules, *result.diagnoses)

    If you pass GPUs or UUIDs, it measures those whole devices, including their use by other
    processes. If you pass none and the processes cannot be told apart, it measures the whole
    devices that this process can use. The result's `scope` says which was measured. A UUID that the
    node does not have raises ValueError.

    A background thread reads the agent's snapshots while the block runs. Entering and leaving the
    block each wait for the agent to read the GPUs. If no agent is running or the library is
    disabled, the block runs without being measured, and the result's `status` says why.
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
        except Exception:  # The peak matters most when the block has run out of memory.
            meter.await_last_round()
            raise
        else:
            meter.await_last_round()
        finally:
            meter.report(result)
