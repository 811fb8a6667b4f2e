"""The web page: its size, and how soon it has drawn a large fleet."""

import statistics
import sys
from pathlib import Path

from fleet import Server, swarming
from rig import Bench, get, report

# From the start of navigation to the first frame after the one that has the whole map.
DRAWN = """
window.drawn = new Promise((done) => new MutationObserver(() => {
  if (document.querySelector("canvas")?.ariaLabel === "A map of 80,000 GPUs")
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now())));
}).observe(document, {subtree: true, attributes: true}));
"""


def page(bench: Bench) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests/e2e"))
    from peers.browser import Browser  # type: ignore[import-not-found]

    gzip = {"Accept-Encoding": "gzip"}
    with bench.agent():
        agents = len(get(bench.port, "/", gzip) or b"")
    server = Server(bench, bench.dir / "page")
    with server.started(), swarming(bench, server, 10_000):
        server.link.request("GET", "/", headers=gzip)
        servers = len(server.link.getresponse().read())
        measured = f"{agents / 1000:.0f} kB for a node, {servers / 1000:.0f} kB for a fleet"
        report("The page, gzipped", measured, "150 kB", max(agents, servers) <= 150_000)

        browser = Browser()
        try:
            browser.driver.execute_cdp_cmd(
                "Page.addScriptToEvaluateOnNewDocument", {"source": DRAWN}
            )
            browser.open(f"https://127.0.0.1:{server.port}/")
            browser.evaluate("sessionStorage.setItem('token', arguments[0])", server.token)
            times = []
            for _ in range(11):
                browser.driver.refresh()
                times.append(browser.evaluate("window.drawn"))
        finally:
            browser.close()
    measured = f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms"
    report("Loading and drawing 80,000 GPUs", measured, "1 s", max(times) <= 1000)
