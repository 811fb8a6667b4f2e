"""Debian's Netdata, unmodified, charts the simulated GPUs through the nvidia-smi front."""

import contextlib
import http.client
import json
import os
import pwd
import shutil
import socket
from pathlib import Path

import pytest
from harness import FRONTS, PATIENCE, can_unshare, until

SCENARIO = """
version: 1
driver_version: {driver}
every_gpu:
  name: NVIDIA A100 <80GB> & more
  compute_capability: 8.0
  values: {{memory_total_bytes: 80GiB, core_clock_hertz: 1410MHz, performance_state: 0}}
gpus:
  - values: {{temperature_celsius: 41, power_watts: 250.5, utilization_ratio: 0.75}}
    processes: [{{name: train, memory: 2GiB}}]
  - values: {{temperature_celsius: 33, power_watts: 60, utilization_ratio: 0}}
"""

# Netdata listens only on a socket in the node's directory, and runs only its Python collectors. The
# folder of those collectors lacks the scripts that report statistics and look for a cloud, and
# Debian builds Netdata without the link to its makers' service.
SETTINGS = """
[global]
run as user = {user}
process scheduling policy = keep
OOM score = keep
[directories]
config = {home}
stock config = {home}
plugins = {plugins}
log = {home}
web = {home}
cache = {home}
lib = {home}
home = {home}
lock = {home}/lock
registry = {home}
[db]
mode = ram
[web]
bind to = unix:{home}/web.sock
[registry]
enabled = no
[health]
enabled = no
[ml]
enabled = no
[plugins]
enable running new plugins = no
python.d = yes
proc = no
diskspace = no
cgroups = no
tc = no
idlejitter = no
timex = no
statsd = no
netdata monitoring = no
"""


def start_netdata(node):
    """Gives a function that returns the latest values of Netdata's charts."""
    # Its packages are unpacked side by side. The collector finds its modules next to itself.
    program = Path(shutil.which("netdata"))
    plugins = program.parents[3] / "netdata-plugins-python/usr/lib/netdata/plugins.d"
    home = node.dir / "netdata"
    settings = SETTINGS.format(user=pwd.getpwuid(os.geteuid()).pw_name, home=home, plugins=plugins)
    node.write("netdata/.opt-out-from-anonymous-statistics", "")
    # Netdata empties the folder of its locks when it starts, so the settings must not be in there.
    (home / "lock").mkdir()
    node.write("netdata/python.d.conf", "default_run: no\nnvidia_smi: yes\n")
    node.write("netdata/python.d/nvidia_smi.conf", "")
    without_network = ["unshare", "--net"] if can_unshare() else []
    node.spawn(
        [*without_network, program, "-D", "-c", node.write("netdata/netdata.conf", settings)],
        env={
            "PATH": f"{FRONTS}:{node.env['PATH']}",
            "DO_NOT_TRACK": "1",
            "NETDATA_PIPENAME": str(home / "commands.sock"),
            "PYTHONDONTWRITEBYTECODE": "1",
        },
    )

    def charts():
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(PATIENCE)
            if connection.sock.connect_ex(str(home / "web.sock")) != 0:
                return {}
            connection.request("GET", "/api/v1/allmetrics?format=json")
            return {
                name.removeprefix("nvidia_smi."): {
                    each["name"]: each["value"] for each in chart["dimensions"].values()
                }
                for name, chart in json.load(connection.getresponse()).items()
            }

    return charts


# This Netdata looks for the power where nvidia-smi had it before driver 535.
@pytest.mark.parametrize(("driver", "watts"), [("590.48.01", None), ("525.147.05", 250.5)])
def test_netdata_charts_the_gpus_and_follows_a_change(node, driver, watts):
    node.start_ready(node.scenario(SCENARIO.format(driver=driver)))
    charts = start_netdata(node)
    expected = {
        ("gpu0_temperature", "temp"): 41,
        ("gpu1_temperature", "temp"): 33,
        ("gpu0_gpu_utilization", "utilization"): 75,
        ("gpu0_clocks", "sm"): 1410,
        ("gpu0_power", "power"): watts,
    }

    def shows_them():
        now = charts()
        has_process = 2048 in now.get("gpu0_processes_mem", {}).values()
        return has_process and expected == {(c, d): now.get(c, {}).get(d) for c, d in expected}

    until(shows_them)
    assert [name for name in charts() if not name.startswith(("gpu", "netdata."))] == []
    node.sim("set", "--gpu", "1", "temperature_celsius=77")
    expected["gpu1_temperature", "temp"] = 77
    until(shows_them)
