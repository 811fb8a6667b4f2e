"""The views of cards, tests, repairs, differences and the audit log, in Chromium.

The tests share one fleet. Each compares a view with what the matching command prints.
"""

import contextlib
import re
import types

import pytest
from fleet import Fleet
from harness import until
from peers.browser import MARKUP
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from test_repair import config, fail, repair_at
from test_searches import scenario, uuid_of

WIDE = {"COLUMNS": "1000"}


@pytest.fixture(scope="module")
def site():
    """gpu02 has a GPU with bad memory, gpu03 an odd driver, and 220 more nodes are declared."""
    with contextlib.closing(Fleet()) as fleet:
        server = fleet.add_server("--repair-delay=5m")
        scenarios = {"gpu01": scenario(1), "gpu02": scenario(2), "gpu03": scenario(3, "570.86.15")}
        nodes = [fleet.add_node(*each, listen="127.0.0.1:0") for each in scenarios.items()]
        own_run = nodes[0].json("diag", "--only=integer")["id"]
        nodes[1].sim("fault", "bad-memory", "--gpu=1")
        reports = server.json("diag", "--node=all", "--only=memory", status=2)["nodes"]

        def stored_verdicts():
            return [run["verdict"] for run in server.request("GET", "/v1/diag/search").json["runs"]]

        until(lambda: len(verdicts := stored_verdicts()) == 4 and all(verdicts))
        server.run("set", "--node=gpu01", "--gpu=1", "--power-limit=500W", "--force")
        server.run("set", "--node=gpu01", "--gpu=0", "--power-limit=9000W", status=None)
        server.run("nodes", "declare", "rack[001-220]", "--gpus=8")
        yield types.SimpleNamespace(
            server=server,
            nodes=nodes,
            own_run=own_run,
            fleet_run=reports[0]["id"],
            viewer=server.token("viewer"),
        )


def visit(browser, site, address, token=None):
    """Opens the address as a viewer, unless `token` has another role."""
    browser.open(f"https://127.0.0.1:{site.server.port}/")
    browser.evaluate("sessionStorage.clear()")
    browser.open(f"https://127.0.0.1:{site.server.port}/#/{address}")
    browser.find("#token").send_keys(token or site.viewer, Keys.ENTER)


def rows(browser, table):
    return browser.evaluate(
        "[...document.querySelectorAll(arguments[0])].map(r => [...r.cells].map(c => c.innerText))",
        f"[aria-label='{table}'] tbody tr",
    )


def await_column(browser, table, position, expected):
    until(lambda: sorted(row[position] for row in rows(browser, table)) == sorted(expected))


def fill(browser, name, text):
    browser.find(f".filters [name={name}]").send_keys(text, Keys.ENTER)


def printed(site, *words):
    lines = site.server.run(*words, status=None, env=WIDE).stdout.splitlines()
    return [line.strip() for line in lines if line.strip()]


def assert_labelled_as_simulated(browser):
    browser.sees("simulated", "h1")


def test_the_audit_log_has_all_that_the_command_prints(site, browser):
    visit(browser, site, "audit", site.server.admin_token())
    row = browser.sees("power_limit=500W on 1, forced", "tr")
    for fact in ("GPU 1: power_limit 700W -> 500W, done", "token:admin", "127.0.0.1"):
        assert fact in row
    assert_labelled_as_simulated(browser)
    fill(browser, "node", "gpu01")
    until(lambda: {row[2] for row in rows(browser, "Audit log")} == {"gpu01"})
    shown = browser.texts("main")[0]
    lines = printed(site, "audit", "--node=gpu01")
    assert any(line.startswith("out_of_range: ") for line in lines)
    for line in lines:
        # An entry's first line has its time, node, sender, request, outcome and ID.
        for part in line.split("  ")[1:] or [line]:
            assert part.strip("[]") in shown


def test_a_declaration_of_220_nodes_is_one_row_and_each_entry_can_be_reached(site, browser):
    visit(browser, site, "audit", site.server.admin_token())
    assert "declare=8" in browser.sees("rack[001-220]", "tr")
    browser.sees("power_limit=500W", "tr")
    browser.click("220 entries")
    names = []
    for page in range(5):
        if page:
            browser.click("Older")
        newest = f"rack{220 - 50 * page:03}"
        until(lambda first=newest: [row[2] for row in rows(browser, "Audit log")][:1] == [first])
        names += [row[2] for row in rows(browser, "Audit log")]
    assert names == [f"rack{number:03}" for number in range(220, 0, -1)]
    browser.driver.refresh()
    await_column(browser, "Audit log", 2, names[200:])
    assert browser.texts(".pages a") == ["Newest"]


def test_the_audit_log_is_filtered_by_its_address_and_a_mistake_is_named(site, browser):
    visit(browser, site, "audit?action=power_limit", site.server.admin_token())
    await_column(browser, "Audit log", 4, ["done", "refused"])
    Select(browser.find("[name=outcome]")).select_by_value("refused")
    await_column(browser, "Audit log", 4, ["refused"])
    assert browser.driver.current_url.endswith("#/audit?action=power_limit&outcome=refused")
    fill(browser, "who", MARKUP)
    browser.sees("No entry was found")
    fill(browser, "since", "lately")
    browser.sees("lately", ".empty")
    browser.assert_markup_was_text()
    visit(browser, site, "audit")
    browser.sees("needs the role operator")


def test_the_fleets_runs_are_listed_filtered_and_paged(site, browser):
    visit(browser, site, "tests")
    await_column(browser, "Runs", 1, ["gpu01", "gpu01", "gpu02", "gpu03"])
    assert_labelled_as_simulated(browser)
    table = [re.split("  +", line) for line in printed(site, "diag", "history", "--node=all")[1:-1]]
    assert sorted(row[1:4] + row[5:7] for row in rows(browser, "Runs")) == sorted(
        line[1:4] + line[5:7] for line in table
    )
    Select(browser.find("[name=verdict]")).select_by_value("fail")
    await_column(browser, "Runs", 7, ["memory"])

    browser.click(site.fleet_run)
    assert "What to do" in browser.sees("GPU 1: fail in memory", ".finding")
    browser.click("Show the whole run")
    browser.sees("1 fail, 5 pass", ".tile")
    browser.sees("gpu02 GPU 1: fail in memory", ".finding")
    browser.find("details.device:not([open]) summary").click()
    until(lambda: len(browser.texts("details.device table")) == 2)

    visit(browser, site, "tests?limit=3")
    await_column(browser, "Runs", 2, [site.fleet_run] * 3)
    browser.click("Older")
    await_column(browser, "Runs", 2, [site.own_run])
    visit(browser, site, "tests/nonesuch")
    browser.sees("No run was found")


@pytest.mark.parametrize("source", ["agent", "server"])
def test_a_nodes_page_has_its_runs_and_their_reports(site, browser, source):
    if source == "agent":
        browser.open(f"http://127.0.0.1:{site.nodes[0].port}/")
    else:
        visit(browser, site, "nodes/gpu01")
    browser.sees("GPU 1", ".card")
    browser.click("Tests")
    await_column(browser, "Runs", 1, [site.fleet_run, site.own_run])
    assert_labelled_as_simulated(browser)
    browser.evaluate("location.hash += '?limit=1'")
    await_column(browser, "Runs", 1, [site.fleet_run])
    browser.click("Older")
    await_column(browser, "Runs", 1, [site.own_run])
    assert browser.texts(".pages a") == ["Newest"]
    browser.click(site.own_run)
    browser.sees("integer", "[aria-label='Tests of GPU 0'] tr")


def test_the_differences_are_worded_as_the_command_words_them(site, browser):
    until(
        lambda: "gpu01, GPU 1: power limit 500 W, usually 700 W" in printed(site, "nodes", "diff")
    )
    visit(browser, site, "differences")
    browser.sees("Compared 3 of 223 nodes, and found differences on 2 nodes.")
    assert_labelled_as_simulated(browser)
    lines = printed(site, "nodes", "diff")[:-1]
    findings = [line for line in lines if "nodes with" not in line]
    assert sorted(browser.texts("main .finding")) == sorted(findings)
    # The command puts the largest group first, and the page the groups that have differences.
    titles = [line.split(":")[0] for line in lines if "nodes with" in line]
    assert browser.texts("h2") == titles[::-1]
    fill(browser, "node", "gpu09")
    browser.sees("gpu09", ".empty")
    browser.driver.back()
    browser.click("gpu03")
    browser.sees("gpu03", "h1")


def test_a_card_is_found_by_its_serial_number_or_its_uuid(site, browser):
    node = site.nodes[1]
    fail(node, gpu=1, xid=79)
    gpu = node.json()["gpus"][1]
    until(lambda: any("Xid 79" in line for line in printed(site, "card", gpu["uuid"])))
    until(lambda: site.server.json("card", gpu["uuid"])["fatal_faults"])
    visit(browser, site, "cards")
    fill(browser, "id", "nonesuch")
    browser.sees("No card has the UUID or the serial number")
    # The simulator gives the same serial numbers to each node's GPUs.
    visit(browser, site, "cards?node=gpu02")
    fill(browser, "id", gpu["attributes"]["serial"])
    browser.sees(gpu["uuid"], ".identity")

    visit(browser, site, f"cards/{gpu['uuid']}")
    assert browser.sees("repeat offender", "main .finding") in printed(site, "card", gpu["uuid"])
    assert_labelled_as_simulated(browser)
    life = site.server.json("card", gpu["uuid"])
    for fact in (life["serial"], life["pci_id"], *life["attributes"].values()):
        assert fact in browser.texts(".identity")[0]
    ((name, slot, _, last_seen, driver),) = rows(browser, "Where it has been")
    assert (name, slot, last_seen, driver) == ("gpu02", gpu["pci_address"], "now", "590.48.01")
    assert ["gpu02", "xid_79", "yes"] in [row[1:] for row in rows(browser, "Fatal faults")]
    assert rows(browser, "Wear") == [["remapped_uncorrected_rows", "2"]]
    for event in life["events"]:
        browser.sees(event["message"], "[aria-label='Hardware events'] tr")
    assert [row[5:] for row in rows(browser, "Runs")] == [["fail", "1 fail", "memory"]]
    browser.click(site.fleet_run)
    browser.sees("GPU 1: fail in memory", ".finding")


def test_repairs_are_shown_with_the_breaker_and_outlast_their_node(site, browser):
    first, _, third = site.nodes
    visit(browser, site, "repairs")
    browser.sees("No repair was found")
    browser.sees("Repairs may go ahead", "main .finding")

    site.server.run("repair", "--node=gpu01", "--gpu=1", "--no-wait")
    repair_at(first, "awaiting_permit")
    site.server.run("repair", "cancel", "--node=gpu01", "--gpu=1")
    for node in site.nodes:
        node.reload(config("automatic: on"))
        fail(node)
    until(lambda: site.server.json("repair", "breaker")["stopped"])
    repair_at(third, "awaiting_permit", "has stopped all repair")
    third.stop()
    site.server.await_state("gpu03", "down")

    visit(browser, site, "repairs")
    shown = browser.sees("All repair has been stopped since", "main .finding")
    assert_labelled_as_simulated(browser)
    lines = printed(site, "repair", "breaker")
    assert "Nodes that failed together: 3 (gpu[01-03])" in shown
    assert lines[-1].replace("`", "") in shown.replace("\n", "")
    steps = [(row[0], row[1], row[2], row[5].split()[0]) for row in rows(browser, "Repairs")]
    assert ("gpu03", "0", "awaiting permit", "automatic") in steps
    assert steps[-1] == ("gpu01", "1", "cancelled", "operator")
    assert "this is its last report" in browser.sees("gpu03", "[aria-label=Repairs] tr")
    fill(browser, "node", "gpu[03-04]")
    await_column(browser, "Repairs", 0, ["gpu03"])
    browser.sees("There is no node gpu04")
    browser.click("0")
    browser.sees(uuid_of(3, 0), ".identity")

    visit(browser, site, "nodes/gpu03/tests")
    browser.sees("gpu03 cannot be reached, so these are the records that it had sent by")
    await_column(browser, "Runs", 1, [site.fleet_run])
