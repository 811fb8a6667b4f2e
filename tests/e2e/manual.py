"""Reads the manual's pages, and types their commands in a terminal on a simulated node.

Tests may rely on a page's markup: its code blocks, code spans, tables, links and anchors. No test
may rely on the wording of a sentence.
"""

import contextlib
import os
import pty
import re
import select
import shlex
import shutil
import signal
import sys
import textwrap
import time

from harness import FRONTS, PATIENCE, ROOT

PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.S | re.M)
SHELLS = ("sh", "bash", "shell", "console")


def blocks(page):
    """Returns each fenced code block as a pair of its language and its text."""
    found = FENCE.findall((ROOT / page).read_text())
    return [(language, textwrap.dedent(text)) for language, text in found]


def without_blocks(page):
    return FENCE.sub("", (ROOT / page).read_text())


def column(page, header):
    """Returns the cells under `header`, from every table of the page that has such a column."""
    cells = []
    for table in re.findall(r"(?:^\|.*\n)+", without_blocks(page), re.M):
        headers, _, *rows = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)] for line in table.splitlines()
        )
        if header in headers:
            cells += [row[headers.index(header)] for row in rows]
    assert cells, f"{page} has no table with the column {header}"
    return cells


def names_in_column(page, header):
    """Returns the text of each code span in the cells under `header`."""
    return re.findall(r"`([^`]+)`", " ".join(column(page, header)))


def spans(page):
    """Returns the text of each code span, on one line."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", without_blocks(page))]


def links(page):
    return re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]+`", "", without_blocks(page)))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", without_blocks(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(page):
    """Returns each command in the page's shell blocks, in order and without its comment."""
    found = []
    for language, text in blocks(page):
        lines = re.sub(r" *\\\n *", " ", text).splitlines()
        if language not in SHELLS:
            assert not re.search(r"^(\$ |gpuward |scripts/)", text, re.M), f"mark it as sh: {text}"
        elif language == "console":
            found += [line[2:] for line in lines if line.startswith("$ ")]
        else:
            found += lines
    return list(filter(None, (re.sub(r"(^|\s+)#\s.*", "", line).strip() for line in found)))


def calls(command):
    """Returns the words of each program that a line calls, including those in $(…) or after --."""
    lexer = shlex.shlex(re.sub(r'"(\$\(.*\))"', r"\1", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    found, redirected = [[]], False
    for word in lexer:
        if word in ("|", "||", "&&", "&", ";", "(", ")", "--"):
            found.append([])
            redirected = False
        elif word[:1] in ("<", ">"):
            redirected = True
        elif not redirected and (found[-1] or not re.match(r"\w+=|sudo$", word)):
            found[-1].append(word)
    return list(filter(None, found))


def way_out(command, folder, ports):
    """Returns the first word that could reach outside `folder` or the loopback `ports`, or None."""
    local = re.compile(rf"(https?://)?127\.0\.0\.1:(0|{'|'.join(map(str, ports)) or 0})(/|$)")
    for words in calls(command.replace(">", " ").replace("<", " ")):
        for before, word in zip(["", *words], words, strict=False):
            value = re.sub(r"^[\w-]+=", "", word)
            if re.match(r"/|~|\.\./", value) and not value.startswith(f"{folder}/"):
                return word
            address = re.search(r":\d{4,5}\b|://|\.example\b|^--(server|listen)=", word)
            if (address or before in ("--server", "--listen")) and not local.match(value):
                return word
        if words[0] == "curl" and not any(w == "--unix-socket" or local.match(w) for w in words):
            return "curl"
        serves = words[:2] == ["gpuward", "server"] and words[2:3] not in (["backup"], ["restore"])
        if serves and "--listen" not in words:
            return "server"
    return None


class Terminal:
    """A shell in the node's folder, with only the manual's programs on its path."""

    def __init__(self, node):
        self.node = node
        self.home = node.write("home/train.py", "print('trained')").parent
        self.ports = set()
        self.shells = []
        # Maps the start of a command to a function that runs before that command.
        self.before = {}
        # Maps a path or an address in a page to its replacement in the test. A replacement that
        # is a function is called when the command runs.
        self.instead = {
            "/run/gpuward": node.runtime,
            "--listen :9490": "--listen 127.0.0.1:0",
            "127.0.0.1:9490": self.agent_address,
        }
        tools = {name: shutil.which(name) for name in ("awk", "curl", "jq")}
        tools |= {"gpuward": node.program, "python": sys.executable, "dcgmi": FRONTS / "dcgmi"}
        (node.dir / "path").mkdir()
        for name, program in tools.items():
            assert program, f"{name} is not installed"
            (node.dir / "path" / name).symlink_to(program)
        self.env = dict.fromkeys(("HOME", "TMPDIR"), str(self.home)) | {
            "PATH": str(node.dir / "path"),
            "BASH_ENV": str(node.write("variables", "")),
            "TERM": "xterm",
            "NO_COLOR": "1",
            "COLUMNS": "200",
            "LINES": "80",
        }

    def address(self, text):
        """Finds the URL in a program's output, allows its port, and returns its address."""
        port = re.search(r"https?://[^\s/]+:(\d+)", text)[1]
        self.ports.add(port)
        return f"127.0.0.1:{port}"

    def agent_address(self):
        return self.address(self.node.run("doctor", status=None).stdout)

    def localised(self, command):
        def here(named):
            value = self.instead[named[0]]
            return str(value() if callable(value) else value)

        command = re.sub("|".join(map(re.escape, self.instead)), here, command)
        assert way_out(command, self.node.dir, self.ports) is None, command
        return command

    def type(self, command, until_it_shows=None):
        """Runs a command. Returns its output, even if redirected, and its exit status or None."""
        for start, prepare in self.before.items():
            if command.startswith(start):
                prepare()
        command = self.localised(command)
        ours, theirs = pty.openpty()
        assigned = re.match(r"(\w+)=\$\(", command)
        script = f'{command}\ndeclare -p {assigned[1]} >> "$BASH_ENV"' if assigned else command
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        bash = ["/bin/bash", "-eo", "pipefail", "-c", script]
        shell = self.node.spawn(bash, self.env, cwd=self.home, start_new_session=True, **streams)
        self.shells.append((shell, ours, theirs))
        shown, deadline = b"", time.monotonic() + PATIENCE
        while True:
            status = shell.poll()
            while select.select([ours], [], [], 0.02)[0] and len(shown) < 1 << 22:
                shown += os.read(ours, 1 << 16)
            files = [self.home / name for name in re.findall(r"> *(\S+)", command)]
            written = b"".join(file.read_bytes() for file in files if file.exists())
            text = re.sub(r"\r|\x1b\[[\d;]*m", "", (shown + written).decode(errors="replace"))
            if status is not None or until_it_shows and re.search(until_it_shows, text, re.M):
                return text, status
            assert time.monotonic() < deadline, f"{command}\n{text}"

    def interrupt(self):
        """Ends the last command."""
        shell, *descriptors = self.shells.pop()
        if shell.poll() is None:
            os.killpg(shell.pid, signal.SIGTERM)
            shell.wait(PATIENCE)
        for descriptor in descriptors:
            os.close(descriptor)

    def close(self):
        with contextlib.ExitStack() as stack:
            for _ in self.shells:
                stack.callback(self.interrupt)
