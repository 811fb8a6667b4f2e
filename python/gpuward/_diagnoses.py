"""Has the agent diagnose a measured block, by the rules that it applies to jobs."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ._agent import Agent

DiagnosisCode = Literal[
    "stuck",
    "straggler",
    "memory_growing",
    "input_bound",
    "unused_gpu",
    "near_memory_limit",
    "throttled",
    "would_fit_smaller",
]

NO_AGENT_NOTE = "There is no diagnosis, because no agent that makes them could be reached."


@dataclass(frozen=True)
class Diagnosis:
    """One conclusion about a block. `str()` gives it as a sentence."""

    code: DiagnosisCode
    title: str
    start: datetime
    end: datetime
    gpus: tuple[str, ...]
    """The UUIDs of the GPUs that it singles out, with the worst first. There may be none."""
    evidence: str
    advice: str
    runs_out_at: datetime | None
    """When the memory would be full, if it is growing."""

    def __str__(self) -> str:
        span = f"from {self.start:%Y-%m-%d %X} to {self.end:%Y-%m-%d %X}"
        full = self.runs_out_at
        forecast = f", and at this rate it would run out at {full:%Y-%m-%d %X}" if full else ""
        return f"{self.title} {span}: {self.evidence}{forecast}; {self.advice}."


def _local_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone()


def _diagnosis_of(item: Any) -> Diagnosis:
    return Diagnosis(
        code=item["code"],
        title=item["title"],
        start=_local_time(item["start"]),
        end=_local_time(item["end"]),
        gpus=tuple(gpu["uuid"] for gpu in item["gpus"]),
        evidence=item["evidence"],
        advice=item["advice"],
        runs_out_at=_local_time(item["runs_out_at"]) if item["runs_out_at"] else None,
    )


class DiagnosedBlock:
    """The agent's analysis of some devices, or of this process and its descendants on them."""

    def __init__(
        self, agent: Agent, devices: Iterable[str], *, whole_devices: bool, with_pid: bool
    ) -> None:
        self._agent = agent
        self._key = uuid.uuid4().hex
        self._parameters = {"key": self._key, "devices": ",".join(devices)}
        if whole_devices:
            self._parameters["whole"] = "true"
        if with_pid:
            self._parameters["pid"] = str(os.getpid())
        self.renew()

    def renew(self) -> None:
        self._agent.renew_block(self._parameters)

    def end(self) -> tuple[list[Diagnosis], str | None]:
        """Returns the diagnoses, and the note on what could not be checked."""
        document = self._agent.end_block(self._key)
        if document is None:
            return [], NO_AGENT_NOTE
        return [_diagnosis_of(item) for item in document["diagnoses"]], document["diagnosis_note"]
