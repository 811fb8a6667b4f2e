"""Clocks that a test moves, for the programs that are given its environment alone."""

import subprocess

# libfaketime would also move absolute timers on the monotonic clock.
SOURCE = """
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec* now) {
  char step[32] = "";
  int status = syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME && readlink(getenv("STEP"), step, 31) > 0) now->tv_sec += atol(step);
  if (clock == CLOCK_MONOTONIC && readlink(getenv("HOLD"), step, 31) > 0)
    *now = (struct timespec){atol(step) / 1000, atol(step) % 1000 * 1000000};
  return status;
}
time_t time(time_t* copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return copy ? *copy = now.tv_sec : now.tv_sec;
}
"""


class Clock:
    def __init__(self, node):
        library = node.dir / "clock.so"
        compiler = ["clang-19", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(compiler, input=SOURCE, text=True, check=True)
        self.step, self.held = node.dir / "step", node.dir / "held"
        self.env = {
            "LD_PRELOAD": str(library),
            "STEP": str(self.step),
            "HOLD": str(self.held),
            "ASAN_OPTIONS": node.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def set_ahead(self, seconds):
        """The wall clock, which goes on from there."""
        point(self.step, seconds)

    def hold_at(self, seconds):
        """The monotonic clock, which stands still there."""
        point(self.held, round(seconds * 1000))


def point(link, number):
    draft = link.with_suffix(".new")
    draft.symlink_to(str(number))
    draft.replace(link)
