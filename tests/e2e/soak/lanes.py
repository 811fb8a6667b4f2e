"""Commands that go on beside the faults, one after another in each lane."""

import json
import subprocess

from harness import PATIENCE

from soak.truth import now


class Command:
    """One run of the CLI."""

    def __init__(self, host, *arguments):
        self.began = now()
        command = [*host.wrapper, host.program, *arguments, "--json"]
        self.process = host.spawn(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def is_over(self):
        return self.process.poll() is not None

    def answer(self):
        """None unless it has succeeded."""
        output, errors = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode in {0, 1}, f"{self.process.args}: {errors}"
        return json.loads(output) if self.process.returncode == 0 else None


class Lanes:
    """A lane yields a command, is sent its answer, and yields None until the next is wanted."""

    def __init__(self, *lanes):
        self.lanes = {lane: next(lane) for lane in lanes}

    def work(self):
        """Takes in the answers that have come, and starts the next commands."""
        self.collect(wait=False)
        for lane, command in self.lanes.items():
            self.lanes[lane] = command or next(lane)

    def collect(self, wait):
        for lane, command in self.lanes.items():
            if command and (wait or command.is_over()):
                self.lanes[lane] = lane.send(command.answer())

    def achieve(self, goal):
        """Whether a few more commands reach it. None is left running."""
        self.collect(wait=True)
        for _ in range(4):
            self.work()
            self.collect(wait=True)
            if goal():
                return True
        return False
