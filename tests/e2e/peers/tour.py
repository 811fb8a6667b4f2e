"""A small fleet with something to show in each view, and a tour of all the views of a page."""

from harness import until
from selenium.webdriver import Keys

NODE = """
every_gpu:
  name: NVIDIA H100 80GB HBM3
  values: {memory_total_bytes: 80GiB, utilization_ratio: 0.6, power_limit_watts: 700}
gpus: [{processes: [{name: python, memory: 8GiB}]}, {}, {}, {}]
"""
LONG_NAME = "finetune_" + "a_name_without_any_space_" * 3


def populate(fleet):
    """Returns the server and its node gpu01, which has a job, an event and a changed setting."""
    server = fleet.add_server()
    node = fleet.add_node("gpu01", NODE, listen="127.0.0.1:0")
    node.run("job", "start", "4711", "--name", LONG_NAME, "--gpu", "0")
    node.sim("xid", "13", "--gpu", "0")
    node.run("set", "--gpu", "1", "--power-limit", "500")
    server.run("nodes", "drain", "gpu01", "--reason", LONG_NAME)
    server.run("nodes", "resume", "gpu01")
    until(node.events)
    return server, node


def sign_in(browser, server, address=""):
    browser.open(f"https://127.0.0.1:{server.port}/{address}")
    if browser.find("#token, nav a").tag_name == "input":
        browser.find("#token").send_keys(server.admin_token(), Keys.ENTER)
    browser.sees("Sign out", "button")


def addresses(browser, selector):
    links = "[...document.querySelectorAll(arguments[0])].map(a => a.getAttribute('href'))"
    return browser.evaluate(links, selector)


def go_to(browser, address):
    """Opens a view as a link does, and waits until its content has arrived."""
    browser.evaluate(
        "location.hash === arguments[0] || new Promise(done => {"
        "addEventListener('hashchange', () => done(), {once: true});"
        "location.hash = arguments[0]})",
        address,
    )
    until(lambda: (text := browser.texts("main")[0].strip()) and "Loading…" not in text)


def views(browser):
    """Opens each view in the navigation, and the first link in its tables, and yields its address.

    Every request of every view must succeed.
    """
    browser.find("nav a")
    browser.evaluate("performance.setResourceTimingBufferSize(100000)")
    waiting, seen = [(each, True) for each in addresses(browser, "nav a")], set()
    while waiting:
        address, in_navigation = waiting.pop(0)
        if address in seen:
            continue
        seen.add(address)
        go_to(browser, address)
        if in_navigation:
            waiting += [(each, False) for each in addresses(browser, "main td a[href^='#']")[:1]]
        yield address
        assert browser.texts(".alarm") == [], address
        requests = "performance.getEntriesByType('resource')"
        assert (
            browser.evaluate(f"{requests}.filter(r => r.responseStatus >= 400).map(r => r.name)")
            == []
        )


def all_views(browser, server, node):
    """Yields the page and the address of each view of an agent, a fleet and a node in the fleet."""
    browser.open(f"http://127.0.0.1:{node.port}/")
    yield from (("agent", address) for address in views(browser))
    sign_in(browser, server)
    yield from (("server", address) for address in views(browser))
    go_to(browser, "#/nodes/gpu01")
    yield from (("server", address) for address in views(browser))
