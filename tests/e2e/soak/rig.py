"""An agent with a clock of its own, and with small disks in a mount namespace of its own."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

from clock import Clock
from harness import PATIENCE, until

from soak import truth

INTERVAL = 0.5
KEPT = 1  # The GPU whose power limit the config wants.
KEPT_LIMIT = 450
MOUNT = """
for disk; do mount -t tmpfs -o size=32m,mode=755 tmpfs "$disk"; done
echo mounted
exec cat
"""


class Rig:
    def __init__(self, node):
        self.node = node
        self.clock = Clock(node)
        self.disks = {"state": node.dir / "state", "runtime": node.runtime}
        for disk in self.disks.values():
            disk.mkdir()
        # It holds the namespace until its input ends.
        holder = ["unshare", "--mount", "sh", "-ec", MOUNT, "sh", *self.disks.values()]
        self.holder = node.spawn(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline(), "the disks cannot be mounted"
        node.wrapper = ["nsenter", f"--target={self.holder.pid}", "--mount", "--root", "--wd"]
        node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
        self.scenario = node.scenario(truth.scenario())
        node.config.write_text(
            f"control: {{settings: [{{gpus: [{KEPT}], power_limit: {KEPT_LIMIT}W}}]}}"
        )
        self.start()
        gpus = until(lambda: len(found := node.gpus()) == len(truth.DRIVERS) and found)
        self.truth = truth.Truth([gpu["uuid"] for gpu in gpus])

    def start(self):
        options = {"wrapper": self.node.wrapper, "env": self.clock.env, "wait": False}
        # In the caller's process group, the kernel would wake it from a freeze if the shell ended.
        self.node.start(self.scenario, interval=f"{INTERVAL}s", start_new_session=True, **options)
        self.was_ready = False

    def is_ready(self):
        """Whether this agent has finished its first round."""
        self.was_ready = self.was_ready or b'"starting"' not in self.node.get("/readyz").body
        return self.was_ready

    def from_outside(self, disk):
        return Path(f"/proc/{self.holder.pid}/root{self.disks[disk]}")

    def fill(self, disk):
        filler = self.from_outside(disk) / "filler"
        assert filler.parent.stat().st_dev != self.node.dir.stat().st_dev, "not the small disk"
        with filler.open("ab", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self, disk):
        (self.from_outside(disk) / "filler").unlink()

    def residents(self):
        """Every process that was started in the namespace, whoever its parent is now."""
        ours = os.readlink(f"/proc/{self.holder.pid}/ns/mnt")
        found = set()
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/mnt") == ours:
                    found.add(int(entry.name))
        return found - {self.holder.pid}

    def close(self):
        self.holder.communicate(timeout=PATIENCE)
