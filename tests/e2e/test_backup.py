"""Backups of a server's database, and restores into SQLite and PostgreSQL."""

import contextlib
import fcntl
import json
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet import POSTGRES, Postgres, Server
from harness import MIB, NOBODY, PATIENCE, ROOT, holds, needs_root, until

SAMPLES = ROOT / "tests/samples"
KINDS = ["sqlite", "postgresql"]


def back_up(server, name="fleet.backup"):
    server.run("server", "backup", server.dir / name)
    return server.dir / name


def restore(server, file, *flags, **options):
    return server.run("server", "restore", file, *flags, **options)


def listed(report, heading):
    """Returns the names under the heading that contains this text."""
    found = re.search(rf"{heading}.* \(\d+\):\n((?:  .*\n)+)", report)
    return found[1].split() if found else []


def status_with(server, token):
    return server.request("GET", "/v1/nodes", token).status


def actions(server):
    entries = server.request("GET", "/v1/audit").json["commands"]
    return [entry["orders"][0]["action"] for entry in entries]


def contents(folder):
    """SQLite's readers write to the -shm files, which hold no data."""
    files = [path for path in folder.iterdir() if not path.name.endswith("-shm")]
    return {path.name: data for path in files if (data := path.read_bytes())}


def psql(database, statement):
    command = [POSTGRES / "psql", "--no-psqlrc", "-qAt", database.url, "--command", statement]
    return subprocess.check_output(command, text=True, timeout=PATIENCE).strip()


def new_host(fleet, kind, port=None):
    """Returns a server that has not started, with an empty database."""
    server = fleet.keep(Server())
    server.port = port
    if kind == "postgresql":
        server.database = fleet.keep(Postgres())
        server.env["GPUWARD_DATABASE"] = server.database.url
    return server


def open_records(server):
    return contextlib.closing(sqlite3.connect(server.dir / "state/server/fleet.db.records"))


def dump_records(server):
    with open_records(server) as database:
        return sorted(database.iterdump())


def fill_records(server):
    """Puts 1,000 rows of arbitrary values in each table of a stopped server's records."""
    values = {"INTEGER": "i", "BIGINT": "-i << 40", "TEXT": "'é' || i", "BYTEA": "randomblob(200)"}
    restore(server, back_up(server), "--yes")  # The file then has its tables.
    with open_records(server) as database, database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            types = database.execute("SELECT type FROM pragma_table_info(?)", [table]).fetchall()
            database.execute(
                "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i <= 1000) "
                f"INSERT INTO {table} SELECT {', '.join(values[name] for (name,) in types)} FROM n"
            )


@pytest.fixture
def server(fleet):
    return fleet.add_server()


@pytest.mark.parametrize("kind", KINDS)
def test_a_restore_says_what_it_undoes_and_revocations_last(fleets, kind):
    fleet = fleets(kind)
    server = fleet.add_server()
    once = server.token("join", "once")
    boot = server.token("join", "boot", "--hosts=revoked,rekeyed,removed,late", "--reusable")
    nodes = {name: fleet.add_node(name, token=boot) for name in ("revoked", "rekeyed", "removed")}
    ada, eve = server.token("operator", "ada"), server.token("admin", "eve")
    old_admin = server.admin_token()
    backup = back_up(server)
    assert backup.stat().st_mode & 0o777 == 0o600

    server.run("token", "revoke", "eve")
    bob = server.token("viewer", "bob")
    server.run("nodes", "revoke", "revoked")
    server.run("nodes", "remove", "removed")
    server.run("nodes", "drain", "rekeyed")
    nodes["rekeyed"].stop()
    server.await_state("rekeyed", "down")
    fleet.join(nodes["rekeyed"], boot)
    nodes["rekeyed"].restart()
    fleet.join(fleet.new_node("late"), once)

    report = restore(server, backup, "--dry-run").stdout
    assert listed(report, "stay invalid") == ["eve", "once"]
    assert listed(report, "stop working") == ["bob"]
    assert listed(report, "restore expires") == ["ada"]
    assert listed(report, "are valid after") == ["boot"]
    assert listed(report, "stay revoked") == ["revoked"]
    assert listed(report, "keep their new key") == ["rekeyed"]
    assert listed(report, "removed since") == ["removed"]
    assert listed(report, "must join again") == ["late"]
    assert listed(report, "back into service") == ["rekeyed"]
    assert "Audit entries that are lost: 7.\n" in report
    assert "cannot know" not in report

    assert "server" in restore(server, backup, "--yes", status=1).stderr
    server.stop()
    assert "--yes" in restore(server, backup, status=2).stderr
    assert report.startswith(restore(server, backup, "--yes").stdout.partition("Jobs:")[0])
    assert (server.files / "admin.token").stat().st_mode & 0o777 == 0o600
    server.launch(*server.flags)
    for name in ("rekeyed", "removed"):
        server.await_state(name, "up")
    server.run("set", "--node=rekeyed,removed", "--gpu=0", "--power-limit=300")
    assert server.nodes().keys() == nodes.keys()
    assert "revoked" in server.nodes()["revoked"]["reason"]
    assert [status_with(server, token) for token in (ada, eve, bob, old_admin)] == [401] * 4
    assert actions(server).count("restore") == 1
    assert "used up" in fleet.join(fleet.new_node("other"), once, status=1).stderr
    assert "has been revoked" in fleet.join(nodes["revoked"], boot, status=1).stderr
    fleet.join(fleet.new_node("late"), boot)
    fleet.join(nodes["revoked"], server.token("join", "--hosts=revoked"))
    server.await_state("revoked", "up")


def test_a_second_restore_still_keeps_revocations_unless_they_are_undone(fleet, server):
    fleet.add_node("gpu01")
    ada, eve = server.token("viewer", "ada"), server.token("viewer", "eve")
    backup = back_up(server)
    server.run("token", "revoke", "eve")
    server.run("nodes", "revoke", "gpu01")
    for flags in ([], [], ["--undo-revocations"]):
        server.stop()
        report = restore(server, backup, "--yes", "--keep-tokens", *flags).stdout
        server.launch(*server.flags)
        assert [status_with(server, token) for token in (ada, eve)] == [200, 200 if flags else 401]
        assert listed(report, "can connect again" if flags else "stay revoked") == ["gpu01"]
    server.await_state("gpu01", "up")


def test_a_fleet_moves_to_replicas_and_back_onto_its_old_file(fleet, server):
    fleet.add_node("gpu01")
    ada = server.token("viewer", "ada")
    server.stop()
    first = new_host(fleet, "postgresql", server.port)
    backup = back_up(server)
    assert "is empty, so the restore cannot know" in restore(first, backup, "--dry-run").stdout
    assert psql(first.database, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == "0"
    restore(first, backup, "--yes", "--keep-tokens")
    first.launch()
    second = fleet.keep(Server())
    second.env["GPUWARD_TOKEN"] = first.admin_token()
    second.launch(database=first.database)
    second.await_state("gpu01", "up")
    second.run("set", "--node=gpu01", "--gpu=0", "--power-limit=300")
    bob = second.token("viewer", "bob")

    backup = back_up(second)
    first.stop()
    second.stop()
    report = restore(server, backup, "--yes", "--keep-tokens").stdout
    assert "lacks changes that the backup has" in report
    server.launch(*server.flags)
    server.await_state("gpu01", "up")
    assert [status_with(server, token) for token in (ada, bob)] == [200, 200]
    assert "power_limit" in actions(server)


@pytest.mark.parametrize(
    ("source", "target"), [("sqlite", "same"), ("sqlite", "postgresql"), ("postgresql", "sqlite")]
)
def test_records_made_after_the_backup_come_back_exactly_once(fleets, source, target):
    fleet = fleets(source)
    server = fleet.add_server()
    nodes = [fleet.add_node(name, "gpus: [{}]") for name in ("gpu01", "gpu02")]

    def jobs(host):
        return host.json("job", "list", "--node=all")["jobs"]

    def usage(host, *flags):
        rows = host.json("usage", "--since=yesterday", "--by=user", *flags)["rows"]
        return sum(row["gpu_hours"] for row in rows)

    def finish(node, job):
        """Usage is booked only while a process is on the GPU."""
        before = usage(node)
        node.sim("add-process", "--gpu=0")
        until(lambda: usage(node) > before)
        node.sim("idle")
        node.run("job", "stop", job)

    def await_records(host, count):
        until(lambda: [job["state"] for job in jobs(host)].count("stopped") == count)

    nodes[0].run("job", "start", "before", "--gpu=0")
    finish(nodes[0], "before")
    nodes[0].run("job", "start", "across", "--gpu=0")
    until(lambda: len(jobs(server)) == 2)
    backup = back_up(server)
    finish(nodes[0], "across")
    nodes[1].run("job", "start", "after", "--gpu=0")
    finish(nodes[1], "after")
    await_records(server, 3)
    expected = jobs(server)
    server.stop()

    host = server if target == "same" else new_host(fleet, target, server.port)
    report = restore(host, backup, "--yes").stdout
    assert f"Jobs: 2 in the backup, {3 if host is server else 0} in the database" in report
    assert ("which are dropped: 2." in report) == (host is server)
    host.launch("--report-interval=1s")
    await_records(host, 3)
    assert jobs(host) == expected
    until(lambda: usage(host, "--node=all") == pytest.approx(sum(map(usage, nodes)), abs=5e-6))


def test_a_restore_names_the_nodes_that_cannot_send_their_records_again(fleet, server):
    backup = back_up(server)
    fleet.add_node("late").run("job", "start")
    until(lambda: server.json("job", "list", "--node=all")["jobs"])
    assert listed(restore(server, backup, "--dry-run").stdout, "records are lost") == ["late"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("sample", "expected"), [("backup-v1.bin", "backup-v1.json"), ("fleet-v1.db", "fleet-v1.json")]
)
def test_a_backup_and_a_plain_database_of_version_1_restore_whole(fleet, kind, sample, expected):
    server = new_host(fleet, kind)
    copy = server.write("copies/fleet #1?", (SAMPLES / sample).read_bytes())
    restore(server, copy, "--yes", "--keep-tokens", *site_authority(server))
    assert list(copy.parent.iterdir()) == [copy]
    server.launch(*site_authority(server), "--keep-records=3650d")
    then = json.loads((SAMPLES / expected).read_text())
    assert holds(server.request("GET", "/v1/nodes", gpus="true").json["nodes"], then["nodes"])
    assert holds(server.request("GET", "/v1/tokens").json["tokens"][:1], then["tokens"])
    times = {entry["time"] for entry in then["audit"]}
    logged = server.request("GET", "/v1/audit").json["commands"]
    assert holds([entry for entry in logged if entry["time"] in times], then["audit"])
    for command, document in then.get("records", {}).items():
        assert holds(server.json(*command.split()), document), command


def site_authority(server):
    """The samples hold no key, because they come from servers that used a site's authority."""
    certificate, key = server.dir / "site.pem", server.dir / "site.key"
    if not key.exists():
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ca"
        )
        files = ["-addext", "keyUsage=keyCertSign", "-keyout", key, "-out", certificate]
        subprocess.run([*request.split(), *files], check=True, capture_output=True)
    return f"--ca-cert={certificate}", f"--ca-key={key}"


def test_a_backup_without_an_authority_needs_the_sites(fleet):
    server = new_host(fleet, "sqlite")
    assert "--ca-cert" in restore(server, SAMPLES / "fleet-v1.db", "--yes", status=2).stderr
    assert not (server.dir / "state").exists()


def test_a_bad_file_is_refused_before_anything_changes(server):
    whole = back_up(server).read_bytes()
    server.stop()
    plain = (SAMPLES / "fleet-v1.db").read_bytes()
    before = contents(server.files)
    for content, message in [
        (whole[:-1], "ends too early"),
        (whole[:900] + bytes([whole[900] ^ 1]) + whole[901:], "is damaged"),
        (whole.replace(b"backup 1", b"backup 2", 1), "later release"),
        (b"", "neither a backup"),
        (plain[:-1], "is damaged"),
        (plain[:-512], "is damaged"),
        (plain[:60] + (99).to_bytes(4, "big") + plain[64:], "later release"),
        ((SAMPLES / "audit-v1.db").read_bytes(), "another program's"),
    ]:
        assert message in restore(server, server.write("bad", content), "--yes", status=1).stderr
    assert "no file" in restore(server, server.dir / "missing", "--yes", status=2).stderr
    assert "own database" in restore(server, server.files / "fleet.db", "--yes", status=2).stderr
    assert contents(server.files) == before


def test_a_backup_replaces_only_an_earlier_backup(server):
    earlier = back_up(server).read_bytes()
    server.token("viewer")
    assert len(back_up(server).read_bytes()) > len(earlier)
    (server.dir / "link").symlink_to(server.files)
    (server.dir / "dangling").symlink_to(server.dir / "nothing")
    notes = server.write("notes", "mine")
    for file, message in [
        *((f"link/fleet.db{end}", "own database") for end in ("", "-wal", ".records", ".restored")),
        ("state/server/admin.token", "not an earlier backup"),
        ("notes", "not an earlier backup"),
        ("state", "not a regular file"),
        ("dangling", "symbolic link"),
        ("-", "name of a file"),
    ]:
        assert message in server.run("server", "backup", file, cwd=server.dir, status=2).stderr
    assert notes.read_text() == "mine"
    server.token("viewer")


@pytest.mark.parametrize("kind", KINDS)
def test_there_is_no_backup_of_a_database_without_a_fleet(fleet, kind):
    server = new_host(fleet, kind)
    before = set(server.dir.iterdir())
    assert "no fleet" in server.run("server", "backup", server.dir / "backup", status=1).stderr
    assert set(server.dir.iterdir()) == before


def test_a_write_that_fails_leaves_the_backup_and_the_database_as_they_were(server):
    def allow_files_of(size):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        return {"preexec_fn": limit, "status": 1}

    server.stop()
    fill_records(server)
    backup = back_up(server, "state/server/fleet.backup")
    before = contents(server.files)
    assert "cannot write" in server.run("server", "backup", backup, **allow_files_of(MIB)).stderr
    assert "records.restoring" in restore(server, backup, "--yes", **allow_files_of(MIB)).stderr
    assert contents(server.files) == before


def test_every_row_of_the_records_survives_the_way_through_postgresql(fleet, server):
    server.stop()
    fill_records(server)
    middle, last = new_host(fleet, "postgresql"), new_host(fleet, "sqlite")
    restore(middle, back_up(server), "--yes")
    report = restore(middle, back_up(server), "--yes").stdout
    assert "Jobs: 1000 in the backup, 1000 in the database" in report
    restore(last, back_up(middle), "--yes")
    assert dump_records(last) == dump_records(server)


@pytest.mark.parametrize("kind", KINDS)
def test_a_backup_is_of_one_moment_while_the_records_change(fleet, server, kind):
    server.stop()
    fill_records(server)
    source, copy = new_host(fleet, kind), new_host(fleet, "sqlite")
    restore(source, back_up(server), "--yes")
    # These are the first and the last table that a backup reads.
    change = "UPDATE record_totals SET bytes = bytes + 1; UPDATE node_records SET time = time + 1;"
    script = f"BEGIN; {change} COMMIT;"
    done = threading.Event()

    def keep_changing():
        while not done.is_set():
            if kind == "postgresql":
                psql(source.database, script * 20)
            else:
                with open_records(source) as database:
                    database.executescript(script)

    def counters(host):
        with open_records(host) as database:
            both = "SELECT (SELECT max(bytes) FROM record_totals), max(time) FROM node_records"
            return database.execute(both).fetchone()

    seen = set()

    def has_seen_three_moments():
        restore(copy, back_up(source), "--yes")
        seen.add(counters(copy))
        return len(seen) == 3

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_changing)
        try:
            until(has_seen_three_moments)
        finally:
            done.set()
        writer.result()
    assert len({first - last for first, last in seen | {counters(server)}}) == 1


@needs_root
def test_root_does_not_restore_another_users_server(server):
    backup = back_up(server)
    server.stop()
    os.chown(server.files, NOBODY["user"], -1)
    assert "as that user" in restore(server, backup, "--yes", status=1).stderr


def test_a_restore_that_fails_in_postgresql_changes_nothing(fleet, server):
    backup = back_up(server)
    target = new_host(fleet, "postgresql")
    psql(target.database, "CREATE TABLE jobs AS SELECT 'of another program' AS owner")
    assert '"jobs" already exists' in restore(target, backup, "--yes", status=1).stderr
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    assert psql(target.database, tables) == "jobs"
    assert not (target.dir / "state/server/admin.token").exists()


def test_any_live_replica_keeps_a_restore_out_and_a_dead_one_does_not(fleets):
    fleet = fleets("postgresql")
    server = fleet.add_server()
    backup = back_up(server)
    server.agent.send_signal(signal.SIGSTOP)
    assert "stop every replica" in restore(server, backup, "--yes", status=1).stderr
    server.kill()
    server.launch(f"--database={fleet.database.url}&application_name=renamed")
    assert "stop every replica" in restore(server, backup, "--yes", status=1).stderr
    server.kill()
    psql(fleet.database, "INSERT INTO letters VALUES ('1', 'gone', 0, '')")
    restore(server, back_up(server), "--yes")
    assert psql(fleet.database, "SELECT id FROM replicas UNION SELECT id FROM letters") == ""


def test_a_server_does_not_start_during_a_restore(server):
    server.stop()
    with (server.files / "fleet.db.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "being restored" in server.run("server", "--listen=127.0.0.1:0", status=1).stderr


@pytest.mark.parametrize("committed", [False, True])
def test_a_server_discards_or_finishes_an_interrupted_restore(fleet, server, committed):
    server.run("nodes", "declare", "early", "--gpus=1")
    other = new_host(fleet, "sqlite")
    restore(other, back_up(server), "--yes")
    server.run("nodes", "declare", "late", "--gpus=1")
    server.kill()
    restored = other.dir / "state/server"
    staged = "fleet.db.restored" if committed else "fleet.db.restoring"
    shutil.copy(restored / "fleet.db", server.files / staged)
    shutil.copy(restored / "fleet.db.records", server.files / "fleet.db.records.restoring")
    if committed:
        assert "interrupted" in server.run("server", "backup", other.dir / "b", status=1).stderr
        shutil.copy(restored / "admin.token", server.files)
    server.launch()
    assert list(server.nodes()) == (["early"] if committed else ["early", "late"])
    assert list(server.files.glob("*.restor*")) == []


def test_the_replaced_database_can_be_restored_in_turn_and_links_are_kept(server):
    backup = back_up(server)
    server.run("nodes", "declare", "late", "--gpus=1")
    server.kill()
    disk = server.dir / "disk"
    disk.mkdir()
    for file in server.files.glob("fleet.db*"):
        file.rename(disk / file.name)
    (server.files / "fleet.db").symlink_to(disk / "fleet.db")
    assert f"{disk}/fleet.db.replaced" in restore(server, backup, "--yes").stdout
    restore(server, disk / "fleet.db.replaced", "--yes")
    assert (server.files / "fleet.db").is_symlink()
    assert list(server.launch().nodes()) == ["late"]


@pytest.mark.parametrize("table", ["tokens", "commands"])
def test_a_restore_says_what_damage_keeps_it_from_knowing(server, table):
    eve = server.token("viewer", "eve")
    backup = back_up(server)
    server.run("token", "revoke", "eve")
    server.stop()
    with contextlib.closing(sqlite3.connect(server.files / "fleet.db")) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        (size,) = database.execute("PRAGMA page_size")
    with (server.files / "fleet.db").open("r+b") as file:
        file.seek((page[0] - 1) * size[0])
        file.write(b"\xff" * size[0])
    report = restore(server, backup, "--yes", "--keep-tokens").stdout
    assert "fleet.db is damaged" in report
    server.launch()
    if table == "tokens":
        assert "cannot know what has happened" in report
        assert listed(report, "are valid after") == ["eve"]
    else:
        assert "cannot know how many audit entries" in report
        assert status_with(server, eve) == 401


def test_a_restore_over_another_fleet_says_so(fleets, server):
    other = fleets().add_server()
    other.run("nodes", "declare", "theirs", "--gpus=1")
    report = restore(other, back_up(server), "--dry-run").stdout
    assert "another fleet" in report
    assert listed(report, "must join again") == ["theirs"]


def test_a_command_that_was_open_in_the_backup_gets_its_outcome_and_never_runs_again(fleet, server):
    setter = "nvmlDeviceSetPowerManagementLimit"
    node = fleet.add_node("gpu01")
    node.sim("fault", "hang", "--gpu=0", "--call", setter)
    change = ["set", "--node=gpu01", "--gpu=0", "--power-limit=300", "--timeout=80s"]
    caller = server.spawn([server.program, *change], stdout=subprocess.DEVNULL)
    until(lambda: node.calls().get(setter))
    backup = back_up(server)
    node.sim("clear")
    assert caller.wait(PATIENCE) == 0
    server.stop()
    elsewhere = new_host(fleet, "sqlite", server.port)
    for host, outcome in ((server, "done"), (elsewhere, "unknown")):
        restore(host, backup, "--yes")
        host.launch().await_state("gpu01", "up")
        assert host.audit("gpu01")[-1]["outcome"] == outcome
        host.stop()
    assert node.calls()[setter] == 1
