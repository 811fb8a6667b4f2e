"""A server with a month of a large fleet's records, on SQLite and on PostgreSQL."""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from fleet import Server, any_node, peak_mebibytes, swarming
from rig import Bench, cpu_seconds, p99, report

DAYS = 30
DAY_MS = 86_400_000
AMOUNTS = "gpu, covered, idle, utilization_known, busy, sm_known, sm_active, energy"
OWNER = "kind, user_name, account, namespace, model"


class SqliteRecords:
    name = "SQLite"

    def __init__(self, folder: Path) -> None:
        self.location = str(folder / "fleet.db")

    def run(self, sql: str) -> int:
        """Returns the first value of the result, or 0."""
        with contextlib.closing(sqlite3.connect(f"{self.location}.records")) as database, database:
            return int((database.execute(sql).fetchone() or [0])[0])

    def with_suffix(self, column: str, suffix: str) -> str:
        return f"CAST({column} || '{suffix}' AS BLOB)"

    def settle(self) -> int:
        """Finishes the work that loading has left behind, and returns the size in bytes."""
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")
        os.sync()
        return Path(f"{self.location}.records").stat().st_size


class PostgresRecords:
    """A server of its own, with Debian's default settings."""

    name = "PostgreSQL"

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "postgres"
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.location = f"postgresql://gpuward@/postgres?host={self.folder}"

    def call(self, program: str, *arguments: str) -> str:
        user = "nobody" if os.geteuid() == 0 else None
        command = [str(self.programs / program), *arguments]
        return subprocess.check_output(command, cwd=self.folder, user=user, text=True)

    @contextlib.contextmanager
    def started(self) -> Iterator[None]:
        self.folder.mkdir()
        self.folder.parent.chmod(0o755)
        self.folder.chmod(0o777)
        self.call("initdb", "--no-locale", "--auth=trust", "--username=gpuward", "data")
        options = f"--options=-k {self.folder} -c listen_addresses="
        self.call("pg_ctl", "start", "--pgdata=data", "--log=log", options)
        try:
            yield
        finally:
            self.call("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")

    def run(self, sql: str) -> int:
        return int(self.call("psql", self.location, "-qAtc", sql) or 0)

    def with_suffix(self, column: str, suffix: str) -> str:
        return f"{column} || '{suffix}'::bytea"

    def settle(self) -> int:
        self.run("VACUUM ANALYZE")
        self.run("CHECKPOINT")
        return self.run("SELECT pg_database_size('postgres')")

    def cpu_seconds(self) -> float:
        return cpu_seconds(int((self.folder / "data/postmaster.pid").read_text().split()[0]))


Records = SqliteRecords | PostgresRecords


def store_month(bench: Bench, records: Records, nodes: int) -> None:
    """Stores one day through the server's own code, and copies its rows to the days before it."""
    seed = Path(bench.program).parents[1] / "bench/seed_records"
    subprocess.run([seed, records.location, str(nodes)], check=True)
    ids = records.run("SELECT last_id FROM record_totals")
    day = records.run("SELECT max(day) FROM node_usage")
    for back in range(DAYS - 1, 0, -1):
        name = records.with_suffix("name", f"-{back}")
        shift = back * DAY_MS
        for statement in (
            f"INSERT INTO jobs SELECT id + {back * ids}, {name}, scope, run, user_name, uid, "
            f"account, namespace, start - {shift}, last - {shift}, gpu_ms, idle_ms, energy_mj "
            f"FROM jobs WHERE id <= {ids}",
            f"INSERT INTO job_parts SELECT node, serial + {back * 20}, job + {back * ids}, "
            f"running, overview, record FROM job_parts WHERE job <= {ids}",
            f"INSERT INTO node_usage SELECT day - {back}, log, id, {OWNER}, {AMOUNTS} "
            f"FROM node_usage WHERE day = {day}",
            f"INSERT INTO fleet_usage SELECT day - {back}, {OWNER}, {AMOUNTS} "
            f"FROM fleet_usage WHERE day = {day}",
        ):
            records.run(statement)
    records.run(f"UPDATE record_totals SET last_id = last_id * {DAYS}, bytes = bytes * {DAYS}")


def run_command(bench: Bench, server: Server, words: str) -> tuple[str, float]:
    """Returns the output of a whole command, and its seconds."""
    start = time.monotonic()
    done = subprocess.run(
        [bench.program, *words.split(), *server.flags], check=True, capture_output=True, text=True
    )
    return done.stdout, time.monotonic() - start


def queries(bench: Bench, server: Server, of: str) -> None:
    month = f"--since={DAYS}d --until=today"
    for words, runs, target in (
        (f"usage --node=all {month} --by=account", 5, 1.0),
        ("job show large --node=all", 5, 0.2),
        (f"usage --node=all {month} --by=node", 1, None),
        (f"usage --node=n00[000-099] {month} --by=user", 3, None),
        ("job list --node=all", 3, None),
        ("job list --node=all --user=user17", 3, None),
        (f"job list --node=all --since={DAYS}d --sort=waste", 3, None),
    ):
        took = statistics.median(run_command(bench, server, words)[1] for _ in range(runs))
        wanted = f"<= {1000 * target:.0f} ms" if target else "none"
        report(f"{of}, `{words}`", f"{1000 * took:.0f} ms", wanted, not target or took <= target)

    large = json.loads(run_command(bench, server, "job show large --node=all --json")[0])
    if len(large["gpus"]) != 1024:
        raise RuntimeError("the large job is not whole")
    totals = [
        json.loads(run_command(bench, server, f"usage --node=all {month} --by={key} --json")[0])[
            "total"
        ]
        for key in ("account", "node")
    ]
    equal = totals[0] == totals[1]
    report(
        f"{of}, the fleet's sums against its nodes' entries",
        "equal" if equal else "different",
        "equal",
        equal,
    )


def commands_for(server: Server, nodes: int, seconds: int) -> list[float]:
    """Sends 20 commands a second, and returns the milliseconds of each."""
    start, times = time.monotonic(), []
    for turn in range(20 * seconds):
        times.append(server.change(any_node(nodes), turn) or float("inf"))
        time.sleep(max(start + turn / 20 - time.monotonic(), 0))
    return times


def under_load(
    bench: Bench, server: Server, pid: int, records: Records, nodes: int, of: str
) -> None:
    ended = (
        "SELECT count(*) FROM job_parts WHERE running = 0 AND job IN "
        f"(SELECT id FROM jobs WHERE last > {(time.time() - 600) * 1000:.0f})"
    )
    counted_at, ended_before = time.monotonic(), records.run(ended)
    database_cpu = records.cpu_seconds if isinstance(records, PostgresRecords) else lambda: 0.0
    before = (cpu_seconds(pid), database_cpu(), time.monotonic())
    times = commands_for(server, nodes, 60)
    elapsed = time.monotonic() - before[2]
    share = (cpu_seconds(pid) - before[0]) / elapsed
    measured = f"{100 * share:.1f}%"
    if database_cpu():
        measured += f", and PostgreSQL {100 * (database_cpu() - before[1]) / elapsed:.1f}%"
    rate = (records.run(ended) - ended_before) / (time.monotonic() - counted_at)
    ending = f"{rate:.0f} jobs ending and 20 commands a second"
    report(f"{of}, CPU with {ending}", measured, "<= 25%", share <= 0.25)
    report(f"{of}, a command meanwhile, p99", f"{p99(times):.1f} ms", "<= 20 ms", p99(times) <= 20)

    done = threading.Event()

    def ask_for_long_reports() -> None:
        while not done.is_set():
            run_command(bench, server, f"usage --node=all --since={DAYS}d --by=node")

    asker = threading.Thread(target=ask_for_long_reports)
    asker.start()
    times = commands_for(server, nodes, 20)
    done.set()
    asker.join()
    report(
        f"{of}, a command during long reports, p99",
        f"{p99(times):.1f} ms",
        "<= 20 ms",
        p99(times) <= 20,
    )


def records_of(bench: Bench, nodes: int, kind: type[Records]) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as state, contextlib.ExitStack() as stack:
        records = kind(Path(state))
        if isinstance(records, PostgresRecords):
            stack.enter_context(records.started())
        store_month(bench, records, nodes)
        size, estimate = records.settle(), records.run("SELECT bytes FROM record_totals")
        of = f"{records.name}, {nodes:,} nodes"
        parts = records.run("SELECT count(*) FROM job_parts")
        measured = f"{size / 2**30:.2f} GiB, estimated as {estimate / 2**30:.2f} GiB"
        report(f"{of}, {parts:,} job records", measured, "at most the estimate", size <= estimate)

        server = Server(
            bench, Path(state), f"--database={records.location}", "--max-records-size=100GiB"
        )
        pid = stack.enter_context(server.started())
        stack.enter_context(swarming(bench, server, nodes))
        under_load(bench, server, pid, records, nodes, of)
        queries(bench, server, of)
        peak = peak_mebibytes(pid)
        report(f"{of}, peak RSS", f"{peak:.0f} MiB", "<= 600 MiB", peak <= 600)


def records_on_sqlite(bench: Bench) -> None:
    records_of(bench, 10_000, SqliteRecords)


def records_on_postgresql(bench: Bench) -> None:
    records_of(bench, 10_000, PostgresRecords)


def records_at_a_tenth(bench: Bench) -> None:
    records_of(bench, 1000, SqliteRecords)
    records_of(bench, 1000, PostgresRecords)
