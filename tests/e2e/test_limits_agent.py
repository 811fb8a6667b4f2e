"""The limits of an agent's requests and records, at their values and just past them."""

import contextlib
import http.client
import itertools
import json
import os
import select
import signal
import socket
import sqlite3
import subprocess
import time
import urllib.parse

import pytest
from builds import needs_release_build
from harness import NOBODY, PATIENCE, needs_root, until
from limits import check_edge, figures, limit, listed

ONE = "gpus: [{pci_address: '0000:1a:00.0', values: {power_limit_watts: 400}}]"
START = "POST /internal/start-job"
COMMAND = "POST /v1/commands"


def send(node, route, uid=None, **parameters):
    """Gives the connection to the agent's socket on which the answer will come."""
    client = socket.socket(socket.AF_UNIX)
    own = os.geteuid()
    os.seteuid(own if uid is None else uid)
    try:
        client.connect(str(node.runtime / "agent.sock"))
    finally:
        os.seteuid(own)
    client.settimeout(PATIENCE)
    query = urllib.parse.urlencode(parameters, safe=",")
    client.sendall(f"{route}?{query} HTTP/1.0\r\n\r\n".encode())
    return client


def answer(client):
    with client, client.makefile("rb") as stream:
        return json.loads(stream.read().partition(b"\r\n\r\n")[2])


def refusal(node, route, status=400, **parameters):
    said = answer(send(node, route, **parameters))
    return said.get("status") == status and said["detail"]


def test_the_parameters_of_requests(node):
    node.start_lasting(ONE, interval="1h")
    for name, route, key in [
        ("A job's ID or name", START, "id"),
        ("A job's ID or name", START, "name"),
        ("A command's ID", COMMAND, "id"),
        ("A command's selectors", COMMAND, "gpu"),
        ("A command's other values", COMMAND, "job"),
        ("A command's other values", COMMAND, "clocks"),
    ]:
        more = {"power_limit": 300} if route == COMMAND else {}
        check_edge(
            limit(name), lambda n, r=route, k=key, m=more: refusal(node, r, **{k: "x" * n}, **m)
        )
    for route in ("GET /v1/events", "GET /v1/jobs", "GET /v1/audit"):
        check_edge(limit("`limit`"), lambda n, route=route: refusal(node, route, limit=n))

    def create(profiles):
        said = refusal(node, COMMAND, 422, gpu=0, mig_create=profiles)
        return said and "profiles of up to" in said and said  # This GPU has no MIG.

    check_edge(limit("Profiles in `mig create`"), lambda n: create(",".join(["1g.10gb"] * n)))
    check_edge(limit("A profile's name"), lambda n: create("x" * n))

    def history(minutes):
        span = {"since": 1_700_000_040, "until": 1_700_000_040 + 60 * minutes}
        return refusal(node, "GET /v1/history", resolution="minute", **span)

    check_edge(limit("Points of history"), history)

    least, most = figures("A command's timeout")
    for seconds in (least - 0.001, least, most, most + 0.001):
        said = refusal(node, COMMAND, gpu=0, power_limit=400, timeout=f"{seconds}s")
        assert not said if least <= seconds <= most else "from 1s to 10m" in said


def test_one_connection_more_closes_the_quietest(node):
    node.start(node.scenario(ONE), wait=False)
    with contextlib.ExitStack() as stack:

        def use(link):
            link.request("GET", "/healthz")
            assert link.getresponse().read() == b"ok\n"
            return link

        def another():
            link = http.client.HTTPConnection("127.0.0.1", node.port, timeout=PATIENCE)
            return use(stack.enter_context(contextlib.closing(link)))

        first, second, third, *_ = [another() for _ in range(limit("Connections"))]
        use(first)
        another()
        assert second.sock.recv(1) == b""
        use(third)


def test_streams_that_open_at_once_are_counted_too(node):
    node.start_lasting(ONE)
    most = limit("Event streams")
    with contextlib.ExitStack() as stack:

        def open_many(count):
            clients = [send(node, "GET /v1/events/stream", since="1h") for _ in range(count)]
            return [stack.enter_context(client).recv(12)[9:] for client in clients]

        assert [open_many(1) for _ in range(most - 1)] == [[b"200"]] * (most - 1)
        assert sorted(open_many(30)) == [b"200"] + [b"503"] * 29
        assert f"{most} streams" in refusal(node, "GET /v1/events/stream", 503)
    until(lambda: send(node, "GET /v1/events/stream").recv(12).endswith(b"200"))


def start_jobs(node, count, **options):
    """Gives the refusals. Each start waits for a round, so they go in batches."""
    refused = []
    for first in range(0, count, 256):
        clients = [send(node, START, **options) for _ in range(min(256, count - first))]
        refused += [said["code"] for said in map(answer, clients) if "code" in said]
    return refused


@needs_root
def test_a_users_jobs(node):
    node.start_lasting(ONE)
    stranger = NOBODY["user"]
    assert start_jobs(node, limit("A user's running jobs") + 1, uid=stranger) == ["too_many_jobs"]
    assert start_jobs(node, 1, uid=stranger - 1) == []


@needs_release_build
def test_a_nodes_jobs_leave_room_for_the_schedulers(node):
    node.start_lasting(ONE)
    assert start_jobs(node, limit("A node's running jobs") + 1) == ["too_many_jobs"]
    assert start_jobs(node, 1, kind="slurm", id=42) == []


@needs_release_build
def test_a_long_list_of_stored_jobs_is_whole_and_a_filter_reaches_its_end(node):
    node.start_lasting("gpus: [{}, {}]")
    assert start_jobs(node, 1, gpu=1, id="oldest") + start_jobs(node, 299, gpu=0) == []
    ids = [job["id"] for job in node.api("/v1/jobs?limit=1000")["jobs"]]
    for client in [send(node, "POST /internal/stop-job", id=id) for id in ids]:
        assert answer(client)["state"] == "stopped"
    for count in (1, 256, 257, 1000):
        assert [job["id"] for job in node.api(f"/v1/jobs?limit={count}")["jobs"]] == ids[:count]
    assert len(set(ids)) == 300
    assert [job["id"] for job in node.api("/v1/jobs?gpu=1")["jobs"]] == ["oldest"]


def test_commands_wait_behind_one_that_hangs(node):
    node.start_lasting(ONE)
    call = "nvmlDeviceSetPowerManagementLimit"
    node.sim("fault", "hang", "--call", call)
    most = limit("Waiting commands")
    clients = [send(node, COMMAND, gpu=0, power_limit=300, timeout="10m")]
    until(lambda: call in node.calls())
    clients += [send(node, COMMAND, gpu=9, power_limit=300, timeout="10m") for _ in range(most + 1)]
    refused = select.select(clients, [], [], PATIENCE)[0][0]
    assert f"{most} commands" in answer(refused)["detail"]
    node.sim("clear")
    assert [answer(c)["code"] for c in clients[1:] if c is not refused] == ["unknown_gpu"] * most
    clients[0].close()


class KernelLog:
    def __init__(self, node):
        self.path = node.dir / "sim/kmsg"
        self.numbers = itertools.count(1)

    def add(self, codes, text="text", bus="1a"):
        now = time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000
        line = "4,{},{},-;NVRM: Xid (PCI:0000:" + bus + ":00): {}, {}\n"
        with self.path.open("a") as log:
            log.write("".join(line.format(next(self.numbers), now, code, text) for code in codes))


def test_xids(node):
    node.start_lasting(ONE)
    log = KernelLog(node)
    node.run("job", "start", "a")
    told, longest = limit("Events of one Xid"), limit("An Xid's text")
    highest, faults = limit("An Xid's code"), limit("Faults in a summary")
    log.add([13] * (told + 1))
    log.add([31], "x" * longest)
    log.add([43], "x" * longest + "y")
    log.add([highest + 1, highest])
    events = until(lambda: (found := node.events()) and found[-1]["xid"] == highest and found)
    assert [event["xid"] for event in events] == [13] * told + [31, 43, highest]
    assert [event["detail"] for event in events[told:-1]] == ["x" * longest] * 2

    log.add(range(500, 501 + faults - len(events)))
    until(lambda: len(node.events()) == faults + 1)
    job = node.json("job", "stop", "a")
    assert (len(job["faults"]), job["fault_count"]) == (faults, faults + 1)


@needs_release_build
def test_events_wait_for_a_slow_command(node):
    node.config.write_text("health: {on_change: [/bin/sleep, '25']}")
    node.start_lasting(ONE)
    log = KernelLog(node)
    most = limit("Events waiting for `health.on_change`")
    began = time.monotonic()
    log.add(range(200, 202 + most))  # The first runs.
    until(lambda: f"Xid {201 + most}" in node.log.read_text())
    node.events()  # The agent has got past that event.
    skipped = node.log.read_text().count(f"{most} events behind")
    assert skipped == 1 or time.monotonic() > began + 25


@needs_release_build
@pytest.mark.parametrize("extra", [0, 1])
def test_run_counts_events_even_if_all_come_at_its_end(node, extra):
    node.config.write_text("collect: {disable: [processes]}")  # So that all GPUs count.
    node.start_lasting("gpus: [{pci_address: '0000:1a:00.0'}, {pci_address: '0000:1b:00.0'}]")
    log, most = KernelLog(node), limit("Events in `run`")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    run = node.spawn([node.program, "run", "--json", "sh", "-c", "echo; cat"], **pipes)
    run.stdout.readline()
    run.send_signal(signal.SIGSTOP)
    each = limit("Events of one Xid")
    xids = [(bus, code) for bus in ("1a", "1b") for code in range(200, 1000) for _ in range(each)]
    for first in range(0, most + extra, 200):
        batch = xids[first : min(first + 200, most + extra)]
        log.add([code for _, code in batch], bus=batch[0][0])
        told = first + len(batch)
        until(lambda told=told: node.log.read_text().count("Xid ") >= told)
    run.send_signal(signal.SIGCONT)
    report = json.loads(run.communicate(timeout=PATIENCE)[1].splitlines()[-1])
    assert report["fault_count"] == most


def test_a_gpus_tiles(node, machine):
    most = limit("A GPU's tiles")
    machine.add_card(0, "xe", {f"tile{n}/gt{n}/freq0/act_freq": 900 for n in range(most + 1)})
    assert len(node.json("list")["gpus"][0]["tiles"]) == most


def test_a_jobs_leftovers(node):
    most = limit("A job's leftover processes")
    node.start_lasting(f"gpus: [{{processes: {listed('{}', most + 1)}}}]", interval="1h")
    for process in node.gpus()[0]["processes"]:
        folder = f"sim/proc/{process['pid']}"
        node.write(f"{folder}/cgroup", "0::/slurm/uid_0/job_42\n")
        node.write(f"{folder}/stat", f"{process['pid']} (a) S 1 {'0 ' * 17}7 0 0")
    assert start_jobs(node, 1, kind="slurm", id=42) == []
    job = answer(send(node, "POST /internal/stop-job", kind="slurm", id=42))
    assert len(job["leftovers"]) == most


@contextlib.contextmanager
def database(node, name):
    with contextlib.closing(sqlite3.connect(node.dir / "state" / name)) as link, link:
        yield link


def fill(link, table, count, columns):
    """With rows that are numbered by n, from 1."""
    numbers = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT ?)"
    link.execute(f"{numbers} INSERT INTO {table} SELECT {columns} FROM numbers", [count])


@needs_release_build
def test_the_oldest_events_and_jobs_go(node):
    node.start_lasting(ONE)
    node.run("job", "start", "a")
    node.stop()
    events, jobs = limit("Stored events"), limit("Stored jobs")
    own, now = limit("Stored jobs of a user"), int(time.time())
    with database(node, "simulated.db") as link:
        link.execute("DELETE FROM jobs")
        fill(link, "events", events + 1, f"n, {now}, '', x''")
        # The newest are one user's, who loses one. That leaves the node one too many.
        fill(link, "jobs", jobs + 2, f"n, n, 0, 1, n > {jobs + 1 - own}, 0, {now}, x''")
    node.restart()
    node.stop()
    with database(node, "simulated.db") as link:
        assert link.execute("SELECT count(*), min(id) FROM events").fetchone() == (events, 2)
        kept = link.execute("SELECT count(*), min(serial) FROM jobs GROUP BY uid ORDER BY uid")
        assert kept.fetchall() == [(jobs - own, 2), (own, jobs + 3 - own)]


@needs_release_build
def test_the_oldest_audit_entries_go(node):
    node.start_lasting(ONE)
    node.run("set", "--gpu=0", "--power-limit=300")
    node.stop()
    usual = limit("Audit entries")
    strangers = limit("Audit entries of callers with no permission")
    with database(node, "audit-simulated.db") as link:
        link.execute("DELETE FROM commands")
        count = usual + strangers + 1
        first = -(count + 1) % 256  # So that the next entry is a 256th.
        fill(link, "commands", count, f"{first} + n, n, 0, 0, 1, n > {usual}, x''")
    node.restart()
    node.run("set", "--gpu=0", "--power-limit=400")
    node.stop()
    with database(node, "audit-simulated.db") as link:
        kept = link.execute(
            "SELECT count(*), min(id + 0) FROM commands WHERE time = 0 GROUP BY stranger"
        )
        assert kept.fetchall() == [(usual - 1, 2), (strangers, usual + 2)]


@needs_root
def test_refusals_of_strangers_are_recorded_at_a_rate(node):
    node.start_lasting(ONE)
    at_once, each_second = figures("Rate of audit entries of callers with no permission")
    began = time.monotonic()
    for _ in range(at_once + 10):
        assert refusal(node, COMMAND, 403, uid=NOBODY["user"], gpu=0, power_limit=300)
    earned = each_second * (time.monotonic() - began)
    assert at_once <= len(node.json("audit")["commands"]) <= at_once + earned
