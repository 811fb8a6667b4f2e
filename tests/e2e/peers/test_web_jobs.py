"""Jobs and usage on the pages and in the reports, in Chromium. The tests share one fleet."""

import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from fleet import Fleet
from harness import until
from peers.browser import MARKUP
from schedulers import run_slurm_job, slurm_hook
from selenium.webdriver import Keys

NODE = """
every_gpu:
  name: NVIDIA H100 80GB HBM3
  values: {power_watts: 200, utilization_ratio: 0, memory_total_bytes: 80GiB}
gpus: [{minor: 0, values: {utilization_ratio: 0.9, memory_used_bytes: %dGiB}}, {minor: 1}]
"""
FORMULA = "=1+1"
MEMORY = "[data-chart=memory_used_bytes]"
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
PAGE_SIZE = 50
HISTORY_REQUESTS = "performance.getEntriesByType('resource').filter(e => /history/.test(e.name))"


def add_process(node, job, *flags):
    process = node.spawn(["sleep", "600"])
    cgroup = f"/slurm/uid_1001/job_{job}/step_0"
    node.sim("add-process", "--gpu=0", "--pid", str(process.pid), "--cgroup", cgroup, *flags)
    return process.pid


def run_troubled_job(node):
    """Job 50 shares GPU 0, never uses GPU 1, outlasts its agent and leaves a process behind."""
    node.reload("version: 1\njobs: {diagnose_after: 5s}\n")
    slurm_hook(node, "prolog", "50", gpus="0,1")
    leftover = add_process(node, "50")
    slurm_hook(node, "prolog", "51", account="guests")
    add_process(node, "51")
    node.await_rounds(3)
    node.stop()
    node.restart()
    until(lambda: node.json("job", "show", "50")["diagnoses"])
    for job in ("51", "50"):
        slurm_hook(node, "epilog", job)
    return leftover


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Fleet()) as fleet:
        server = fleet.add_server()
        nodes = [
            fleet.add_node(f"gpu0{n}", NODE % (10 * n), listen="127.0.0.1:0") for n in (1, 2, 3, 4)
        ]
        first, second, third, troubled = nodes

        def run_by_hand(number):
            for verb in ("start", "stop"):
                third.run("job", verb, f"small-{number}")

        with ThreadPoolExecutor(6) as pool:
            leftover = pool.submit(run_troubled_job, troubled)
            list(pool.map(run_by_hand, range(PAGE_SIZE + 1)))
        run_slurm_job([first, second], "42", gpus="0,1")
        run_slurm_job([first, second], "42", gpus="0,1", SLURM_JOB_RESTART_COUNT="1")
        run_slurm_job([second], "43", user=("grace", 1002), account=FORMULA, SLURM_JOB_NAME=MARKUP)
        run_slurm_job([second, third], "44")

        def stopped_parts():
            jobs = server.json("job", "list", "--node=all", "--limit=100")["jobs"]
            return sum(len(job["nodes"]) for job in jobs if job["state"] == "stopped")

        until(lambda: stopped_parts() == PAGE_SIZE + 1 + 9)
        third.stop()
        server.await_state("gpu03", "down")
        yield SimpleNamespace(
            server=server,
            first=first,
            troubled=troubled,
            leftover=leftover.result(),
            viewer=server.token("viewer"),
        )


def visit(browser, site, address, token=None):
    browser.open(f"https://127.0.0.1:{site.server.port}/#/{address}")
    signed_in = "sessionStorage.setItem('token', arguments[0])"
    browser.evaluate(signed_in, token or site.server.admin_token())
    browser.driver.refresh()


def column(browser, table, number=1):
    return browser.texts(f"[aria-label='{table}'] tbody td:nth-child({number})")


def words(text):
    return " ".join(text.split())


def download(browser, folder, name):
    behaviour = {"behavior": "allow", "downloadPath": str(folder)}
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
    browser.click("Download CSV")
    return until(lambda: (folder / name).exists() and (folder / name).read_bytes()).decode()


def test_the_list_of_jobs_is_the_commands_list_with_its_filters_and_pages(site, browser, tmp_path):
    def listed(*flags):
        jobs = site.server.json("job", "list", "--node=all", f"--limit={PAGE_SIZE}", *flags)["jobs"]
        return [job["id"] for job in jobs]

    visit(browser, site, "jobs")
    until(lambda: column(browser, "Jobs") == listed())
    browser.sees("The latest records of gpu03 are missing")
    browser.sees(MARKUP, "td")
    browser.assert_markup_was_text()
    assert "simulated" in browser.texts("h1")[0]
    browser.click("Next page")
    until(lambda: column(browser, "Jobs") == listed("--page=2"))
    assert browser.driver.current_url.endswith("#/jobs?page=2")

    browser.find("[name=user]").send_keys("grace", Keys.ENTER)
    until(lambda: column(browser, "Jobs") == ["43"])
    assert browser.driver.current_url.endswith("#/jobs?user=grace")
    printed = site.server.run("job", "list", "--node=all", "--user=grace", "--csv").stdout
    assert download(browser, tmp_path, "jobs.csv") == printed

    visit(browser, site, "jobs?account=physics&sort=waste&since=1h")
    until(lambda: column(browser, "Jobs") == listed("--account=physics", "--sort=waste"))


def test_an_address_that_is_wrong_says_why(site, browser):
    visit(browser, site, "jobs?user=nobody")
    browser.sees("No job matches", ".empty")
    for address, message in (
        ("jobs?node=gpu9", 'There is no node "gpu9"'),
        ("jobs?since=soon", '"soon"'),
        ("jobs?page=0", "must be a number"),
        ("jobs/7", 'There is no job "7"'),
        ("jobs?usr=ada", '"usr" is not a parameter'),
        ("jobs/42?rnu=1", '"rnu" is not a parameter'),
        ("usage?bye=node", '"bye" is not a parameter'),
        ("nodes/gpu01/events?sinse=1h", '"sinse" is not a parameter'),
        ("nodes/gpu01/tests?limit=x", '"x" is not a number'),
        ("job", "There is no view at #/job"),
        ("%zz", "There is no view at #/%zz"),
        ("usage/ada", "There is no view at #/usage/ada"),
        ("nodes/gpu01/event", "There is no view at #/nodes/gpu01/event"),
        ("usage?by=colour", '"colour" is not one of'),
        ("usage?chart=constructor", "must be idle, energy or cost"),
    ):
        browser.evaluate("location.hash = arguments[0]", f"#/{address}")
        browser.sees(message, ".empty")


def test_a_job_has_one_timeline_for_all_its_nodes_and_opens_at_its_last_run(site, browser):
    visit(browser, site, "jobs/42")
    browser.sees("Job 42, run 2", "h2")
    gpus = [f"gpu0{node} GPU {index}" for node in (1, 2) for index in (0, 1)]
    until(lambda: browser.texts("[data-gpu]") == gpus)
    browser.sees("peak 20 GiB · gpu02 GPU 0", MEMORY)
    assert browser.evaluate(f"{HISTORY_REQUESTS}.map(e => e.responseStatus)") == [200, 200]
    browser.click("gpu01 GPU 0")
    browser.sees("peak 10 GiB · gpu01 GPU 0", MEMORY)
    browser.sees(site.server.json("job", "show", "42", "--node=all")["diagnosis_note"])

    browser.click("1 more with this ID")
    until(lambda: column(browser, "Jobs", 2) == ["2", "1"])
    browser.find("tr:last-child td a").click()
    browser.sees("Run 1", ".job-facts")

    browser.open(f"http://127.0.0.1:{site.first.port}/#/jobs/42")
    browser.sees("Job 42, run 2", "h2")
    browser.click("Run 1")
    until(lambda: "Job 42" in browser.texts("h2"))
    browser.click("Last run")
    browser.sees("Job 42, run 2", "h2")


def test_a_node_that_cannot_be_asked_is_named_and_drawn_from_the_jobs_record(site, browser):
    visit(browser, site, "jobs/44")
    assert "gpu03 is down" in browser.sees("gpu03 could not be asked", ".finding")
    assert "gpu02 could not" not in browser.texts("main")[0]
    browser.sees("peak 30 GiB · gpu03 GPU 0", MEMORY)


def test_the_pages_and_the_report_state_all_that_job_show_states(site, browser):
    node = site.troubled
    browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})

    def states_all(asked, *flags):
        job = asked.json("job", "show", "50", *flags)
        printed = words(asked.run("job", "show", "50", *flags).stdout)
        sentences = [*job["notes"], *job["warnings"], *(each["text"] for each in job["diagnoses"])]
        browser.sees("Job 50", "h2")
        shown = words(browser.texts("main")[0])
        for piece in (words(piece) for text in sentences for piece in TIME.split(text)):
            assert piece in printed
            assert piece.replace("`", "") in shown
        for text in ("was shared for", f"Leftover: PID {site.leftover}", "Unused GPU from"):
            assert text in shown
        assert re.search(r"gap from [^+]*GMT\+9 to [^+]*GMT\+9, because no agent was", shown)
        assert re.search(r"Account physics Partition gpu Cluster alpha Period [^+]*GMT\+9", shown)

    browser.open(f"http://127.0.0.1:{node.port}/#/jobs")
    browser.sees("Unused GPU", "tr:has([href*='jobs/50/'])")
    browser.click("50")
    states_all(node)
    browser.open(node.write("job.html", node.run("job", "show", "50", "--html").stdout).as_uri())
    states_all(node)
    visit(browser, site, "jobs/50")
    states_all(site.server, "--node=all")


def test_the_report_of_a_run_has_its_notes_and_its_time_zone(site, browser):
    node, zone = site.troubled, {"timezoneId": "Asia/Tokyo"}
    browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", zone)
    report = node.dir / "run.html"
    work = f"{node.program} sim add-process --gpu 0 --pid $$ && sleep 2"
    done = node.run(
        "run", "--json", "--output=-", "--html", report, "--", "sh", "-c", f"({work}) >&2"
    )
    browser.open(report.as_uri())
    assert "GMT+9" in browser.sees("Exited with status 0", ".job-facts")
    browser.sees(next(note for note in json.loads(done.stdout)["notes"] if "was shared" in note))


def test_usage_has_the_commands_rows_its_csv_and_the_most_wasteful_jobs(site, browser, tmp_path):
    flags = ["--node=gpu[01-02]", "--since=yesterday", "--by=account"]
    rows = site.server.json("usage", *flags)["rows"]
    visit(browser, site, "usage?by=account&since=yesterday&node=gpu[01-02]")
    until(lambda: column(browser, "Usage") == [row["account"] for row in rows])
    for shown, row in zip(column(browser, "Usage", 2), rows, strict=True):
        assert float(shown) == pytest.approx(row["gpu_hours"], abs=6e-5)
    assert browser.texts("figure .legend > span") == ["physics", FORMULA]
    days = browser.evaluate("[...document.querySelectorAll('.usage-day')].map(e => e.title)")
    assert any("physics 0.0" in day for day in days)
    browser.sees("GPU-hours were free")
    wasteful = site.server.json("job", "list", flags[0], "--sort=waste")["jobs"]
    wanted = [job["id"] for job in wasteful if job["idle_gpu_hours"]]
    assert until(lambda: column(browser, "Most wasteful jobs")) == wanted

    saved = download(browser, tmp_path, "usage.csv")
    assert saved == site.server.run("usage", *flags, "--csv").stdout
    assert f"\n'{FORMULA}," in saved

    browser.click(FORMULA)
    until(lambda: column(browser, "Jobs") == ["43"])


def test_a_viewer_sees_jobs_and_usage_without_their_users(site, browser):
    visit(browser, site, "usage?since=yesterday", site.viewer)
    browser.sees("By account and namespace", "h2")
    for address, text in (
        ("jobs/43", "Job 43"),
        ("jobs?id=43", "Download CSV"),
        ("usage?by=user", "need the role operator"),
    ):
        browser.evaluate("location.hash = arguments[0]", f"#/{address}")
        shown = browser.sees(text, "main")
        assert "grace" not in shown
        assert MARKUP not in shown
    assert "grace" not in site.server.request("GET", "/v1/jobs.csv", site.viewer).text
    assert site.server.request("GET", "/v1/usage.csv", site.viewer, by="user").status == 403


def test_a_node_opened_through_the_server_has_its_history_jobs_and_processes(site, browser):
    node, server = site.troubled, site.server
    job = site.first.json("job", "show", "42")
    query = {
        "since": job["start"],
        "until": job["end"],
        "metric": "power_watts",
        "resolution": "full",
    }
    own = site.first.api("/v1/history?" + "&".join(f"{k}={v}" for k, v in query.items()))
    relayed = server.request("GET", "/v1/nodes/gpu01/history", site.viewer, **query).json
    assert own["gpus"][0]["points"]
    assert relayed | {"time": None} == own | {"time": None}
    assert server.request("GET", "/v1/nodes/gpu01/history", metric="colour").status == 400

    user = node.gpus()[0]["processes"][0]["user"]
    visit(browser, site, "nodes/gpu04", site.viewer)
    browser.sees("GiB · GPU 0", MEMORY)
    assert user not in browser.sees("slurm 50", "[aria-label=Processes] tr")
    visit(browser, site, "nodes/gpu04")
    shown = browser.sees("slurm 50", "[aria-label=Processes] tr")
    assert user in shown
    assert "sleep" not in shown
    node.reload("fleet: {send_processes: false}")
    browser.sees("does not send its processes", ".empty")

    browser.click("Jobs")
    until(lambda: column(browser, "Jobs") == ["51", "50"])
    browser.click("50")
    browser.sees("GiB · gpu04 GPU 0", MEMORY)
    assert browser.driver.current_url.endswith("#/nodes/gpu04/jobs/50?run=1")


def test_the_timeline_of_a_running_job_has_the_nodes_latest_readings(site, browser):
    slurm_hook(site.first, "prolog", "60", gpus="1")
    site.first.sim("set", "--gpu=1", "memory_used_bytes=70GiB")
    site.first.await_rounds(3)
    until(lambda: site.server.request("GET", "/v1/job", id=60).status == 200)
    visit(browser, site, "jobs/60")
    browser.sees("running", ".job-facts")
    browser.sees("peak 70 GiB · gpu01 GPU 1", MEMORY)
    browser.click("Zoom in")
    until(lambda: browser.evaluate(f"{HISTORY_REQUESTS}.length") > 1)
    slurm_hook(site.first, "epilog", "60")


def test_a_job_on_many_nodes_is_drawn_from_its_record_without_asking_them(site, browser):
    """The page gets the record of job 43, repeated for 256 nodes."""
    job = site.server.request("GET", "/v1/job", id=43).json
    nodes = [f"n{number}" for number in range(256)]
    for key in ("parts", "gpus"):
        job[key] = [each | {"node": node} for node in nodes for each in job[key]]
    visit(browser, site, "jobs?id=43")
    browser.sees("grace", "td")
    browser.evaluate(
        "void (window.fetch = async () => Response.json(arguments[0]))", job | {"nodes": nodes}
    )
    browser.click("43")
    browser.sees("more than 16 nodes is not fetched")
    browser.sees("peak 20 GiB", MEMORY)
    assert len(browser.texts("[data-gpu]")) == len(nodes)
