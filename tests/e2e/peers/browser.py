"""Chromium, which can reach nothing but loopback."""

import contextlib
import os
import shutil

from harness import PATIENCE, until
from selenium import webdriver
from selenium.common import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service

MARKUP = """</script><img src=x onerror="document.title='run'"><b id=made>&amp;'"""


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        names = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        for flag in (
            "--headless --disable-gpu --disable-quic --no-first-run --disable-dev-shm-usage"
            " --disable-background-networking --disable-component-update --disable-sync"
            " --no-proxy-server --lang=en-US" + (" --no-sandbox" if os.geteuid() == 0 else "")
        ).split():
            options.add_argument(flag)
        options.add_argument(f"--host-resolver-rules={names}")
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )
        self.driver.set_script_timeout(PATIENCE)

    def close(self):
        self.driver.quit()

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        # Once its history is full, Chromium drops entries to which a test may want to go back.
        self.driver.execute_cdp_cmd("Page.resetNavigationHistory", {})
        self.resize(1280, 900)
        self.driver.get(url)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        """Of the elements that show."""
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])]"
            ".filter(e => e.checkVisibility()).map(e => e.innerText)",
            selector,
        )

    def sees(self, text, selector="body"):
        """Waits for it, and gives the whole text of the element that has it."""
        return until(lambda: next((t for t in self.texts(selector) if text in t), None))

    def find(self, selector):
        return until(lambda: self.driver.find_elements("css selector", selector))[0]

    def click(self, text):
        path = f'//*[self::a or self::button][normalize-space()="{text}" or @aria-label="{text}"]'

        def click():
            """The page may replace or move the element between the search and the click."""
            with contextlib.suppress(
                StaleElementReferenceException, ElementClickInterceptedException
            ):
                until(lambda: self.driver.find_elements("xpath", path))[0].click()
                return True
            return False

        until(click)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def hover(self, selector):
        webdriver.ActionChains(self.driver).move_to_element(self.find(selector)).perform()

    def drag_across(self, selector):
        chain = webdriver.ActionChains(self.driver).move_to_element(self.find(selector))
        chain.click_and_hold().move_by_offset(20, 0).move_by_offset(40, 0).release().perform()

    def colours(self, selector):
        """How many pixels of a canvas have each colour."""
        return self.driver.execute_script(
            """const canvas = document.querySelector(arguments[0]), counts = {};
            const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            for (let i = 0; i < data.length; i += 4) {
              const key = `${data[i]},${data[i + 1]},${data[i + 2]}`;
              if (data[i + 3] === 255) counts[key] = (counts[key] ?? 0) + 1;
            }
            return counts;""",
            selector,
        )

    def complaints(self):
        """Exceptions, and breaches of the content security policy."""
        entries = self.driver.get_log("browser")
        return [
            e["message"] for e in entries if e["source"] != "network" and e["level"] == "SEVERE"
        ]

    def assert_markup_was_text(self):
        assert not self.driver.find_elements("css selector", "#made, img")
        assert self.driver.title != "run"
