"""The server's page, in Chromium."""

import pytest
from harness import until
from peers.browser import MARKUP
from peers.overview import table
from selenium.webdriver import Keys

NODE = """
every_gpu: {name: "Card <i>", values: {memory_total_bytes: 80GiB, power_limit_watts: 400}}
gpus:
  - {values: {utilization_ratio: 0.9}, processes: [{name: secret, memory: 40GiB}]}
  - {values: {utilization_ratio: 0}, processes: [{name: secret, memory: 60GiB}]}
  - {values: {utilization_ratio: 0}}
"""
BUSY, IDLE, BROKEN = "22,74,150", "220,233,250", "217,35,43"


@pytest.fixture
def server(fleet):
    return fleet.add_server()


def sign_in(browser, server, token):
    browser.open(f"https://127.0.0.1:{server.port}/")
    browser.find("#token").send_keys(token, Keys.ENTER)


def rows(browser, label):
    return [list(row.values()) for row in table(browser, label)]


def test_it_asks_for_a_token_and_lets_go_of_one_that_is_revoked(server, browser):
    sign_in(browser, server, "gpuward_00_00")
    browser.sees("The token is wrong", "[role=alert]")
    assert browser.texts("nav a") == []
    sign_in(browser, server, "pässword")
    browser.sees("That is not a token", "[role=alert]")

    token = server.token("viewer", "ada")
    sign_in(browser, server, f" {token} ")
    browser.sees("No node has joined yet")
    assert token not in browser.driver.current_url + browser.driver.page_source
    browser.driver.refresh()
    browser.click("Audit log")
    browser.sees("needs the role operator")
    server.run("token", "revoke", "ada")
    browser.sees("revoked", "form")

    sign_in(browser, server, server.admin_token())
    browser.click("Sign out")
    browser.driver.refresh()
    browser.sees("Token", "label")


def test_the_fleet_shows_what_is_busy_idle_broken_and_gone(fleet, server, browser):
    first, second = (fleet.add_node(name, NODE) for name in ("gpu01", "gpu02"))
    sign_in(browser, server, server.admin_token())
    browser.sees("30%", ".tile")
    browser.sees("Nothing is broken")
    assert "simulated" in browser.texts("h1")[0]
    idle = until(lambda: len(found := table(browser, "Allocated but idle")) == 2 and found)
    assert {(row["Node"], row["GPU"], row["Memory held"]) for row in idle} == {
        (name, "1", "75%") for name in ("gpu01", "gpu02")
    }
    colours = browser.colours(".heat canvas")
    assert colours[IDLE] == 2 * colours[BUSY]

    second.sim("fault", "lost", "--gpu", "0")
    until(lambda: [row[:3] for row in rows(browser, "Broken")] == [["gpu02", "0", "lost"]])
    colours = browser.colours(".heat canvas")
    assert colours[BROKEN] == colours[BUSY]

    browser.find("[type=search]").send_keys("LOST")
    until(lambda: [row[0] for row in rows(browser, "Nodes")] == ["gpu02simulated"])
    browser.find("[type=search]").send_keys("x")
    browser.sees("No node matches")
    browser.find("[type=search]").send_keys(Keys.BACKSPACE * 5)

    first.stop()
    until(lambda: ["gpu01", "all", "down"] in [row[:3] for row in rows(browser, "Broken")])
    assert BUSY not in browser.colours(".heat canvas")
    browser.resize(360, 740)
    until(lambda: browser.evaluate("document.documentElement.scrollWidth") <= 360)
    server.stop()
    browser.sees("The server does not answer", "[role=alert]")


def test_a_node_that_has_failed_is_broken_although_its_gpus_are_ok(fleet, server, browser):
    fleet.add_node("gpu01", NODE).sim("fault", "sxid_20034", "--gpu", "0")
    sign_in(browser, server, server.admin_token())
    until(lambda: [row[0] for row in rows(browser, "Broken")] == ["gpu01"])
    assert rows(browser, "Broken")[0][2] == "failed"
    assert BUSY not in browser.colours(".heat canvas")
    browser.find(".heat canvas").send_keys(Keys.ARROW_RIGHT, Keys.ENTER)
    browser.sees("SXid 20034", ".finding")
    browser.click("Events")
    until(lambda: [row[1] for row in rows(browser, "Events")] == ["Node"])


def test_the_keyboard_opens_a_node_and_the_audit_log_keeps_markup_as_text(fleet, server, browser):
    fleet.add_node("gpu01", NODE)
    server.run("nodes", "drain", "gpu01", "--reason", MARKUP)
    sign_in(browser, server, server.admin_token())
    browser.sees(MARKUP, "tr")
    browser.find(".heat canvas").send_keys(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
    pointed = browser.sees("gpu01 GPU 1 · drained: ", "[role=status]")
    assert "ok · shared · utilization 0%, memory 75%" in pointed
    browser.press(Keys.ENTER)
    assert "60 GiB / 80 GiB" in browser.sees("GPU 1", ".card")
    assert "Card <i>" in browser.texts(".card")[0]
    assert "secret" not in browser.texts("body")[0]
    browser.click("Topology")
    browser.sees("GPU 2", "th")
    browser.click("Fleet")
    browser.click("Audit log")
    assert "gpu01" in browser.sees(MARKUP, "tr")
    browser.assert_markup_was_text()
