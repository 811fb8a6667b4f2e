"""`gpuward top`, driven in a tmux of its own."""

import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from builds import under_tsan
from harness import PATIENCE, children_of, is_running, needs_root, until
from test_ps import blocking_file, made_up_proc_entry

pytestmark = under_tsan

BRAILLE = "[\u2801-\u28ff]"
TWO = """
every_gpu: {name: NVIDIA A100, values: {load: 0.5}}
gpus: [{}, {processes: [{name: train, memory: 40GiB}]}]
"""


class Terminal:
    """A shell that has been told to run top."""

    def __init__(self, node, arguments, size, env, before):
        self.node = node
        self.socket = node.dir / "tmux"
        self.env = node.env | {"LANG": "C.UTF-8", "GPUWARD_INTERVAL": "200ms", "PS1": "ready> "}
        shell = ["env", "-i", "TERM=screen-256color"]
        shell += [f"{key}={value}" for key, value in (self.env | env).items()]
        width, height = map(str, size)
        self.tmux("new-session", "-d", "-x", width, "-y", height, *shell, "dash", "-i")
        self.shows("ready>")
        self.modes = self.tty_modes()
        self.type(f"ulimit -c 0; {before} {shlex.join([str(node.program), 'top', *arguments])}")

    def tmux(self, *command, check=True):
        return subprocess.run(
            ["tmux", "-u", "-S", self.socket, "-f", os.devnull, *command],
            env=self.env,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
            check=check,
        ).stdout

    def state(self, text):
        return self.tmux("display-message", "-p", text).strip()

    def tty_modes(self):
        return subprocess.check_output(["stty", "-g", "-F", self.state("#{pane_tty}")])

    def pid(self):
        (pid,) = children_of(int(self.state("#{pane_pid}")))
        return pid

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", line)
        self.press("Enter")

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def shows(self, *patterns, without=()):
        def look():
            text = self.text()
            found = [bool(re.search(p, text, re.M)) for p in (*patterns, *without)]
            return found == [True] * len(patterns) + [False] * len(without) and text

        return until(look)

    def is_restored(self):
        flags = self.state("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        return flags == "0 1 0" and self.tty_modes() == self.modes

    def status(self):
        until(self.is_restored)
        self.type("echo status $?")
        return int(re.search(r"status (\d+)", self.shows(r"status \d+"))[1])

    def close(self):
        print(self.tmux("capture-pane", "-p", check=False))
        self.tmux("kill-server", check=False)


@pytest.fixture
def top(node, fleet):
    """It ends before the node and the fleet do."""
    made = []

    def start(*arguments, on=node, size=(80, 24), env=None, before=""):
        made.append(Terminal(on, arguments, size, env or {}, before))
        return made[-1]

    yield start
    for terminal in made:
        terminal.close()


def test_it_shows_every_vendor_and_follows_the_size(node, top):
    node.start("mixed")
    screen = top(size=(130, 40))
    screen.shows(
        "gpu01 .*SIMULATED: mixed",
        r"0 +H100 PCIe +ok .*■.* \d+% .* 62\.0/80 GiB +\d+C +\d+/350 W",
        r"MI300X .* \d+C\*",
        "└ XCP 1",
        "└ tile 1",
        r"88\.0 GiB .* vllm",
        BRAILLE,
    )
    assert re.search(r"\x1b\[32mok", screen.text("-e"))
    screen.tmux("resize-window", "-x", "30", "-y", "8")
    screen.shows("Too small")
    screen.tmux("resize-window", "-x", "80", "-y", "24")
    screen.shows(r"5 Max 1550 .* W$", r"q quit.*\n\Z", without=["HISTORY"])
    screen.press("?")
    screen.shows("Signal the process, after confirmation")
    screen.press("Space", "Down", "Enter")
    screen.shows("GPU 1: H100 PCIe", "Temperature", node.gpus()[1]["uuid"])
    screen.press("End")
    screen.shows("Attributes")
    screen.press("q")
    assert screen.status() == 0


def test_it_starts_with_the_agents_history(node, top):
    node.start(node.scenario("gpus: [{values: {load: 1}}]"))
    node.await_rounds(5)
    node.sim("set", "load=0")
    node.gpu_when(0, lambda gpu: gpu["metrics"]["utilization_ratio"] == 0)
    screen = top(size=(200, 24))
    screen.shows(" 0%")
    screen.press("+")
    screen.shows("last 1 min", "⣿")


def test_it_shows_the_findings_of_the_node_itself(node, top):
    node.start(node.scenario("gpus: [{}]"))
    node.sim("fault", "sxid_20034")
    top().shows("! Node: SXid 20034")


def test_sixty_four_devices_fit_a_small_terminal(node, top):
    screen = top("--simulate", str(node.scenario("gpus: [{count: 64}]")))
    screen.shows("on demand", *(rf"\b{index} [■·]+ *\d+%" for index in range(64)))
    screen.press("p", "End")
    screen.shows(r"-64 of 64", r"^> 63 ")


def test_lists_are_selected_sorted_and_filtered_and_names_are_only_text(node, top):
    node.start(node.scenario(TWO))
    slurm = ["--cgroup", "/slurm/uid_0/job_42/step_0", "--uid", "65534"]
    node.sim("add-process", "--gpu", "1", "--name", "\x1b]2;x\a训", "--memory", "50GiB", *slurm)
    screen = top("--gpu", "1")
    screen.shows(r"train[^$]*nobody .* slurm 42 +\\x1b\]2;x\\x07训", without=["0 A100"])
    assert screen.state("#{pane_title}") != "x"
    screen.press("Tab", "s")
    screen.shows("by memory", r"slurm 42.*\n>.*train")
    screen.type("/slurm")
    screen.shows("matching", "^>.*slurm 42", without=["train"])


def test_the_filter_finds_the_free_gpus_of_a_drained_node(node, top):
    tools = node.write("slurm/sinfo", "#!/bin/sh\necho 'drained|bad fan'\n").parent
    node.write("slurm/scontrol", "#!/bin/sh\necho node7\n")
    for tool in tools.iterdir():
        tool.chmod(0o755)
    node.env["PATH"] = f"{tools}:{node.env['PATH']}"
    node.config.write_text("scheduler: slurm")
    node.start_lasting('{"gpus": [{"name": "NVIDIA A100"}]}')
    screen = top()
    screen.shows("drained in Slurm: bad fan")
    screen.type("/drained")
    screen.shows("matching", "0 A100")


@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "vt100"}, {"LANG": "C"}], ids=str)
def test_it_works_without_colour_or_unicode(node, top, env):
    node.start(node.scenario(TWO))
    screen = top(env=env)
    text = screen.shows(r"^> +0 A100 +ok +(■+·+|\|+\.+) +50%", "train", "q quit")
    assert text.isascii() == ("NO_COLOR" not in env)
    assert bool(re.search(r"\x1b\[(\d+;)*3[0-8]", screen.text("-e"))) == ("LANG" in env)
    screen.press("C-c")
    until(screen.is_restored)


def test_faults_show_and_keys_work_while_the_agent_is_stopped(node, top):
    node.start(node.scenario(TWO))
    screen = top()
    screen.shows("1 A100 +ok")
    node.sim("xid", "48", "--gpu", "1")
    screen.shows("1 A100 +failed", "! GPU 1: Xid 48")
    node.agent.send_signal(signal.SIGSTOP)
    screen.shows("STALE", "0 A100 +stale", without=["%", "GiB", "train"])
    screen.press("g")
    screen.shows("─ Memory ─")
    node.agent.send_signal(signal.SIGCONT)
    screen.shows("0 A100 +ok .* 50%", without=["STALE"])


def test_processes_have_their_idle_times_and_command_lines(node, top):
    node.start(node.scenario("gpus: [{values: {load: 0}}]"))
    for word in ("train.py", "\x1b]2;x\x07serve.py"):
        process = node.spawn(["sh", "-c", "read _", word], stdin=subprocess.PIPE)
        node.sim("add-process", "--pid", str(process.pid))
    screen = top(size=(130, 30))
    screen.shows(
        "CPU +AGE +IDLE +COMMAND",
        r"0% .* >\d.* sh -c read _ train.py$",
        r"read _ \\x1b\]2;x\\x07serve.py$",
    )
    screen.press("Tab", "/", "serve", "Enter")
    screen.shows("matching", "^>.*serve.py", without=["train.py"])
    screen.press("Enter")
    screen.shows(r"idle +>\d", "CPU +0%", "command +sh -c read _ .*serve.py")


def test_a_command_line_that_blocks_holds_up_nothing(node, top):
    node.start_lasting(TWO)
    pid = int(node.sim("add-process", "--gpu=0", "--name=stuck"))
    entry = made_up_proc_entry(node, pid, started_at=100)
    with blocking_file(entry / "cmdline"):
        sleeper_on_gpu(node)
        screen = top("--proc-root", str(entry.parent))
        screen.shows("stuck$", "sleep 600$")
        screen.press("q")
        assert screen.status() == 0


def sleeper_on_gpu(node):
    sleeper = node.spawn(["sleep", "600"])
    node.sim("add-process", "--gpu", "0", "--pid", str(sleeper.pid))
    return sleeper


def test_a_signal_takes_a_confirmation_and_a_real_process(node, top):
    node.start(node.scenario(TWO))
    sleeper = sleeper_on_gpu(node)
    screen = top()
    screen.shows(f"{sleeper.pid} .*sleep")
    screen.press("Tab", "Down", "x")
    screen.shows("Cannot signal .*: it is simulated")
    screen.press("Up", "x")
    screen.shows(f"Send SIGTERM to {sleeper.pid}")
    screen.press("Enter")
    screen.shows("No signal was sent")
    screen.press("-l", "xy")  # As if pasted.
    screen.shows("Send SIGTERM")
    screen.press("Right", "Right")
    screen.shows("Send SIGKILL")
    assert sleeper.poll() is None
    screen.press("y")
    screen.shows(f"Sent SIGKILL to {sleeper.pid}")
    assert sleeper.wait(PATIENCE) == -signal.SIGKILL
    assert re.search(rf"user:\S+  signal=SIGKILL to {sleeper.pid}  done", node.run("audit").stdout)


@needs_root
def test_nothing_is_signalled_from_another_pid_namespace(node, top):
    node.start(node.scenario(TWO))
    sleeper = sleeper_on_gpu(node)
    screen = top(before="unshare --pid --fork --kill-child")
    screen.shows(f"{sleeper.pid} .*sleep")
    screen.press("Tab", "x")
    screen.shows("another PID namespace")


def test_the_terminal_is_restored_by_ctrl_z_and_by_every_signal(node, top):
    node.start(node.scenario(TWO))
    for options in ("ASAN_OPTIONS", "TSAN_OPTIONS"):
        node.env[options] += ":handle_segv=0"
    screen = top()
    for number in (signal.SIGTERM, signal.SIGQUIT, signal.SIGSEGV, signal.SIGABRT):
        screen.shows("0 A100")
        pid = screen.pid()
        screen.press("C-z")
        screen.shows("Stopped")
        assert screen.is_restored()
        screen.type("fg")
        screen.shows("0 A100")
        screen.press("g")
        screen.shows("─ Memory ─")
        os.kill(pid, number)
        assert screen.status() == 128 + number
        screen.type(f"clear; {node.program} top")


def test_a_ctrl_z_that_comes_just_before_a_frame_is_not_lost(node, top):
    node.start(node.scenario(TWO))
    screen = top()
    for _ in range(3):
        screen.shows("0 A100")
        pid = screen.pid()
        # After Esc, curses waits 50 ms for the rest of a key. The next frame follows at once.
        screen.press("Escape")
        time.sleep(0.01)
        os.kill(pid, signal.SIGTSTP)
        screen.shows("Stopped")
        assert screen.is_restored()
        screen.type("clear; fg")


def test_it_ends_with_its_terminal_even_under_nohup(node, top):
    node.start(node.scenario(TWO))
    screen = top(before="trap '' HUP;")
    screen.shows("0 A100")
    pid = screen.pid()
    assert Path(f"/proc/{pid}/comm").read_text() == "gpuward-top\n"
    screen.tmux("kill-server")
    until(lambda: not is_running(pid))


def test_what_it_cannot_do_is_an_ordinary_error(node, top):
    assert "needs a terminal" in node.run("top", status=2).stderr
    assert "watch --json" in node.run("top", "--json", status=2).stderr
    node.start(node.scenario(TWO))
    screen = top("--gpu", "7", size=(200, 24))
    screen.shows("gpuward: .*7")
    screen.type(f"TERM=dumb {node.program} top")
    screen.shows("cannot move its cursor")
    screen.type(f"TERM=nonsense {node.program} top")
    screen.shows("nonsense. is not known")
    assert screen.status() == 2


def test_with_a_server_it_shows_the_fleet_and_opens_a_node(fleet, top):
    server = fleet.add_server()
    fleet.add_node("gpu01")
    second = fleet.add_node("gpu02")
    server.run("nodes", "declare", "gpu03", "--gpus", "4")
    second.sim("xid", "48", "--gpu", "1")
    token = shlex.quote(str(server.write("token", server.token("viewer"))))
    flags = ["--server", f"127.0.0.1:{server.port}", "--token-file", "-"]
    screen = top(*flags, size=(120, 30), before=f"cat {token} |")
    screen.shows(
        "fleet .*SIMULATED",
        "2 up, 1 unknown +10 GPUs",
        r"gpu01 +up +ok .* 2/3 .*% .* W +A100",
        "gpu02 +up +failed +.X. .*Xid 48",
        "gpu03 +unknown +- ",
    )
    screen.press("Down", "Enter")
    screen.shows("fleet / gpu02", r"1 +A100\S* +failed", BRAILLE, without=["secret"])
    screen.press("Tab", "x")
    screen.shows("only on their own node")
    screen.press("Escape")
    screen.shows(">gpu02")
    server.agent.send_signal(signal.SIGSTOP)
    screen.shows("STALE", "gpu01 +stale", without=["%"])
    screen.press("q")
    assert screen.status() == 0
