"""Reads the overview on a fleet's page, for the tests that share it."""

import contextlib
import ctypes
import re
import urllib.parse

from harness import until
from peers.browser import Browser
from selenium.webdriver import Keys

CLONE_NEWNET = 0x40000000


def open_overview(browser, server, token=None, **filters):
    """Signs in, as the admin unless there is a token."""
    browser.open(f"https://127.0.0.1:{server.port}/#/?{urllib.parse.urlencode(filters)}")
    if browser.evaluate("sessionStorage.getItem('token')"):
        browser.evaluate("sessionStorage.clear()")
        browser.driver.refresh()
    browser.find("#token").send_keys(token or server.admin_token(), Keys.ENTER)
    browser.sees("GPUs", ".tile")


def table(browser, label):
    """Returns each row as its cells' texts by their columns' titles."""
    rows = browser.evaluate(
        """[...document.querySelectorAll(`[aria-label='${arguments[0]}'] tbody tr`)]
          .filter((row) => row.checkVisibility())
          .map((row) => [...row.cells].map((cell, nth) => [
            row.closest("table").rows[0].cells[nth].textContent, cell.innerText.trim()]))""",
        label,
    )
    return [dict(row) for row in rows]


def idle_row(browser, holder):
    """Waits until the list of idle GPUs has a row with exactly this holder."""
    found = until(
        lambda: [r for r in table(browser, "Allocated but idle") if r["Holder"] == holder]
    )
    return found[0]


def seconds_in(text):
    """Reads a duration such as ">1 min 5 s"."""
    parts = re.findall(r"(\d+) (h|min|s)", text)
    assert parts, text
    return sum(int(amount) * {"h": 3600, "min": 60, "s": 1}[unit] for amount, unit in parts)


@contextlib.contextmanager
def browser_beside(server):
    """Yields a browser in the server's network namespace, which this thread enters meanwhile."""
    libc = ctypes.CDLL(None)
    with (
        open("/proc/thread-self/ns/net") as own,
        open(f"/proc/{server.agent.pid}/ns/net") as theirs,
    ):
        assert libc.setns(theirs.fileno(), CLONE_NEWNET) == 0
        try:
            with contextlib.closing(Browser()) as browser:
                yield browser
                assert browser.complaints() == []
        finally:
            assert libc.setns(own.fileno(), CLONE_NEWNET) == 0
