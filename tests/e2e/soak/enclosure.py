"""Gives a program a clock of its own, and small disks in a mount namespace of its own."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

from clock import Clock
from harness import PATIENCE

MOUNT = """
for disk; do mount -t tmpfs -o size="$0",mode=755 tmpfs "$disk"; done
echo mounted
exec cat
"""


class Enclosure:
    def __init__(self, host, size="32m"):
        self.host = host
        self.clock = Clock(host)
        self.disks = {"state": host.dir / "state", "runtime": host.runtime}
        for disk in self.disks.values():
            disk.mkdir()
        # It holds the namespace until its input ends.
        holder = ["unshare", "--mount", "sh", "-ec", MOUNT, size, *self.disks.values()]
        self.holder = host.spawn(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline(), "the disks cannot be mounted"
        host.wrapper = ["nsenter", f"--target={self.holder.pid}", "--mount", "--root", "--wd"]
        # In the caller's process group, the kernel would wake a frozen one if the shell ended.
        self.options = {"env": self.clock.env, "start_new_session": True}

    def from_outside(self, disk):
        return Path(f"/proc/{self.holder.pid}/root{self.disks[disk]}")

    def fill(self, disk):
        filler = self.from_outside(disk) / "filler"
        assert filler.parent.stat().st_dev != self.host.dir.stat().st_dev, "not the small disk"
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
