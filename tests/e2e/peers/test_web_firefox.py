"""Every view in Debian's Firefox, which verifies the server's certificate."""

import contextlib

import pytest
from fleet import Fleet
from harness import needs_root, until
from peers.firefox import Firefox, only_loopback
from peers.tour import all_views, populate, sign_in
from selenium.common import InsecureCertificateException

pytestmark = needs_root

MEMORY = "[data-chart=memory_used_bytes]"


@pytest.fixture(scope="module")
def site():
    with only_loopback(), contextlib.closing(Fleet()) as fleet:
        yield populate(fleet)


@pytest.fixture(scope="module")
def firefox(site):
    with contextlib.closing(Firefox(authority=site[0].files / "ca.pem")) as made:
        yield made


def test_without_the_servers_ca_the_page_is_refused(site):
    with contextlib.closing(Firefox()) as stranger:
        with pytest.raises(InsecureCertificateException):
            stranger.open(f"https://127.0.0.1:{site[0].port}/")
        assert stranger.texts("#token") == []


def test_with_the_servers_ca_the_page_opens_by_name_and_by_address(site, firefox):
    assert firefox.driver.capabilities["acceptInsecureCerts"] is False
    for host in ("localhost", "127.0.0.1"):
        firefox.open(f"https://{host}:{site[0].port}/")
        firefox.sees("gpuward", "header")


def test_every_view_opens(site, firefox):
    texts = {view: firefox.texts("main")[0] for view in all_views(firefox, *site)}
    assert "NVIDIA H100" in texts["agent", "#/"]
    assert "4711" in texts["agent", "#/jobs"]
    assert "gpu01" in texts["server", "#/"]
    assert "gpu01" in texts["server", "#/audit"]
    assert "Xid 13" in texts["server", "#/nodes/gpu01/events"]
    assert firefox.complaints() == []


def test_the_map_the_charts_and_the_banner_work(site, firefox):
    server, node = site
    report = node.write("job.html", node.run("job", "show", "4711", "--html").stdout)
    firefox.open(report.as_uri())
    firefox.sees("peak 8 GiB", MEMORY)
    until(lambda: firefox.colours(f"{MEMORY} canvas").get("42,116,214"))

    sign_in(firefox, server)
    firefox.sees("gpu01", "td")
    until(lambda: firefox.colours(".heat canvas"))
    node.sim("fault", "lost", "--gpu", "3")
    firefox.sees("gpu01 GPU 3 (lost)", ".failures")
    assert firefox.complaints() == []


def test_an_exception_in_the_page_would_be_noticed(site, firefox):
    firefox.open(f"http://127.0.0.1:{site[1].port}/")
    firefox.sees("GPU 0", ".card")
    firefox.evaluate("void (Element.prototype.append = null)")
    assert "append" in until(firefox.complaints)[0]
