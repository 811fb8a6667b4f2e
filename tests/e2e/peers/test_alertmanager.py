"""Debian's Alertmanager accepts the notifications, and ends its alerts when it is told to."""

import json
import re
import shutil
import urllib.request
from pathlib import Path

from harness import needs_root, until
from webhook import add_target

CONFIG = "route: {receiver: nobody}\nreceivers: [{name: nobody}]"


def start_alertmanager(node):
    """Debian's build reads its templates from /usr/share, and the package is only unpacked."""
    program = Path(shutil.which("prometheus-alertmanager"))
    mount = 'mount --bind "$0" /usr/share && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", mount, program.parents[1] / "share", program]
    log = node.write("alertmanager.log", "")
    with log.open("w") as output:
        flags = [
            f"--config.file={node.write('alertmanager.yaml', CONFIG)}",
            f"--storage.path={node.dir}/alertmanager",
            "--web.listen-address=127.0.0.1:0",
            "--cluster.listen-address=",
        ]
        process = node.spawn([*command, *flags], stderr=output)

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"Listening on.*address=(127\.0\.0\.1:[1-9]\d*)", log.read_text())

    return f"http://{until(address)[1]}/api/v2/alerts"


@needs_root
def test_alertmanager_fires_and_resolves_the_alerts(fleet):
    server = fleet.add_server()
    url = start_alertmanager(server)

    def firing():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            labelled = ((alert["labels"], alert) for alert in json.load(answer))
            return {(labels["alertname"], labels.get("gpu")): alert for labels, alert in labelled}

    add_target(server, "alerts", url, "--format=alertmanager")
    server.run("notify", "test", "alerts")
    test = ("GpuwardTest", None)
    assert set(firing()) == {test}

    node = fleet.add_node("gpu01")
    node.sim("xid", "48", "--gpu=1")
    node.sim("xid", "48", "--gpu=2")
    until(lambda: set(firing()) == {test, ("GpuwardGpuFailed", "1"), ("GpuwardGpuFailed", "2")})
    alert = firing()["GpuwardGpuFailed", "2"]
    assert {"node": "gpu01", "severity": "critical"}.items() <= alert["labels"].items()
    assert "GPU 2 on gpu01" in alert["annotations"]["summary"]
    assert alert["annotations"]["action"]
    assert alert["annotations"]["jobs"]

    node.run("health", "clear", "--gpu=1")
    until(lambda: set(firing()) == {test, ("GpuwardGpuFailed", "2")})
    server.run("nodes", "drain", "gpu01", status=None)
    until(lambda: set(firing()) == {test})
