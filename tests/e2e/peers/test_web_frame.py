"""What all views share, in Chromium: banners, charts, tables, the focus, colours and history."""

import contextlib
import re
import subprocess

import pytest
from fleet import Fleet
from harness import ROOT, until
from peers.tour import NODE, addresses, all_views, go_to, populate, sign_in
from selenium.webdriver import ActionChains, Keys

PLOT = "[data-chart=memory_used_bytes] .u-over"
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
LIVE = "[aria-live=assertive]"

# The text and the controls that reach beyond an edge of the screen.
OFF_SCREEN = """[...document.querySelectorAll("header *, .banners *, main *")].filter(e => {
  const {left, right} = e.getBoundingClientRect();
  const isOff = left < 0 || right > document.documentElement.clientWidth + 0.5;
  return isOff && e.checkVisibility() && !e.closest(".plot, thead");
}).map(e => e.outerHTML.slice(0, 100))"""

# Each visible text with its contrast ratio as WCAG defines it. A canvas blends the colours of the
# text's ancestors, with their opacity and their filters.
CONTRASTS = """(() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = () => [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)]
    .map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0);
  const paint = colour => { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); };
  const hasText = e => [...e.childNodes].some(n => n instanceof Text && n.data.trim());
  return [...document.body.querySelectorAll("*")]
    .filter(e => e.checkVisibility() && !e.matches(":disabled") && (hasText(e) || e.placeholder))
    .map(e => {
      const styles = [];
      for (let each = e; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
      [pen.filter, pen.globalAlpha] = ["none", 1];
      for (const {filter, opacity, backgroundColor} of styles) {
        if (filter !== "none") pen.filter = filter;
        pen.globalAlpha *= opacity;
        paint(backgroundColor);
      }
      const behind = luminance();
      paint(getComputedStyle(e, e.placeholder ? "::placeholder" : null).color);
      const [dark, light] = [behind, luminance()].sort((a, b) => a - b);
      return [e.placeholder || e.textContent, (light + 0.05) / (dark + 0.05)];
    });
})()"""

# A view that is made of the shared parts alone. `show` draws a row for each of its arguments.
PLAIN_VIEW = """
import { currentFilters, href } from "./address";
import { h, update } from "./dom";
import { fleetFailures } from "./failures";
import { filterForm } from "./filters";
import { Frame } from "./frame";
import { RequestError, poll } from "./http";
import { section, table } from "./widgets";

const [frame, list] = [new Frame("agent"), h("div")];
const link = (row) => h("a", { href: href(row.split(" ")[0]) }, row);
const rowsOf = (rows) => section("Rows", table("Rows", [{ title: "Row", cell: link }], rows));
window.show = (...rows) => update(list, rows.length > 3 && section("Many"), rowsOf(rows));
Object.assign(window, { fleetFailures, poll, RequestError });
frame.route(() => {
  const state = { name: "state", label: "State", choices: { "": "any", up: "up", down: "down" } };
  const form = filterForm([{ name: "user", label: "User" }, state]);
  frame.main.append(form, h("p", {}, JSON.stringify(currentFilters())), list);
});
"""


@pytest.fixture(scope="module", autouse=True)
def polls_often(chromium):
    """Shortens the pauses between a page's requests, so that the tests need not wait for them."""
    source = "{ const real = setTimeout; setTimeout = (run, ms) => real(run, Math.min(ms, 500)); }"
    chromium.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})


@pytest.fixture
def plain_view(node, browser):
    esbuild = [ROOT / "web/node_modules/.bin/esbuild", "--bundle", "--minify"]
    script = subprocess.check_output(esbuild, input=PLAIN_VIEW, cwd=ROOT / "web/src", text=True)
    browser.open(
        node.write("view.html", f"<!doctype html><body><script>{script}</script>").as_uri()
    )
    return browser


@pytest.fixture(scope="module")
def site():
    """The tests that share this fleet add to it, but each works without the others."""
    with contextlib.closing(Fleet()) as fleet:
        server, node = populate(fleet)
        node.run("job", "start", "drag", "--gpu", "2")
        node.sim("fault", "lost", "--gpu", "3")
        node.gpu_when(3, lambda gpu: gpu["health"] == "lost")
        yield server, node


def focused(browser):
    return browser.driver.switch_to.active_element


def hard_to_read(browser):
    """Returns the texts that miss WCAG's level AA in either theme."""
    found = []
    for theme in ("dark", "light"):
        browser.evaluate("document.documentElement.style.colorScheme = arguments[0]", theme)
        ratios = browser.evaluate(CONTRASTS)
        assert len(ratios) > 3
        found += [(theme, text, ratio) for text, ratio in ratios if ratio < 4.5]
    return found


def test_every_view_fits_a_phone_is_readable_and_shows_the_failure(site, browser):
    visited = []
    for view in all_views(browser, *site):
        browser.resize(390, 800)
        browser.sees("GPU 3 (lost)", ".failures")
        assert browser.driver.title.startswith("⚠ 1 GPU lost · "), view
        browser.evaluate(TWO_FRAMES)
        assert browser.evaluate(OFF_SCREEN) == [], view
        assert browser.evaluate("document.documentElement.scrollWidth") <= 390, view
        clipped = (
            "[...document.querySelectorAll('.table')].some(e => e.scrollWidth > e.clientWidth)"
        )
        assert not browser.evaluate(clipped), view
        assert hard_to_read(browser) == [], view
        visited.append(view)
    assert {("agent", "#/jobs"), ("server", "#/audit"), ("server", "#/nodes/gpu01/events")} <= {
        *visited
    }


def test_on_a_phone_each_cell_names_its_column(site, browser):
    browser.open(f"http://127.0.0.1:{site[1].port}/#/jobs")
    browser.sees("4711", "td")
    titles = browser.texts("th")
    browser.resize(390, 800)
    cells = "[...document.querySelector('tbody tr').cells]"
    shown = browser.evaluate(f"{cells}.map(e => getComputedStyle(e, '::before').content)")
    assert shown == [f'"{title}"' for title in titles]


def test_stale_data_is_readable(node, browser):
    node.start_lasting(NODE)
    node.sim("fault", "lost", "--gpu", "3")
    browser.open(f"http://127.0.0.1:{node.port}/")
    browser.sees("lost", ".card.bad")
    node.stop()
    browser.find(".stale")
    assert hard_to_read(browser) == []


def test_a_failure_is_announced_once_and_a_dismissed_banner_returns_with_the_next(node, browser):
    node.start_lasting(NODE)
    browser.open(f"http://127.0.0.1:{node.port}/#/topology")
    browser.sees("GPU 3", "th")
    assert (browser.texts(".failures"), browser.driver.title) == ([], "gpu01 (simulated) · gpuward")

    node.sim("fault", "lost", "--gpu", "1")
    reason = node.gpu_when(1, lambda gpu: gpu["health"] == "lost")["reasons"][0]["message"]
    assert reason[1:] in browser.sees("1 GPU lost. GPU 1 (lost)", ".failures")
    assert reason[1:] in browser.sees("GPU 1 (lost)", LIVE)
    announcement = browser.find(f"{LIVE} p")

    def await_polls():
        polls = (
            "performance.getEntriesByType('resource').filter(r => /health$/.test(r.name)).length"
        )
        browser.evaluate("performance.clearResourceTimings()")
        until(lambda: browser.evaluate(polls) >= 2)

    browser.click("Jobs")
    await_polls()
    assert browser.find(f"{LIVE} p") == announcement
    browser.click("Dismiss")
    await_polls()
    assert (browser.texts(".failures"), browser.driver.title) == ([], "gpu01 (simulated) · gpuward")

    node.sim("fault", "lost", "--gpu", "2")
    browser.sees("2 GPUs lost. GPU 2 (lost)", ".failures")
    assert "GPU 1" not in browser.sees("GPU 2 (lost)", LIVE)
    node.sim("clear")
    until(lambda: not browser.texts(".failures") and "⚠" not in browser.driver.title)
    node.sim("fault", "sxid_20034", "--gpu", "0")
    assert "SXid 20034" in browser.sees("1 node failed. gpu01 (failed)", ".failures")


def test_a_fleets_failures_reach_the_title_of_a_hidden_tab(fleet, browser):
    server = fleet.add_server()
    first, second = (fleet.add_node(name, NODE) for name in ("gpu01", "gpu02"))
    sign_in(browser, server, "#/audit")
    server.run("nodes", "declare", "gpu01", "--gpus=10")
    browser.sees("6 GPUs lost. gpu01 (lost): 10 GPUs are declared, but", ".failures")
    server.run("nodes", "declare", "gpu01", "--gpus=4")
    until(lambda: not browser.texts(".failures"))
    browser.driver.minimize_window()
    try:
        until(lambda: browser.evaluate("document.hidden"))
        first.sim("fault", "lost", "--gpu", "1")
        second.stop()
        until(lambda: browser.driver.title.startswith("⚠ 1 GPU lost, 1 node down · "))
        assert browser.evaluate("document.hidden")
    finally:
        browser.driver.maximize_window()
    lost = f"#/nodes/gpu01?gpu={first.json()['gpus'][1]['uuid']}"
    assert addresses(browser, ".failures a")[0] in (lost, "#/nodes/gpu02")

    server.stop()
    browser.sees("does not answer")
    assert "1 GPU lost" in browser.texts(".failures")[0]


def test_the_failed_nodes_are_fetched_only_if_the_totals_change_and_are_few(plain_view):
    polls = """(async (amounts) => {
      let lost, routes;
      const check = fleetFailures(async (route) => {
        routes.push(route);
        const summary = {health: {lost}, node_health: {}, nodes: {}, unreported_gpus: 0};
        return route === "summary" ? summary : {nodes: []};
      });
      const fetched = [];
      for (lost of amounts) {
        routes = [];
        await check();
        fetched.push(routes.includes("nodes"));
      }
      return fetched;
    })(arguments[0])"""
    assert plain_view.evaluate(polls, [0, 1, 1, 2, 5000]) == [False, True, False, True, False]


def test_a_slowly_refreshed_view_asks_again_soon_only_if_it_got_no_response(plain_view):
    pause = """new Promise((done) => {
      setTimeout = (_, ms) => done(ms);
      const get = () => Promise.reject(new RequestError("", arguments[0]));
      poll({signal: new AbortController().signal, everyMs: 300000, get, fail() {}});
    })"""
    assert [plain_view.evaluate(pause, status) for status in (0, 400)] == [10000, 300000]


def test_the_banner_leads_to_the_card_of_the_failed_gpu(site, browser):
    browser.open(f"http://127.0.0.1:{site[1].port}/#/events")
    browser.find(".failures a").click()
    browser.sees("GPU 3", ".card.bad[aria-current]")


def test_a_drag_that_ends_outside_the_plot_is_clamped_to_its_edge(site, browser):
    node = site[1]
    until(lambda: node.json("job", "show", "drag")["seconds"] > 8)
    node.run("job", "stop", "drag")
    report = node.write("job.html", node.run("job", "show", "drag", "--html").stdout)

    def span():
        """The seconds of the day at which the charts start and end."""
        times = re.findall(r"(\d\d):(\d\d):(\d\d)", browser.sees("Drag to zoom", ".span"))
        return [3600 * int(h) + 60 * int(m) + int(s) for h, m, s in times]

    def drag(right, down):
        """Drags from the middle by these shares of the plot's size, and returns the new span."""
        plot = browser.find(PLOT)
        browser.evaluate("arguments[0].scrollIntoView({block: 'center'})", plot)
        x, y = round(right * plot.size["width"]), round(down * plot.size["height"])
        chain = ActionChains(browser.driver, duration=0).move_to_element(plot).click_and_hold()
        chain.move_by_offset(x // 4, y).move_by_offset(x - x // 4, 0).release().perform()
        until(lambda: span() != whole)
        zoomed = span()
        ActionChains(browser.driver, duration=0).double_click(browser.find(PLOT)).perform()
        until(lambda: span() == whole)
        return [(time - whole[0]) % 86400 for time in zoomed]

    for address in (report.as_uri(), f"http://127.0.0.1:{node.port}/#/jobs/drag"):
        browser.open(address)
        browser.resize(1280, 1600)
        whole = span()
        length = (whole[1] - whole[0]) % 86400
        middle, quarter = (
            pytest.approx(length * share, abs=1.5 + length / 100) for share in (0.5, 0.25)
        )
        assert drag(-0.6, 0) == [0, middle]
        assert drag(0.56, 0) == [middle, length]
        assert drag(0.56, 0.9) == [middle, length]
        # Above or below the plot, the pointer still chooses the time.
        for down in (-0.9, 0.9):
            start, end = drag(-0.25, down)
            assert (start > 0, start, end) == (True, quarter, middle)


def test_the_focus_stays_on_its_job_while_others_start(site, browser):
    node = site[1]
    browser.open(f"http://127.0.0.1:{node.port}/#/jobs")
    link = browser.find("td a[href*='4711']")
    browser.evaluate("arguments[0].focus()", link)
    node.run("job", "start", "newer", "--gpu", "1")
    browser.sees("newer", "tbody tr:first-child")
    assert focused(browser) == link
    assert "4711" in link.text
    browser.press(Keys.ENTER)
    browser.sees("4711", "h2")
    assert focused(browser).tag_name == "main"


def test_the_focus_follows_its_row_through_any_change_of_a_list(plain_view):
    browser = plain_view
    browser.evaluate("show('a', 'b old', 'c')")
    link = browser.find("[href='#/b']")
    browser.evaluate("arguments[0].focus()", link)
    for rows in (
        ["b old", "c", "a"],
        ["c", "a", "b old"],
        ["d", "b new", "a", "b old", "c"],
        ["b old"],
    ):
        browser.evaluate("show(...arguments[0])", rows)
        assert browser.texts("td") == rows
        assert (focused(browser), link.text) == (link, "b old")
    browser.evaluate("show('e', 'b changed')")
    assert (focused(browser), link.text) == (link, "b changed")
    browser.evaluate("show('e', 'f')")
    assert focused(browser).tag_name == "body"


def test_the_focus_stays_in_a_filter_form_that_is_applied(plain_view):
    browser = plain_view
    browser.find("[name=user]").send_keys("ada", Keys.ENTER)
    browser.sees('{"user":"ada"}', "p")
    browser.press("m", Keys.ENTER)
    browser.sees('{"user":"adam"}', "p")
    browser.press(Keys.TAB)
    for state in ("up", "down"):
        browser.press(Keys.ARROW_DOWN)
        browser.sees(f'"state":"{state}"', "p")
    browser.find("[name=user]").send_keys("s")
    browser.click("Apply")
    browser.sees("adams", "p")
    assert focused(browser).text == "Apply"


def test_the_skip_link_moves_the_focus_and_keeps_the_view(site, browser):
    browser.open(f"http://127.0.0.1:{site[1].port}/#/topology")
    browser.sees("GPU 2", "th")
    browser.press(Keys.TAB)
    assert focused(browser).text == "Skip to the content"
    assert focused(browser).size["width"] > 50
    browser.press(Keys.ENTER, Keys.TAB)
    assert browser.evaluate("!!document.querySelector('main :focus')")
    assert browser.evaluate("location.hash") == "#/topology"


def test_back_forward_and_reload_keep_the_scroll_position(site, browser):
    browser.open(f"http://127.0.0.1:{site[1].port}/")
    browser.resize(390, 400)
    browser.sees("GPU 3", ".card")
    browser.evaluate("scrollTo(0, 700)")
    go_to(browser, "#/topology")
    assert browser.evaluate("scrollY") == 0
    browser.evaluate("scrollTo(0, 60)")
    for move, position, content in (
        (browser.driver.back, 700, ".card"),
        (browser.driver.forward, 60, "td"),
        (browser.driver.back, 700, ".card"),
        (browser.driver.refresh, 700, ".card"),
    ):
        move()
        browser.sees("GPU 3", content)
        until(lambda position=position: browser.evaluate("scrollY") == position)


def test_signing_out_leaves_nothing_for_the_next_person(site, browser):
    server = site[0]
    sign_in(browser, server, "#/?search=private")
    go_to(browser, "#/nodes/gpu01/events")
    go_to(browser, "#/")
    browser.sees("gpu01", "td")
    browser.find("[type=search]").send_keys("private")
    browser.sees("lost", ".failures")
    browser.click("Sign out")
    field = browser.find("#token")
    assert browser.evaluate("location.hash") == "#/"
    assert browser.driver.title == "Sign in · gpuward"
    assert not re.search("gpu01|lost|private", browser.evaluate("document.body.textContent"))
    assert server.admin_token() not in browser.evaluate("JSON.stringify(sessionStorage)")

    field.send_keys(server.admin_token(), Keys.ENTER)
    for goes_back in (False, True, True):
        if goes_back:
            browser.driver.back()
        until(lambda: browser.evaluate("location.hash") == "#/")
        browser.sees("gpu01", "td")
        assert browser.find("[type=search]").get_property("value") == ""
