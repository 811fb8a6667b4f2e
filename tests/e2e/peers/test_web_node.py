"""A node's views, on the agent's page and through the server, and the reports, in Chromium."""

import gzip
import http.server
import json
import re
import signal
import threading

import pytest
from harness import until
from peers.browser import MARKUP
from selenium.webdriver import Keys
from test_repair import repair_at

STEADY = """
every_gpu:
  name: Test card
  values:
    memory_total_bytes: 80GiB
    utilization_ratio: 0.37
    power_watts: 200
    power_limit_watts: 400
    temperature_celsius: 55
gpus:
  - {processes: [{name: "<img src=x>", memory: 8GiB}]}
  - {values: {power_watts: not_permitted}}
"""
MEMORY = "[data-chart=memory_used_bytes]"
BLUE = "42,116,214"


@pytest.fixture
def page(node, browser):
    def visit(scenario=STEADY, path=""):
        node.start_lasting(scenario) if "\n" in scenario else node.start_ready(scenario)
        browser.open(f"http://127.0.0.1:{node.port}/{path}")
        return browser

    return visit


def open_through(server, browser, path):
    browser.open(f"https://127.0.0.1:{server.port}/#/{path}")
    browser.find("#token").send_keys(server.token("viewer"), Keys.ENTER)


def as_shown(sentence):
    """The page capitalises a sentence of the API, and sets its commands without backticks."""
    return sentence[1:].replace("`", "")


def spike(node, size="70GiB"):
    for each in (size, "8GiB"):
        node.sim("set", "--gpu", "0", f"memory_used_bytes={each}")
        node.await_rounds(3)


def test_cards_show_values_and_say_why_one_is_missing(node, page):
    browser = page()
    first = browser.sees("GPU 0", ".card")
    assert all(text in first for text in ("Test card", "37%", "8 GiB / 80 GiB", "200 W / 400 W"))
    assert "Power\nnot permitted" in browser.sees("GPU 1", ".card")
    assert len(browser.texts(".bar.absent")) == 1
    assert browser.texts("h1") == ["gpu01simulated"]
    assert "\t8 GiB\t" in browser.sees("<img src=x>", "tr")
    browser.assert_markup_was_text()

    browser.hover(".card [data-metric=utilization_ratio]")
    browser.sees(node.json("explain", "utilization_ratio")["metrics"][0]["meaning"], "#meaning")
    node.sim("set", "utilization_ratio=0.81")
    browser.sees("81%", ".card")


def test_every_vendor_fits_a_phone_and_the_dark(page):
    browser = page("mixed")
    browser.sees("tile 1", ".card")
    browser.sees("Hot spot", ".card")
    until(lambda: browser.texts("figure"))
    browser.resize(360, 740)
    until(lambda: browser.evaluate("document.documentElement.scrollWidth") <= 360)
    browser.click("Light or dark")
    background = browser.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50
    browser.click("Light or dark")
    browser.click("Topology")
    browser.sees("GPU 5", "th")


def test_history_has_its_peak_and_zooms(node, page):
    browser = page()
    spike(node)
    browser.sees("peak 70 GiB · GPU 0", MEMORY)
    assert browser.colours(f"{MEMORY} canvas")[BLUE] > 10
    browser.click("GPU 1")
    browser.sees("peak 0 B · GPU 1", MEMORY)
    browser.click("GPU 1")

    browser.drag_across(f"{MEMORY} .u-over")  # Before the agent started.
    browser.sees("No readings in this span")
    assert browser.texts("[aria-pressed=true]") == []
    browser.click("24 h")
    browser.sees("by the minute")
    browser.sees("peak 70 GiB", MEMORY)


def test_the_keyboard_keeps_its_place_while_values_change(node, page):
    browser = page()
    browser.sees("GPU 0", ".card")

    def tab_to(selector):
        until(lambda: browser.press(Keys.TAB) or browser.texts(f"{selector}:focus"))

    tab_to("[data-metric=power_watts]")
    browser.sees("power_watts", "#meaning")
    browser.press(Keys.ESCAPE)
    assert browser.texts("#meaning") == []
    tab_to("summary")
    browser.press(Keys.ENTER)
    node.sim("set", "temperature_celsius=61")
    browser.sees("61 °C", "details[open]")
    assert browser.texts("summary:focus")


def test_a_gpu_fails_and_then_the_agent_ends_while_the_page_is_open(node, page):
    browser = page()
    browser.sees("37%", ".card")
    node.sim("fault", "lost", "--gpu", "1")
    failed = browser.sees("lost", ".card.bad")
    assert "37%" not in failed
    assert node.gpus()[1]["reasons"][0]["action"][1:] in failed
    browser.click("Events")
    browser.sees("GPU 1\tlost", "tr")

    node.env["GPUWARD_LISTEN"] = f"127.0.0.1:{node.port}"
    node.stop()
    alarm = browser.sees("The agent does not answer, and last did at", "[role=alert]")
    assert "Check that gpuward agent is running" in alarm
    assert browser.texts("main.stale")
    browser.click("GPUs")
    browser.sees("37%", "main.stale .card")
    browser.sees("The data on this page is from", "[role=alert]")
    node.restart()
    until(lambda: not browser.texts("main.stale, .alarm"))


def test_a_job_full_of_markup_is_text_on_the_page_and_in_its_report(node, page):
    browser = page(path="#/jobs")
    browser.sees("No jobs yet")
    node.run("job", "start", f"a/{MARKUP}", "--name", MARKUP, "--gpu", "0")
    spike(node)
    job = node.json("job", "stop", f"a/{MARKUP}")
    browser.sees(f"{MARKUP}\troot\tstopped" if job["uid"] == 0 else MARKUP, "tr")
    browser.find("td a").click()

    def shows_the_job():
        browser.sees(f"Job a/{MARKUP}", "h2")
        browser.sees("70 GiB", ".tile")
        browser.sees("peak 70 GiB", MEMORY)
        assert browser.colours(f"{MEMORY} canvas")[BLUE] > 100
        assert "simulated" in browser.texts("h1")[0]
        browser.assert_markup_was_text()
        assert browser.complaints() == []

    shows_the_job()
    report = node.write("job.html", node.run("job", "show", job["id"], "--html").stdout)
    node.stop()
    browser.open(report.as_uri())
    shows_the_job()


def test_an_old_short_job_is_drawn_without_the_peak_that_came_before_it(node, browser):
    node.start_lasting(STEADY)
    spike(node)
    node.run("job", "start", "a", "--gpu", "0")
    for code in [13] * 10 + [31] * 10 + [43]:
        node.sim("xid", str(code), "--gpu", "0", "--only=log")
    until(lambda: len(node.events()) == 21)
    peak = node.json("job", "stop", "a")["gpus"][0]["metrics"]["memory_used_bytes"]["max"]
    assert peak < 70 << 30
    node.stop()
    node.restart()  # Now history has the job's time only as whole minutes.
    report = node.write("job.html", node.run("job", "show", "a", "--html").stdout)
    for address in (f"http://127.0.0.1:{node.port}/#/jobs/a/1", report.as_uri()):
        browser.open(address)
        browser.sees(f"peak {int(peak) >> 30} GiB", MEMORY)
        browser.sees("The worst 20 of 21 faults", "h2")


def test_a_job_on_instances_has_its_own_figures_and_its_plots_grow(node, page):
    browser = page("h100-mig", "#/jobs")
    first = node.gpus()[0]["partitions"][0]["uuid"]
    node.sim("set", "load=0.5")
    node.await_rounds(3)
    node.run("job", "start", "whole")
    node.run("job", "start", "part", "--gpu", first)
    node.await_rounds(3)
    mean = node.json("job", "stop", "whole")["gpus"][0]["metrics"]["utilization_ratio"]["mean"]
    browser.sees(f"\t{round(100 * mean)}%\t", "tr:has([href*=whole])")
    browser.click("part")
    browser.sees("peak 11 GiB", MEMORY)
    span = browser.texts(".span")
    until(lambda: browser.texts(".span") != span)

    node.run("job", "stop", "part")
    node.sim("remove-process")
    node.sim("remove-mig", "0")
    node.gpu_when(0, lambda gpu: len(gpu["partitions"]) == 3)
    browser.open(node.write("r.html", node.run("job", "show", "part", "--html").stdout).as_uri())
    browser.sees("peak 11 GiB", MEMORY)


def test_run_writes_a_report_with_no_agent_of_its_own(node, browser):
    report = node.dir / "run.html"
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(STEADY))
    work = f"{node.program} sim add-process --gpu 1 --pid $$ --memory 5GiB && sleep 3; exit 3"
    done = node.run("run", "--html", report, "--", "sh", "-c", work, MARKUP, status=3)
    assert "5.0 GiB" in done.stderr
    browser.open(report.as_uri())
    browser.sees(MARKUP, "h2")
    browser.sees("Exited with status 3")
    browser.sees("peak 5 GiB · GPU 1", MEMORY)
    browser.hover("th [data-metric=memory_used_bytes]")
    browser.sees("memory_used_bytes", "#meaning")
    browser.assert_markup_was_text()
    assert browser.evaluate("performance.getEntriesByType('resource')") == []
    assert "cannot write" in node.run("run", "--html", node.dir / "no/x", "true", status=125).stderr


def test_diag_writes_a_report_with_its_problems_and_every_test(node, browser):
    report = node.dir / "diag.html"
    node.start_lasting(json.dumps({"every_gpu": {"name": MARKUP}, "gpus": [{}, {}]}))
    node.sim("fault", "bad-memory", "--gpu", "1")
    node.run("diag", "--only", "memory,memory_bandwidth", "--html", report, status=2)
    browser.open(report.as_uri())
    browser.sees("1 fail, 1 pass", ".tile")
    assert "What to do" in browser.sees("GPU 1: fail in memory", ".finding")
    assert "GB/s" in browser.sees(MARKUP, "[aria-label=Devices] tr")
    browser.sees("at least", "[aria-label='Tests of GPU 0'] tr")
    browser.sees(f"Serial {node.gpus()[0]['attributes']['serial']}")
    assert "simulated" in browser.texts("h1")[0]
    browser.assert_markup_was_text()
    assert browser.evaluate("performance.getEntriesByType('resource')") == []


def test_a_node_with_no_gpu_says_what_to_do(node, browser):
    node.start(None)
    browser.open(f"http://127.0.0.1:{node.port}/")
    browser.sees("gpuward doctor", ".empty")


def test_the_page_is_small_and_its_policy_stops_other_scripts(node, page):
    browser = page()
    response = node.get("/", Accept_Encoding="gzip")
    assert len(response.body) <= 150_000
    assert gzip.decompress(response.body) == node.get("/").body
    assert "unsafe" not in response.headers["Content-Security-Policy"]
    browser.sees("GPU 0")
    attempt = "(() => { try { document.body.innerHTML = '<p>'; } catch (e) { return e.name; } })()"
    assert browser.evaluate(attempt) == "TypeError"
    assert browser.complaints()


def test_no_other_site_can_read_the_agent(node, page):
    browser = page()

    class Site(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'<html><iframe src="http://127.0.0.1:{node.port}/">'.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser.open(f"http://other.test:{site.server_port}/")
        fetch = "fetch(arguments[0], {mode: arguments[1]}).then(() => 'got', () => 'refused')"
        assert browser.evaluate(fetch, "/", "cors") == "got"
        for mode in ("cors", "no-cors"):
            assert (
                browser.evaluate(fetch, f"http://127.0.0.1:{node.port}/v1/gpus", mode) == "refused"
            )
        browser.driver.switch_to.frame(0)
        assert browser.texts("header") == []
        site.shutdown()
    # A name of its own that it has pointed at the loopback address.
    browser.open(f"http://other.test:{node.port}/v1/gpus")
    assert "Test card" not in browser.sees("foreign_host")


def test_a_lost_card_keeps_its_own_name_and_is_not_cleared(fleet, browser):
    server = fleet.add_server()
    node = fleet.add_node("gpu01", STEADY, listen="127.0.0.1:0")
    lost, other = (gpu["uuid"] for gpu in node.gpus())
    node.sim("xid", "48", "--gpu", "1")
    until(lambda: node.codes(1) == ["xid_48"])
    node.run("health", "clear", "--gpu", "1")
    node.sim("xid", "79", "--gpu", "0")
    node.gpus_when_health_is("failed", "ok")
    node.sim("fault", "vanish", "--gpu", "0")
    until(lambda: [(g["uuid"], g["index"]) for g in node.gpus()] == [(other, 0), (lost, None)])
    assert [event["uuid"] for event in node.events() if event["kind"] == "cleared"] == [other]
    assert f"{lost}  failed  Xid 79" in " ".join(node.run("events").stdout.splitlines())

    def shows_the_events():
        assert lost in browser.sees("Xid 79", "tr")
        cleared = browser.sees("has cleared it", "tr")
        assert "GPU 0" in cleared
        assert [row for row in browser.texts("tr") if "cleared" in row] == [cleared]
        browser.click(lost)
        assert lost in browser.sees("no longer lists the GPU", ".card[aria-current]")
        return cleared

    browser.open(f"http://127.0.0.1:{node.port}/#/events")
    shows_the_events()
    open_through(server, browser, "nodes/gpu01/events")
    browser.find(f"td a[href='#/cards/{lost}?node=gpu01']")
    assert "an operator has cleared it" in shows_the_events()

    until(lambda: "Xid 79" in server.run("card", lost).stdout)
    node.stop()
    server.await_state("gpu01", "down")
    browser.click("Events")
    browser.sees("gpu01 cannot be reached")
    assert lost in browser.sees("Xid 79", "tr")
    browser.sees("an operator has cleared it", "tr")


def test_a_drained_node_says_so_while_it_is_up_silent_and_down(fleet, browser):
    server = fleet.add_server(interval="60s")
    node = fleet.add_node("gpu01", STEADY, listen="127.0.0.1:0")
    server.run("nodes", "drain", "gpu01", "--reason", MARKUP)
    drain = until(lambda: node.api()["drain"])
    assert MARKUP in drain["message"]
    assert "gpuward nodes resume gpu01" in drain["action"]
    assert [gpu["allocation"] for gpu in node.gpus()] == ["shared", "unallocated"]

    def prints(text, *command, by=server, status=0):
        done = by.run(*command, status=status)
        assert text in " ".join((done.stdout + done.stderr).split())

    def shows_the_drain():
        assert as_shown(drain["action"]) in browser.sees(as_shown(drain["message"]), ".drain")
        browser.assert_markup_was_text()

    def shows_it_on_each_view():
        browser.sees("drained", ".card .state")
        assert browser.texts(".card .state") == ["shared", "drained"]
        shows_the_drain()
        browser.click("Events")
        browser.sees("No events")
        shows_the_drain()
        browser.click("GPUs")

    prints(drain["message"], "list", by=node)
    prints(drain["action"], "health", by=node)
    prints("ok drained", "list", "--node=gpu01")
    browser.open(f"http://127.0.0.1:{node.port}/")
    shows_it_on_each_view()
    open_through(server, browser, "nodes/gpu01")
    shows_it_on_each_view()

    node.agent.send_signal(signal.SIGSTOP)
    browser.sees("gpu01 does not answer, and has sent nothing for", ".absence")
    browser.sees("Test card", "[aria-label='Last known GPUs'] tr")
    assert "The server does not answer" not in browser.texts("body")[0]
    prints("gpu01 does not answer", "list", "--node=gpu01", status=1)
    node.agent.send_signal(signal.SIGCONT)
    browser.sees("37%", ".card")

    node.stop()
    down = server.await_state("gpu01", "down")
    assert down["drain"] == drain
    absence = browser.sees("gpu01 is down: its agent was stopped", ".absence")
    assert "Since" in absence
    assert as_shown(down["action"]) in absence
    until(lambda: len(browser.texts("[aria-label='Last known GPUs'] tbody tr")) == 2)
    shows_the_drain()
    prints(down["action"], "nodes")
    prints(drain["action"], "nodes")
    prints(down["action"], "list", "--node=gpu01", status=1)
    server.run("nodes", "resume", "gpu01")
    until(lambda: not browser.texts(".drain"))

    server.run("nodes", "declare", "gpu02", "--gpus=2")
    browser.open(f"https://127.0.0.1:{server.port}/#/nodes/gpu02")
    browser.sees("Run gpuward join on the node", ".absence")
    browser.sees("never reported its GPUs")
    browser.open(f"https://127.0.0.1:{server.port}/#/nodes/gpu03")
    browser.sees("There is no node")


def test_a_card_without_its_own_uuid_has_its_life_and_a_node_keeps_its_name(fleet, browser):
    server = fleet.add_server()
    nodes = [fleet.add_node(name, "gpus: [{kernel_driver: amdgpu}]") for name in ("ash", "oak")]
    (uuid,) = {node.json()["gpus"][0]["uuid"] for node in nodes}
    until(lambda: "more than one card" in server.run("card", uuid, status=None).stderr)
    nodes[1].run("job", "start", "7", "--gpu=0")
    until(lambda: server.json("job", "list", "--node=oak")["jobs"])
    open_through(server, browser, "nodes/oak")
    browser.click("Card's life")
    browser.sees("oak", "[aria-label='Where it has been'] tr")

    nodes[1].stop()
    server.await_state("oak", "down")
    browser.click("oak")
    browser.sees("oak is down", ".absence")
    browser.sees("in its last report", "h2")
    assert browser.texts("main")[0].lower().count("is down") == 1
    browser.evaluate("location.hash = '#/jobs/7'")
    problem = browser.sees("could not be asked", ".finding")
    assert ". oak is down" in problem
    assert "`" not in problem


def test_a_card_shows_a_fans_rpm_idle_times_and_a_repair(node, page):
    browser = page("""
gpus:
  - {values: {utilization_ratio: 0, throttle_mask: 32}}
  - {values: {utilization_ratio: 0.9}, processes: [{name: worker}]}
  - {kernel_driver: amdgpu, values: {fan_speed_ratio: not_supported, fan_speed_rpm: 1234}}
""")
    assert "GPU 2" in browser.sees("Fan\n1234 rpm", ".card")
    assert "GPU 0" in browser.sees("slowed by heat", ".card")
    sleeper = node.spawn(["sleep", "1000"])
    node.sim("add-process", "--gpu=0", f"--pid={sleeper.pid}")
    until(lambda: re.search(r"\t>?[1-9]\d* s$", browser.sees(str(sleeper.pid), "tr")))
    browser.sees("idle ", ".card:nth-child(1) .owners")
    browser.sees("busy", ".card:nth-child(2) .owners")
    assert browser.sees("worker", "tr").endswith("\tbusy")

    node.sim("xid", "48", "--gpu=0")
    until(lambda: "xid_48" in node.codes())
    node.run("repair", "--gpu=0", "--no-wait")
    message = repair_at(node, "awaiting_jobs", "is not free")["message"]
    assert "Repair: awaiting jobs" in browser.sees(as_shown(message), ".card:nth-child(1) .repair")
    node.run("repair", "cancel", "--gpu=0")
    until(lambda: not browser.texts(".repair"))
