"""Measures the figures of docs/performance.md. Run it as scripts/bench."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from breaker import breaker
from clients import clients
from dcgm import dcgm_fields
from diagnosis import diagnosis
from drm import crowd, partitions
from fleet import ten_thousand_nodes, thousand_nodes
from node import (
    at_rest,
    driver_calls,
    hang,
    initialisations,
    list_json,
    repair,
    start_up,
    throughput,
)
from notifications import notifications
from otlp import otlp
from page import page
from real_costs import real_costs
from records import records_at_a_tenth, records_on_postgresql, records_on_sqlite
from rig import Bench, free_port
from scale import scale
from top import top
from vgpus import vgpus

from kube import kubernetes
from usage import busy, flat, month, xids


def main() -> None:
    parts: list[Callable[[Bench], None]] = [
        throughput,
        driver_calls,
        initialisations,
        at_rest,
        start_up,
        list_json,
        hang,
        repair,
        partitions,
        crowd,
        busy,
        diagnosis,
        real_costs,
        xids,
        dcgm_fields,
        month,
        flat,
        breaker,
        thousand_nodes,
        ten_thousand_nodes,
        notifications,
        otlp,
        records_at_a_tenth,
        records_on_sqlite,
        records_on_postgresql,
        kubernetes,
        vgpus,
        clients,
        page,
        top,
        scale,
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds gpuward")
    parser.add_argument("--only", choices=[part.__name__ for part in parts])
    parser.add_argument(
        "--call-costs",
        type=Path,
        metavar="FILE",
        help="the block call_costs that hardware-check printed, for the part real_costs",
    )
    arguments = parser.parse_args()

    # In memory, as /run is.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        os.chmod(directory, 0o755)
        for name in [name for name in os.environ if name.startswith("GPUWARD_")]:
            del os.environ[name]
        os.environ.update(
            GPUWARD_CONFIG="/dev/null",
            GPUWARD_SIMULATE="h100",
            GPUWARD_RUNTIME_DIR=f"{directory}/run",
            GPUWARD_STATE_DIR=f"{directory}/state",
        )
        bench = Bench(str(arguments.programs.resolve() / "gpuward"), Path(directory), free_port())
        if arguments.call_costs:
            bench.call_costs = arguments.call_costs.read_text()
        print("| Figure | Measured | Target | |\n|---|---|---|---|")
        for part in parts:
            if arguments.only in (None, part.__name__):
                part(bench)


if __name__ == "__main__":
    main()
