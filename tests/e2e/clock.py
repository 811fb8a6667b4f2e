"""A wall clock that can be stepped, for the programs that are given its environment alone."""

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
  return status;
}
"""


class Clock:
    def __init__(self, node):
        library = node.dir / "clock.so"
        compiler = ["clang-19", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(compiler, input=SOURCE, text=True, check=True)
        self.link = node.dir / "step"
        self.env = {
            "LD_PRELOAD": str(library),
            "STEP": str(self.link),
            "ASAN_OPTIONS": node.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def set_ahead(self, seconds):
        draft = self.link.with_suffix(".new")
        draft.symlink_to(str(seconds))
        draft.replace(self.link)
