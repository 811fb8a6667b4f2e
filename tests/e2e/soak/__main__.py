"""The command line of scripts/soak."""

import argparse
import contextlib
import os
import random
import signal
import sys
import traceback

from fleet import POSTGRES
from harness import Node, can_unshare

from soak.rig import DATABASES
from soak.run import Soak


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("--minutes", type=float, default=30, metavar="N")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), metavar="N")
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    given = parser.parse_args()
    if not 0 < given.minutes <= 24 * 60:
        parser.error("--minutes must be over 0, and at most 1440")
    if os.geteuid() != 0 or not can_unshare():
        parser.error("this needs root, to make a mount namespace with disks that it can fill")
    if given.database == "postgresql" and not POSTGRES:
        parser.error("PostgreSQL is not installed")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"seed {given.seed}, {given.minutes:g} minutes, on {given.database}", flush=True)
    try:
        with (
            contextlib.closing(Node()) as node,
            contextlib.closing(Soak(node, given.seed, given.database)) as soak,
        ):
            soak.run(given.minutes, progress=lambda line: print(line, flush=True))
            for log in (*(host.log for host in soak.rig.hosts()), soak.rig.kubelet.log):
                log.write_text("")  # It is printed on closing, and matters only after a failure.
    except Exception:
        traceback.print_exc()
        return 1
    print(soak.summary())
    return 0


sys.exit(main())
