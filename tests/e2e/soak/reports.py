"""Reads the reports of jobs and of usage, from a node or from a server."""

import itertools
import json
import time

from harness import until

PAGE = 1000
TWO_YEARS = 2 * 366 * 86400  # Further than any node's clock is stepped.
KINDS_OF_TIME = ["gpu_hours", "free_gpu_hours", "out_of_service_gpu_hours", "unobserved_gpu_hours"]


def ask(host, *arguments):
    """Until it is answered in full, which a busy disk or a database that has just failed delays."""

    def answer():
        done = host.run(*arguments, "--json", status=None)
        assert done.returncode in {0, 1}, done.stderr
        complaints.append(done.stderr)
        return done.returncode == 0 and json.loads(done.stdout)

    complaints = []
    try:
        return until(answer)
    except AssertionError as error:
        raise AssertionError(f"{arguments} is not answered: {complaints[-1:]}") from error


def read_usage(host, keys, *flags):
    """Gives the rows by their keys, and the total under the empty key."""
    since, until = (
        time.strftime("%Y-%m-%d", time.gmtime(time.time() + step))
        for step in (-TWO_YEARS, TWO_YEARS)
    )
    report = ask(host, "usage", f"--since={since}", f"--until={until}", f"--by={keys}", *flags)
    rows = {tuple(row.pop(key) for key in keys.split(",")): row for row in report["rows"]}
    return rows | {(): report["total"]}


def read_jobs(host, *flags):
    jobs = []
    for page in itertools.count(1):
        jobs += ask(host, "job", "list", f"--limit={PAGE}", f"--page={page}", *flags)["jobs"]
        if len(jobs) < page * PAGE:
            return jobs
