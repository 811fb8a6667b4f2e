"""Debian's Firefox, and a network namespace for it in which there is nothing but loopback."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE
from peers.browser import Browser
from selenium import webdriver
from selenium.webdriver.firefox.service import Service

CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def only_loopback():
    """Moves this thread, and the programs that it starts, into a new network namespace.

    Firefox contacts many of Mozilla's services by default, and each release adds to them.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


class Firefox(Browser):
    """It verifies certificates as a user's browser does, and also trusts the file `authority`."""

    def __init__(self, authority=None):
        links = subprocess.run(["ip", "-oneline", "link", "show", "up"], capture_output=True)
        assert links.stdout.count(b"\n") == 1, "start Firefox inside only_loopback()"
        geckodriver = shutil.which("geckodriver")
        assert geckodriver, "geckodriver is not on PATH; scripts/test --all installs it"
        self.home = Path(tempfile.mkdtemp(prefix="gpuward-firefox-"))
        profile = self.home / "profile"
        profile.mkdir()
        if authority:
            certutil = ["certutil", "-d", f"sql:{profile}"]
            subprocess.run([*certutil, "-N", "--empty-password"], check=True)
            subprocess.run([*certutil, "-A", "-n", "ca", "-t", "C,,", "-i", authority], check=True)
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.accept_insecure_certs = False
        options.ignore_local_proxy_environment_variables()
        options.set_preference("network.proxy.type", 0)
        for flag in ("-headless", "-width", "1280", "-height", "900", "-profile", str(profile)):
            options.add_argument(flag)
        self.log = self.home / "log"
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        service = Service(geckodriver, log_path=str(self.log), env=environment)
        self.driver = webdriver.Firefox(service=service, options=options)
        self.driver.set_script_timeout(PATIENCE)

    def close(self):
        super().close()
        shutil.rmtree(self.home, ignore_errors=True)

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def complaints(self):
        """The exceptions of all pages so far. Firefox's own have other addresses."""
        pages = tuple(f"JavaScript error: {scheme}:" for scheme in ("http", "https", "file"))
        lines = self.log.read_text(errors="replace").splitlines()
        return [line for line in lines if line.startswith(pages)]
