"""The commands and flags that the built programs' --help gives."""

import functools
import re
import subprocess
from dataclasses import dataclass

from harness import BUILD, PATIENCE

# These are other programs, which take no flag of gpuward's that they do not list themselves.
SIBLINGS = {"agent", "kube", "server"}


@dataclass
class Help:
    flags: dict[str, bool]  # Whether it takes a value.
    variables: list[str]
    positionals: list[str]
    commands: list[str]


@functools.cache
def help_of(*path):
    command = [BUILD / "bin/gpuward", *path, "--help"]
    # With this, `sim` looks for no agent's directory.
    env = {"GPUWARD_SIM_DIR": "/nonexistent"}
    text = subprocess.check_output(command, env=env, encoding="utf-8", timeout=PATIENCE)

    def section(title):
        return re.findall(r"^  (\S+)", text.partition(f"\n{title}:\n")[2].split("\n\n")[0], re.M)

    flags = {}
    for names, after in re.findall(r"^  (-\S+)( \S+)?", text, re.M):
        takes_value = after.strip() not in ("", "Needs:", "Excludes:") and "(Env:" not in after
        flags |= dict.fromkeys(names.split(","), takes_value)
    variables = re.findall(r"\(Env:(\w+)\)", text)
    return Help(flags, variables, section("Positionals"), section("Subcommands"))


def every_command(*path):
    yield path
    for name in help_of(*path).commands:
        yield from every_command(*path, name)


def misuse(words):
    """What gpuward would not take among its arguments, or None. Values are not judged."""
    path, flags = (), help_of().flags
    words = iter(words)
    for word in words:
        if word == "--":
            break
        if word.startswith("-"):
            flag, equals, _ = word.partition("=")
            if flag not in flags:
                return f"no flag {flag}"
            if flags[flag] and not equals:
                next(words, None)
        elif word in help_of(*path).commands:
            path += (word,)
            flags = ({} if word in SIBLINGS else flags) | help_of(*path).flags
        elif not help_of(*path).positionals:
            return f"no command {word}"
    return None
