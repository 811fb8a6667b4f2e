"""The figure of dcgm-exporter's fields."""

import re
import time
from pathlib import Path

from rig import Bench, get, report

COUNTERS = Path(__file__).resolve().parents[1] / "tests/e2e/inputs/counters-of-dcgm-exporter.csv"


def dcgm_fields(bench: Bench) -> None:
    """A field has data if it is a series or a label of a series."""
    wanted = set(re.findall(r"(?m)^(\w+), \w+$", COUNTERS.read_text()))
    with bench.agent("--simulate=h100", f"--dcgm-counters={COUNTERS}"):
        time.sleep(25)  # The rate of one link needs two samples, which are 10 s apart.
        page = (get(bench.port, "/metrics") or b"").decode()
    found = wanted & set(re.findall(r"(?m)(?:^|,)(\w+)[{=]", page))
    figure = "Fields of dcgm-exporter's files that a real H100 has, with data on a simulated one"
    report(figure, f"{len(found)} of {len(wanted)}", "all", found == wanted)
