"""Writes snapshots with FlatBuffers' own compiler, for what no agent of this release would."""

import json
import os
import re
import subprocess
import time

from harness import ROOT

SCHEMA = (ROOT / "src/wire/snapshot/snapshot.fbs").read_text()
KEYS = re.findall(r'\.key = "(\w+)"', (ROOT / "src/model/catalogue/rows.h").read_text())


def readings(values, keys=KEYS):
    """Whatever is None, or not given, is not supported."""
    assert values.keys() <= set(keys)
    ordered = [values.get(key) for key in keys]
    return {
        "values": [value for value in ordered if value is not None],
        "missing": [int(value is None) for value in ordered],
    }


def attributes(**values):
    return [{"key": key, "value": value} for key, value in values.items() if value]


def publish(node, gpus, schema=SCHEMA, **more):
    now = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    for gpu in gpus:
        gpu["sample"]["read_at_ns"] = now
    whole = {"format_version": 1, "ready": True, "taken_at_ns": now, "max_age_ns": 10**12}
    source = node.write("made/snapshot.json", json.dumps(whole | {"gpus": gpus} | more))
    compiler = ["flatc", "--binary", "-o", source.parent, node.write("made/schema.fbs", schema)]
    subprocess.run([*compiler, source], check=True)
    made = source.with_suffix(".bin").read_bytes()
    for name in ("snapshot", "public/snapshot"):
        os.replace(node.write("run/public/draft", made), node.runtime / name)
