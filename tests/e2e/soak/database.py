"""A PostgreSQL that can crash, on a disk that can be filled."""

import contextlib
import os
import subprocess

import pytest
from fleet import POSTGRES
from harness import NOBODY, PATIENCE, Node, until

from soak.enclosure import Enclosure

# Small files of WAL keep the disk small. The server listens on a Unix socket alone.
INITDB_FLAGS = ["--no-sync", "--no-locale", "--auth=trust", "--username=gpuward", "--wal-segsize=1"]
SETTINGS = "-c listen_addresses= -c max_wal_size=16MB -c shared_buffers=16MB"


class Database:
    def __init__(self):
        if not POSTGRES and not os.environ.get("E2E_PEERS"):
            pytest.skip("PostgreSQL is not installed")
        with contextlib.ExitStack() as parts:
            self.host = parts.enter_context(contextlib.closing(Node()))
            self.enclosure = parts.enter_context(contextlib.closing(Enclosure(self.host, "128m")))
            self.data = self.enclosure.disks["state"] / "data"
            self.sockets = self.host.dir / "sockets"
            self.sockets.mkdir()
            for path in (self.sockets, self.host.log, self.enclosure.from_outside("state")):
                os.chown(path, NOBODY["user"], NOBODY["group"])
            self.url = f"postgresql://gpuward@/postgres?host={self.sockets}"
            self.run("initdb", *INITDB_FLAGS, self.data).check_returncode()
            parts.callback(self.crash)
            self.start()
            self.close = parts.pop_all().close

    def run(self, program, *arguments):
        user = [f"--setuid={NOBODY['user']}", f"--setgid={NOBODY['group']}"]
        command = [*self.host.wrapper, *user, POSTGRES / program, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def control(self, *arguments):
        return self.run("pg_ctl", *arguments, f"--pgdata={self.data}").returncode == 0

    def start(self):
        """Does nothing if it runs. A full disk may or may not have made it stop."""
        flags = [f"--log={self.host.log}", f"--options=-k {self.sockets} {SETTINGS}"]
        until(
            lambda: (
                self.run("pg_isready", f"--host={self.sockets}", "--username=gpuward").returncode
                == 0
                or self.control("start", *flags)
            )
        )

    def crash(self):
        """An immediate stop loses the transactions that were committed without waiting."""
        self.control("stop", "--mode=immediate")

    def execute(self, statement):
        self.run("psql", self.url, f"--command={statement}").check_returncode()
