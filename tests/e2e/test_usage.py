"""`gpuward usage` and the filters of `job list`, on one node with no server."""

import contextlib
import csv
import datetime
import io
import shutil
import sqlite3
import time

import pytest
from clock import Clock
from harness import NOBODY, ROOT, needs_root, until
from schedulers import add_pod_process, claim_for_pod, run_slurm_job, slurm_hook

NODE = """
every_gpu: {name: NVIDIA H100 80GB HBM3, values: {power_watts: 100, utilization_ratio: 0}}
gpus:
  - uuid: GPU-11111111-2222-3333-4444-555555555555
    minor: 0
    values: {utilization_ratio: 0.5, power_watts: 300}
  - {minor: 1}
  - {minor: 2, name: NVIDIA L4}
"""
GRACE = ("grace", 1002)


def usage(node, by, *flags):
    """Returns the rows by their keys, and the total. The period allows for a test at midnight."""
    report = node.json("usage", "--by", by, *(flags or ["--since=yesterday"]))
    rows = {tuple(row[key] for key in by.split(",")): row for row in report["rows"]}
    return rows, report["total"]


def hours(value):
    """Reports round to milliseconds, and print millionths of an hour."""
    return pytest.approx(value, abs=2e-6)


def jobs(node, *flags):
    return node.json("job", "list", *flags)["jobs"]


def ids(node, *flags):
    return [job["id"] for job in jobs(node, *flags)]


def test_usage_by_owner_is_the_sum_of_the_jobs(node):
    node.start_lasting(NODE)
    run_slurm_job([node], "1", gpus="0,1")
    run_slurm_job([node], "2", gpus="2", user=GRACE, account="biology")
    node.run("job", "start", "only-measures")
    second, first = jobs(node)[1:]

    rows, total = usage(node, "user,account,model")
    ada, grace = (
        rows.pop(("ada", "physics", "NVIDIA H100 80GB HBM3")),
        rows.pop(("grace", "biology", "NVIDIA L4")),
    )
    assert rows == {}
    for row, job in ((ada, first), (grace, second)):
        assert row["gpu_hours"] == hours(job["gpu_hours"])
        assert row["idle_gpu_hours"] == hours(job["idle_gpu_hours"])
        assert row["energy_joules"] == pytest.approx(job["energy_joules"], abs=0.01)
    assert (ada["utilization_ratio"], grace["utilization_ratio"]) == (
        pytest.approx(0.25, abs=0.02),
        0,
    )
    assert total["gpu_hours"] == hours(first["gpu_hours"] + second["gpu_hours"])
    assert "free_gpu_hours" not in ada


def test_every_moment_and_every_joule_of_every_gpu_is_booked_once(node):
    node.start_lasting(NODE)
    node.run("job", "start", "clock")
    before = usage(node, "model")[1]
    run_slurm_job([node], "1")
    node.sim("add-process", "--gpu", "1", "--uid", "65534")
    node.sim("xid", "79", "--gpu", "2")
    until(lambda: usage(node, "model")[0]["NVIDIA L4",]["out_of_service_gpu_hours"] > 3 / 3600)
    rows, after = usage(node, "model")
    clock = node.json("job", "stop", "clock")

    def grown(*keys):
        return sum(after[key] - before[key] for key in keys)

    booked = grown(
        "gpu_hours", "free_gpu_hours", "out_of_service_gpu_hours", "unobserved_gpu_hours"
    )
    assert 0.7 * clock["gpu_hours"] < booked <= clock["gpu_hours"] + 1e-5
    assert rows["NVIDIA H100 80GB HBM3",]["out_of_service_gpu_hours"] == 0
    metered = node.json("stats", "--since=1h")["energy_joules"]
    assert 0.7 * metered < after["energy_joules"] + after["unused_energy_joules"] <= metered + 0.01
    assert usage(node, "user")[0]["nobody",]["gpu_hours"] > 2 / 3600


def test_two_jobs_on_one_gpu_share_its_time(node):
    node.start_lasting(NODE)
    slurm_hook(node, "prolog", "1")
    run_slurm_job([node], "2", user=GRACE, rounds=5)
    slurm_hook(node, "epilog", "1")
    inner, outer = jobs(node)
    rows, total = usage(node, "user")
    assert total["gpu_hours"] == hours(outer["gpu_hours"])
    assert rows["grace",]["gpu_hours"] == hours(inner["gpu_hours"] / 2)
    assert total["utilization_ratio"] == pytest.approx(0.5, abs=0.001)


def test_a_pod_that_holds_a_gpu_is_a_job(node):
    node.start_lasting(NODE)
    claim_for_pod(node)
    pid = add_pod_process(node, "web", "serve-0", gpu=1)
    until(lambda: len(jobs(node)) == 2)
    assert "no job" in node.run("job", "stop", "ml/train", status=1).stderr
    node.kill()
    node.restart()
    node.await_rounds(3)
    (node.runtime / "pod-claims").unlink()
    node.sim("remove-process", "--pid", pid)
    until(lambda: {job["state"] for job in jobs(node)} == {"stopped"})

    assert sorted(ids(node)) == ["ml/train", "web/serve-0"]
    (pod,) = jobs(node, "--namespace=ml")
    assert (pod["kind"], pod["uid"], pod["user"], len(pod["gpus"])) == ("pod", None, None, 1)
    assert pod["gaps"][0]["cause"] == "no_agent"
    rows, _ = usage(node, "namespace,user")
    assert rows["ml", None]["gpu_hours"] == hours(pod["gpu_hours"])
    assert set(rows) == {("ml", None), ("web", None)}
    assert "pod ml/train, stopped" in node.run("job", "show", "ml/train").stdout


def test_a_pod_that_ended_without_an_agent_is_not_charged_for_that_time(node):
    node.start_lasting(NODE)
    claim_for_pod(node)
    until(lambda: jobs(node))
    node.stop()
    stopped_at = time.time()
    (node.runtime / "pod-claims").unlink()
    node.restart()
    (pod,) = until(lambda: [job for job in jobs(node) if job["state"] == "interrupted"])
    assert datetime.datetime.fromisoformat(pod["end"]).timestamp() <= stopped_at
    assert usage(node, "model")[1]["unobserved_gpu_hours"] > 0


def test_a_job_of_pbs_pro_is_recorded_from_its_cgroup(node):
    node.start_lasting(NODE)
    node.sim("add-process", "--uid", "65534", "--cgroup", "/pbs_jobs.service/jobid/1234.head")
    (job,) = until(lambda: [job for job in jobs(node) if job["user"] == "nobody"])
    assert (job["kind"], job["id"], job["state"]) == ("pbs", "1234.head", "running")


def test_a_job_that_crosses_the_months_edge_is_divided(node):
    clock = Clock(node)
    node.env |= clock.env | {"TZ": "Pacific/Auckland"}
    midnight = datetime.datetime(2030, 4, 1, tzinfo=datetime.UTC).timestamp()
    clock.set_ahead(round(midnight - 3600 - time.time()))
    node.start_lasting(NODE)
    slurm_hook(node, "prolog", "1")
    step = round(midnight - 3 - time.time())
    clock.set_ahead(step)
    until(lambda: time.time() + step > midnight + 1)
    slurm_hook(node, "epilog", "1")

    (job,) = jobs(node)
    march, april = (usage(node, "user", "--month", month)[1] for month in ("2030-03", "2030-04"))
    after_midnight = datetime.datetime.fromisoformat(job["end"]).timestamp() - midnight
    assert april["gpu_hours"] == hours(after_midnight / 3600)
    assert march["gpu_hours"] + april["gpu_hours"] == hours(job["gpu_hours"])
    assert usage(node, "user", "--since=2030-03-01", "--until=2030-04-01")[1] == march
    assert list(usage(node, "day", "--since=2030-03-01")[0]) == [("2030-03-31",), ("2030-04-01",)]


def keep_only_what_release_1_stored(node):
    """The samples have no batch job, so the agent's jobs are moved into the sample of version 1."""
    file = node.dir / "state/simulated.db"
    with contextlib.closing(sqlite3.connect(file)) as database:
        stored = database.execute("SELECT * FROM jobs").fetchall()
    for part in file.parent.glob("simulated.db*"):
        part.unlink()
    shutil.copy(ROOT / "tests/samples/database-v1.db", file)
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute("DELETE FROM jobs")
        database.executemany("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", stored)


def test_the_jobs_of_an_earlier_release_are_booked_once(node):
    node.start_lasting(NODE)
    run_slurm_job([node], "1")
    slurm_hook(node, "prolog", "2", gpus="1,2")
    node.await_rounds(3)
    node.stop()
    keep_only_what_release_1_stored(node)
    node.restart()
    slurm_hook(node, "epilog", "2", gpus="1,2")
    expected = sum(job["gpu_hours"] for job in jobs(node))
    for _ in range(2):
        assert usage(node, "user")[1]["gpu_hours"] == hours(expected)
        node.kill()
        node.restart()


def test_costs_follow_the_prices_and_are_never_partial(node):
    node.config.write_text(
        "prices: {currency: EUR, gpu_hour: {nvidia: 1, h100: 9, NVIDIA H100: 3600}}"
    )
    node.start_lasting(NODE)
    run_slurm_job([node], "1", gpus="0,2")
    rows, total = usage(node, "model")
    seconds = jobs(node)[0]["seconds"]
    assert rows["NVIDIA H100 80GB HBM3",]["cost"] == pytest.approx(seconds, abs=0.002)
    assert total["cost"] == pytest.approx(seconds * (1 + 1 / 3600), abs=0.002)
    assert "COST EUR" in node.run("usage").stdout

    node.reload("prices: {gpu_hour: {H100: 0}, kilowatt_hour: 3.6e6}")
    rows, total = usage(node, "model")
    h100 = rows["NVIDIA H100 80GB HBM3",]
    assert h100["cost"] == pytest.approx(h100["energy_joules"])
    assert rows["NVIDIA L4",]["cost"] is total["cost"] is None
    assert "a model has no price" in node.run("usage", "--since=yesterday").stdout


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ("{gpu_hour: '2,50'}", "is not a price"),
        ("{gpu_hour: -1}", "is not a price"),
        ("{gpu_hour: {'*H100*': 2}}", "without a *"),
        ("{gpu_hour: {H100: 2, h100: 3}}", "already has a price"),
        ("{kwh: 0.3}", "kilowatt_hour"),
    ],
)
def test_a_wrong_price_is_refused(node, prices, message):
    node.config.write_text(f"prices: {prices}")
    assert message in node.run("config", "check", status=2).stderr


def test_csv_has_the_keys_then_the_figures_and_no_formula(node):
    node.start_lasting(NODE)
    run_slurm_job([node], "1", account='=cmd|"x";+1', SLURM_JOB_NAME="@SUM(A1)")
    text = node.run("usage", "--by=account,model", "--since=yesterday", "--csv").stdout
    heading, row = csv.reader(io.StringIO(text))
    figures = (
        "gpu_hours idle_gpu_hours utilization_ratio sm_active_ratio energy_joules coverage_ratio"
    )
    assert heading == ["account", "model", *figures.split()]
    assert row[0] == "'=cmd|\"x\";'+1"
    assert float(row[2]) == hours(jobs(node)[0]["gpu_hours"])
    (job,) = csv.DictReader(io.StringIO(node.run("job", "list", "--csv").stdout))
    assert (job["name"], job["account"], job["nodes"]) == ("'@SUM(A1)", row[0], "gpu01")


def test_the_list_of_jobs_is_filtered_ranked_and_paged(node):
    node.start_lasting(NODE)
    slurm_hook(node, "prolog", "1", gpus="1,2")
    run_slurm_job([node], "2", gpus="0", user=GRACE)
    run_slurm_job([node], "3", gpus="1", account="biology")
    slurm_hook(node, "epilog", "1")

    assert ids(node) == ["3", "2", "1"]
    assert ids(node, "--sort=waste") == ["1", "3", "2"]
    assert ids(node, "--sort=waste", "--limit=2", "--page=2") == ["2"]
    assert [ids(node, "--limit=1", f"--page={page}") for page in (1, 2, 4)] == [["3"], ["2"], []]
    assert ids(node, "--user=grace") == ids(node, "--user=1002") == ["2"]
    assert ids(node, "--account=physics", "--user=ada") == ["1"]
    assert ids(node, "--until", jobs(node)[1]["end"]) == ["2", "1"]
    timeline = node.json("job", "show", "2")["gpus"][0]["timeline"]
    assert (timeline["step_seconds"], timeline["utilization_ratio"][0]) == (15, 0.5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--by=owner", "is not one of user, account"),
        ("--by=user,user", "is given twice"),
        ("--by=user,", "empty item"),
        ("--month=2026-13", "is not a month"),
        ("--month=2026-12-01", "is not a month"),
        ("--month=2026-12 --since=1d", "excludes"),
        ("--since=today --until=yesterday", "is not before the end"),
        ("--since=soon", "is not a time"),
        ("--csv --json", "excludes"),
    ],
)
def test_a_wrong_question_is_refused(node, flags, message):
    node.start_lasting("gpus: [{}]")
    assert message in node.run("usage", *flags.split(), status=2).stderr


@needs_root
def test_under_privacy_own_a_user_sees_only_their_own_use(node):
    node.let_anybody_run()
    node.config.write_text("privacy: own")
    node.start_lasting(NODE)
    run_slurm_job([node], "1")
    run_slurm_job([node], "2", user=("nobody", NOBODY["user"]), account="own")
    report = node.json("usage", "--by=user,account", "--since=yesterday", **NOBODY)
    assert [(row["user"], row["account"]) for row in report["rows"]] == [("nobody", "own")]
    assert report["only_own"]
    assert report["total"]["gpu_hours"] == report["rows"][0]["gpu_hours"]
    assert node.get("/v1/usage").status == 403
