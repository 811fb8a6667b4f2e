"""Decides in which build each test runs, so that `scripts/test --all` runs every test once.

A test runs under ASan and UBSan, unless one of these markers says otherwise.
"""

import os

import pytest
from harness import BUILD

# For a test that loads a library into another program, that packs the programs into an image, or
# that is too slow under a sanitizer.
needs_release_build = pytest.mark.release_build

# For the main suites of the programs that have threads.
under_tsan = pytest.mark.tsan

MARKERS = {"release_build": "build", "tsan": "build-sanitize-thread"}
SANITIZED = "sanitize" in BUILD.name

# If this is set, a build leaves out the tests that belong to another.
ONCE = bool(os.environ.get("E2E_ONCE"))


def build_of(test):
    marked = (build for marker, build in MARKERS.items() if test.get_closest_marker(marker))
    return next(marked, "build-sanitize")


def runs_here(test):
    if ONCE:
        return build_of(test) == BUILD.name
    return not (SANITIZED and test.get_closest_marker("release_build"))
